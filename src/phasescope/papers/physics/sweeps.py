"""The sweeps over α, whose runs several experiments read, and their timing: Figures 6 and 7."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from phasescope.core.errors import TrainingError
from phasescope.papers import Claim, Context, Data, Experiment, Finding, Paper, Scale, Size
from phasescope.recording import Run
from phasescope.training.config import Config, load_config
from phasescope.training.sweep.groups import SweepGroup, SweepSummary
from phasescope.training.sweep.runner import run_sweep
from phasescope.training.sweep.sweep_page import draw_curves, draw_timing
from phasescope.training.sweep.timing import RunTimes, kaplan_meier

# The forecast was tuned on runs of lower seeds, so these runs can test it.
FIRST_SEED = 4000
TIMING_RULE = (
    "the Kaplan–Meier median never falls as α falls (one not reached counts as latest), and at "
    "least three medians are reached."
)
# The climb of R² that is timed, and the share of the wait for it that counts as sudden.
_LOW, _HIGH, _SUDDEN = 0.2, 0.6, 0.25


class Extent(NamedTuple):
    """A sweep at one scale, and its rough time on one core."""

    alphas: tuple[float, ...]
    seeds: int
    epochs: int
    seconds: float


class Design(NamedTuple):
    """A sweep of a preset. Snapshots are `every` so many epochs."""

    name: str
    preset: str
    every: int
    stop_after: int | None
    extents: dict[Scale, Extent]

    @property
    def sizes(self) -> dict[Scale, Size]:
        """The sweep in words, at each scale."""
        return {
            scale: Size(
                seconds,
                f"α = {', '.join(map(str, alphas))}; {seeds} seeds each; up to {epochs:,} epochs",
            )
            for scale, (alphas, seeds, epochs, seconds) in self.extents.items()
        }

    def run(self, context: Context) -> SweepSummary:
        """Carry it out on every core, or take up what is already there."""
        extent = self.extents[context.scale]
        config = load_config(self.preset, {"epochs": extent.epochs, "seed": FIRST_SEED})
        summary = run_sweep(
            sparing(config, self.every),
            context.shared(self.name),
            alpha=extent.alphas,
            seeds=extent.seeds,
            stop_after=self.stop_after,
            run_reports=False,
            progress=lambda done, total, status: context.say(f"{done}/{total} {status}"),
        )
        # The folder may also hold the runs of a version of phasescope that had other sizes.
        groups = [
            replace(group, trials=group.trials[: extent.seeds])
            for group in summary.groups[: len(extent.alphas)]
        ]
        if failures := summary.failures:
            raise TrainingError(f"{failures[0].folder} failed: {failures[0].reason}")
        return replace(summary, groups=groups)


KEPLER = Design(
    "kepler-timing",
    "kepler",
    every=1,
    stop_after=30,
    extents={
        "quick": Extent((0.01, 0.2), 2, 80, 20),
        "standard": Extent((0.01, 0.05, 0.07, 0.1, 0.2), 10, 400, 450),
        "paper": Extent((0.01, 0.04, 0.05, 0.07, 0.1, 0.2), 16, 1000, 1800),
    },
)
# Longer runs, where the wait is longest.
CRITICAL = Design(
    "kepler-critical",
    "kepler",
    every=2,
    stop_after=50,
    extents={
        "quick": Extent((0.02, 0.04), 1, 60, 10),
        "standard": Extent((0.02, 0.04), 4, 1000, 370),
        "paper": Extent((0.02, 0.04), 16, 3000, 3000),
    },
)
# No run stops early, as E₊ becomes linear long after the paper's rule for E₋ is met.
PENDULUM = Design(
    "pendulum-timing",
    "pendulum",
    every=5,
    stop_after=None,
    extents={
        "quick": Extent((0.03, 0.4), 2, 200, 10),
        "standard": Extent((0.03, 0.05, 0.1, 0.2, 0.4), 8, 1000, 280),
        "paper": Extent((0.01, 0.02, 0.03, 0.05, 0.07, 0.1, 0.2, 0.4), 16, 1000, 1300),
    },
)


def sparing(config: Config, every: float) -> Config:
    """`config` with a snapshot every so many epochs, and little else written."""
    changes = {"every": every, "checkpoint_every": 50, "weights_every": 50}
    return config.updated({f"record.{key}": value for key, value in changes.items()})


def train_seeds(context: Context, config: Config, seeds: int, every: float) -> list[Run]:
    """The sparing runs of `config` from the seeds 0, 1, …"""
    return [context.train(sparing(config, every).updated({"seed": seed})) for seed in range(seeds)]


def group_at(summary: SweepSummary, alpha: float) -> SweepGroup:
    """The group of this α. The quick scale lacks most values, and takes its strongest instead."""
    return next((group for group in summary.groups if group.alpha == alpha), summary.groups[-1])


def timing_of(summary: SweepSummary) -> Data:
    """A sweep's groups, and the R² curve and the times of each run at α = 0.05."""
    shown = group_at(summary, 0.05)
    outcomes = [asdict(done) for trial in shown.trials if (done := RunTimes.load(trial.folder))]
    largest = [_by_largest(group) for group in summary.groups]
    return {**summary.to_json(), "alpha": shown.alpha, "outcomes": outcomes, "largest": largest}


def _by_largest(group: SweepGroup) -> Data:
    """The timing of each run's largest transition, which is chosen without the latents."""
    runs = [done for trial in group.trials if (done := RunTimes.load(trial.folder))]
    return asdict(kaplan_meier([run.largest for run in runs], [run.end for run in runs]))


def draw_times(data: Data, figure: Figure) -> None:
    figure.set_figheight(3.2)
    draw_timing(figure.subplots(), data["groups"], "R² of L above 0.8")


def draw_r2(data: Data, axes: Axes) -> None:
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
            # Saved results without this key were timed by the largest transition throughout.
            lambda data: judge_timing(data.get("largest") or data["groups"]),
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


TIMING = Experiment(
    name="physics-timing",
    title="When the disk becomes the bowl",
    paper=Paper.TRANSITIONS,
    sizes=KEPLER.sizes,
    measure=lambda context: timing_of(KEPLER.run(context)),
    figures={"figure-6": draw_times, "figure-7": lambda data, on: draw_r2(data, on.subplots())},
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
