"""The sweeps over α, whose runs several experiments read."""

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from phasescope.core.errors import TrainingError
from phasescope.papers import Context, Scale, Size
from phasescope.training.config import Config, load_config

if TYPE_CHECKING:
    from phasescope.training.sweep import Group, Summary

# The forecast was tuned on runs of lower seeds, so these runs can test it.
FIRST_SEED = 4000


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

    def run(self, context: Context) -> "Summary":
        """Carry it out on every core, or take up what is already there."""
        from phasescope.training.sweep import sweep

        extent = self.extents[context.scale]
        config = load_config(self.preset, {"epochs": extent.epochs, "seed": FIRST_SEED})
        summary = sweep(
            sparing(config, self.every),
            {"alpha": extent.alphas},
            extent.seeds,
            context.shared(self.name),
            stop_after=self.stop_after,
            reports=False,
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
        "paper": Extent((0.01, 0.02, 0.03, 0.04, 0.05, 0.07, 0.1, 0.2), 16, 1500, 5500),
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
        "paper": Extent((0.02, 0.04), 16, 3000, 3500),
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


def group_at(summary: "Summary", alpha: float) -> "Group":
    """The group of this α. The quick scale lacks most values, and takes its strongest instead."""
    return next((group for group in summary.groups if group.alpha == alpha), summary.groups[-1])
