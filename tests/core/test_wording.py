import pytest

from phasescope.core.wording import figure, figures, readings, shape_called, step, times


@pytest.mark.parametrize(
    ("value", "text"),
    [(0.271, "0.27"), (0.986, "0.986"), (-12.34, "−12.3"), (1234.6, "1,235"), (-0.0, "0")],
)
def test_a_figure(value, text):
    assert figure(value) == text


def test_only_figures_that_would_look_the_same_get_more_digits():
    assert figures(0.5003, 0.1179, 0.1182) == ("0.50", "0.1179", "0.1182")
    assert figures(0.3, 0.1 + 0.2) == ("0.30", "0.30")
    assert figures(float("nan"), float("inf")) == ("nan", "inf")


def test_a_recorded_step_is_never_rounded():
    assert list(map(step, [13.5, 1200.0, 0.1 + 0.2, 1e13])) == [
        "13.5",
        "1,200",
        "0.3",
        "10,000,000,000,000",
    ]


def test_the_ends_of_an_interval_differ():
    assert times(483.71, 1200.2) == ("484", "1,200")
    assert times(1200.2, 1200.4) == ("1,200.2", "1,200.4")
    assert times(12.01, 12.04) == ("12.01", "12.04")


def test_readings_of_one_quantity_have_the_same_decimals():
    assert readings(0.00684, 0.204, 0) == ("0.007", "0.204", "0.000")
    assert readings(0.986, 0.995) == ("0.986", "0.995")
    assert readings(80.92, 80.87) == ("80.92", "80.87")
    assert readings(6.9, 2e-5) == ("6.90", "2e−05")


def test_a_phase_is_named_by_a_noun_or_by_what_it_has():
    names = ["ellipse", "without spin", "with spin"]
    assert [*map(shape_called, names)] == [
        "an ellipse",
        "a shape without spin",
        "a shape with spin",
    ]
