import numpy as np
import pandas as pd
import pytest
import torch

from phasescope import InputError
from phasescope.transitions import detect_in_curve
from tests.transitions.signals import learning_curve, noise, rise

STEPS = np.arange(120.0)
STEPPED = learning_curve(STEPS) - 0.3 * rise(STEPS, 70)


def times(steps, values):
    return [found.at for found in detect_in_curve(steps, values)]


def test_a_step_has_a_time_an_interval_a_size_and_evidence():
    (found,) = detect_in_curve(STEPS, STEPPED)
    assert found.start <= found.interval[0] <= 70 <= found.interval[1] <= found.end
    assert found.at == pytest.approx(70, abs=1)
    assert found.size == pytest.approx(0.3, abs=0.04)
    assert (found.direction, found.unfinished, found.at_rate_change) == (-1, False, False)
    assert found.evidence > 6
    assert detect_in_curve(STEPS, STEPPED) == [found]


def test_smooth_curves_seldom_raise_an_alarm():
    lengths = [12, 30, 100] * 20
    curves = [(np.arange(n), learning_curve(np.arange(n), seed)) for seed, n in enumerate(lengths)]
    assert np.mean([bool(times(*curve)) for curve in curves]) <= 0.05


def test_planted_steps_are_found_and_their_intervals_cover():
    covered = []
    for seed, at in enumerate(np.random.default_rng(0).uniform(40, 100, 30)):
        found = detect_in_curve(STEPS, learning_curve(STEPS, seed) + 0.15 * rise(STEPS, at))
        covered.append(any(low <= at <= high for low, high in (t.interval for t in found)))
    assert np.mean(covered) >= 0.9


def test_each_of_several_steps_is_found():
    values = noise(120, 1) + rise(STEPS, 30) - 0.5 * rise(STEPS, 60) + rise(STEPS, 95)
    assert times(STEPS, values) == pytest.approx([30, 60, 95], abs=1)


@pytest.mark.parametrize(
    "values",
    [
        np.ones(120),
        STEPS,
        np.exp(-STEPS),
        np.cos(np.pi * STEPS / 120),
        np.round(1 - np.exp(-STEPS / 40), 2),
        learning_curve(STEPS) + (STEPS == 60),
        learning_curve(STEPS) + (STEPS >= 60) * np.exp((60 - STEPS) / 3),
        np.repeat(learning_curve(STEPS[:24]), 5),
    ],
    ids=["flat", "line", "opening fall", "schedule", "rounded", "spike", "recovery", "repeated"],
)
def test_what_is_no_transition(values):
    assert times(STEPS, values) == []


def test_units_of_time_and_value_do_not_matter():
    (plain,), (scaled,) = times(STEPS, STEPPED), times(1000 * STEPS + 5, 7 - 1e6 * STEPPED)
    assert scaled == pytest.approx(1000 * plain + 5, abs=100)


def test_uneven_and_logarithmic_spacing():
    uneven = np.cumsum(np.random.default_rng(0).integers(1, 8, 100)).astype(float)
    for steps in (uneven, np.geomspace(1, 1e4, 100)):
        assert times(steps, learning_curve(steps)) == []
        (found,) = times(steps, learning_curve(steps) + 0.5 * (steps > steps[60]))
        assert steps[60] <= found <= steps[61]


def test_a_drop_of_decades_is_found_on_a_log_scale():
    loss = np.exp(-STEPS / 20 - 7 * rise(STEPS, 90) + noise(120, 2, size=0.1))
    assert times(STEPS, loss) == pytest.approx([90], abs=1.5)


def test_twelve_readings_are_enough_and_eleven_are_not():
    values = noise(12, 0) + (STEPS[:12] > 5)
    assert times(STEPS[:12], values) == pytest.approx([5.5], abs=0.5)
    assert times(STEPS[:11], values[:11]) == []


def test_a_change_under_way_is_unfinished():
    (found,) = detect_in_curve(STEPS, learning_curve(STEPS) + rise(STEPS, 118, 2))
    assert found.unfinished


def test_a_step_at_a_jump_of_the_rate_is_marked():
    marks = [detect_in_curve(STEPS, STEPPED, [jump])[0].at_rate_change for jump in (68, 30)]
    assert marks == [True, False]


def test_a_long_log_is_pooled_and_its_step_still_placed_exactly():
    steps = np.arange(50_000.0)
    (found,) = times(steps, learning_curve(steps) + 0.3 * (steps > 31_234))
    assert found == pytest.approx(31_234.5, abs=1)


def test_gaps_repeats_and_containers():
    expected = times(STEPS, STEPPED)
    assert times(range(120), torch.tensor(STEPPED)) == expected
    assert times(pd.Series(STEPS[::-1]), list(STEPPED[::-1])) == expected
    assert (
        times([*STEPS[:50], *STEPS, 120, 121], [*np.zeros(50), *STEPPED, None, np.inf]) == expected
    )


@pytest.mark.parametrize(
    ("values", "cause"),
    [(STEPPED[1:], "120 steps but 119"), (np.ones((120, 2)), "shape"), (["a"] * 120, "numbers")],
)
def test_bad_values_are_named(values, cause):
    with pytest.raises(InputError, match=cause):
        detect_in_curve(STEPS, values)


def test_a_second_look_finds_steps_that_a_steep_opening_hides(monkeypatch):
    steps = STEPS[:25]
    curve = np.exp(-steps / 2.5) + 0.4 * (steps / 25) ** 2 + 0.05 * (steps > 12)
    noisy = curve + np.random.default_rng(0).normal(0, 0.005, (20, 25))
    step = pytest.approx([12.5], abs=2)

    def hits():
        return {i for i, values in enumerate(noisy) if times(steps, values) == step}

    with_both = hits()
    monkeypatch.setattr("phasescope.transitions.curves._past_the_opening", lambda _: [])
    assert hits() < with_both
