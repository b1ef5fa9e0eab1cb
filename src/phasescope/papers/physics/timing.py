"""Figures 6 and 7: when the Kepler transition comes. The pendulum's Figure 11 shares the method."""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from phasescope.papers import Claim, Context, Data, Experiment, Finding, Paper
from phasescope.papers.physics.sweeps import KEPLER, group_at
from phasescope.training.sweep import Group, RunTimes
from phasescope.training.sweep.charts import draw_curves, draw_timing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TIMING_RULE = (
    "the Kaplan–Meier median never falls as α falls (one not reached counts as latest), and at "
    "least three medians are reached."
)
# The climb of R² that is timed, and the share of the wait for it that counts as sudden.
_LOW, _HIGH, _SUDDEN = 0.2, 0.6, 0.25


def outcomes_of(group: Group) -> list[Data]:
    """The R² curve and the times of each run of a group."""
    return [asdict(done) for trial in group.trials if (done := RunTimes.load(trial.folder))]


def measure(context: Context) -> Data:
    summary = KEPLER.run(context)
    shown = group_at(summary, 0.05)
    return {**summary.to_json(), "alpha": shown.alpha, "outcomes": outcomes_of(shown)}


def draw_times(data: Data, figure: "Figure") -> None:
    figure.set_figheight(3.2)
    draw_timing(figure.subplots(), data["groups"], "R² of L above 0.8")


def draw_r2(data: Data, figure: "Figure") -> None:
    axes = figure.subplots()
    draw_curves(axes, (RunTimes(**fields) for fields in data["outcomes"]))
    axes.set_title(f"α = {data['alpha']:g}; dots are the detector's transitions")


def judge_timing(timings: Sequence[Data]) -> Finding:
    """Whether the medians of `timings`, which are in the order of rising α, never rise."""
    medians = [timing["median"] for timing in timings]
    latest_first = all(a >= b for a, b in pairwise(median or np.inf for median in medians))
    listed = ", ".join(f"{median:.0f}" if median else "not reached" for median in medians)
    counts = ", ".join(str(timing["transitioned"]) for timing in timings)
    return Finding(
        latest_first and sum(median is not None for median in medians) >= 3,
        f"Median epochs, by rising α: {listed}. Runs that had one: {counts}.",
    )


def timing_claims(source: str, statement: str, why: str = "") -> tuple[Claim, Claim]:
    """The paper's claim by its own rule, and our question of whether the detector shows it too."""
    return (
        Claim(
            source,
            statement,
            f"By the paper's R² rule, {TIMING_RULE}",
            lambda data: judge_timing([group["r2_rule"] for group in data["groups"]]),
            why=why,
        ),
        Claim(
            source,
            "The detector shows the same, from the embeddings alone.",
            f"By each run's largest transition, {TIMING_RULE}",
            lambda data: judge_timing(data["groups"]),
            ours=True,
        ),
    )


def judge_sudden(data: Data) -> Finding:
    climbs, waits = [], []
    for outcome in data["outcomes"]:
        steps, r2 = np.array(outcome["steps"]), np.array(outcome["r2"])
        if r2.max() > _HIGH and r2[0] < _LOW:
            end = steps[np.argmax(r2 > _HIGH)]
            start = steps[(r2 < _LOW) & (steps < end)][-1]
            climbs.append(end - start)
            waits.append(end)
    if not climbs:
        return Finding(False, f"R² passed {_HIGH} in no run.")
    share = float(np.median(np.divide(climbs, waits)))
    return Finding(
        share < _SUDDEN,
        f"In {len(climbs)} of {len(data['outcomes'])} runs at α = {data['alpha']:g}, R² went from "
        f"{_LOW} to {_HIGH} in a median of {np.median(climbs):g} epochs, {share:.0%} of the time "
        "until then.",
    )


EXPERIMENT = Experiment(
    name="physics-timing",
    title="When the disk becomes the bowl",
    paper=Paper.TRANSITIONS,
    sizes=KEPLER.sizes,
    measure=measure,
    figures={"figure-6": draw_times, "figure-7": draw_r2},
    claims=(
        *timing_claims("Figure 6", "The weaker the augmentation, the later the transition."),
        Claim(
            "Figure 7",
            "The R² of L rises suddenly.",
            f"In the median run that gets there, the climb from {_LOW} to {_HIGH} takes under "
            f"{_SUDDEN:.0%} of the epochs up to its end.",
            judge_sudden,
        ),
    ),
)
