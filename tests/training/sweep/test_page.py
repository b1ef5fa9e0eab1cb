from pathlib import Path

from matplotlib.figure import Figure

from phasescope.training.sweep.groups import SweepGroup, SweepSummary, Trial
from phasescope.training.sweep.sentences import findings, headline
from phasescope.training.sweep.sweep_page import draw_curves, draw_timing
from phasescope.training.sweep.timing import RunTimes


def group(alpha, *times):
    """Runs of 400 epochs, each with the times of its transition and of the R² rule."""
    trials = [Trial(seed, Path(), 400, *pair) for seed, pair in enumerate(times)]
    return SweepGroup({"alpha": alpha}, alpha, trials, [], ("L", 0.8))


SUMMARY = SweepSummary(
    Path(),
    [
        group(0.2, (20, 24), (22, 25), (30, 33)),
        group(0.01, (None, None), (None, None), (None, None)),
        group(0.05, (150, 170), (None, 190), (160, 200)),
    ],
)


def test_the_opening_words_tell_when_and_where_not():
    assert headline(SUMMARY) == "5 of 9 runs had a transition"
    assert findings(SUMMARY) == [
        "The median time ranged from epoch 22 at α = 0.2 to epoch 160 at α = 0.05.",
        "None of the runs had one at α = 0.01.",
        "The R² of L passed 0.8 in 6 of 9, and in 1 of those the detector saw no sudden change"
        " as it rose.",
    ]


def test_a_mark_in_a_run_that_stayed_stuck_is_owned_up_to():
    stuck = SweepSummary(Path(), [group(0.01, (6, None), (None, None))])
    assert "In 1 where it did not, it still rose in a sudden change" in findings(stuck)[-1]


def test_the_legend_covers_no_data():
    figure = Figure(figsize=(4.4, 3.3), layout="constrained")
    axes = figure.subplots()
    draw_timing(axes, [each.to_json() for each in SUMMARY.groups], "R² of L above 0.8")
    figure.draw_without_rendering()
    assert axes.get_legend().get_window_extent().y0 >= axes.get_window_extent().y1 - 1
    assert axes.get_xlim()[0] < 0.01 < 0.2 < axes.get_xlim()[1]


def test_each_curve_has_its_seed():
    axes, run = Figure().subplots(), RunTimes(2, 1, 1, ("L", 0.8), [0, 1, 2], [0, 0.5, 1])
    draw_curves(axes, [run, run], seeds=[3, 7])
    assert [text.get_text() for text in axes.get_legend().texts] == ["seed 3", "seed 7"]
