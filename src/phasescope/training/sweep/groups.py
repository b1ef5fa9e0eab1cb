"""The result of a sweep: its runs, gathered into groups that differ only in their seed."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

from phasescope.training.sweep.grid import Job
from phasescope.training.sweep.timing import MedianTime, RunTimes, kaplan_meier


class Trial(NamedTuple):
    """A finished run. Its curve stays on disk, so that a sweep's memory hardly grows with them."""

    seed: int
    folder: Path
    end: float
    transition: float | None
    passage: float | None


class Failure(NamedTuple):
    """A run that did not finish, and why."""

    seed: int
    folder: Path
    reason: str


@dataclass(frozen=True)
class SweepGroup:
    """The runs of one setting.

    Attributes:
        settings: The values of the swept keys.
        alpha: The augmentation strength, swept or not, where there is one.
        trials: The finished runs. Only they enter the statistics.
        failures: The others.
        order_parameter: The latent and the threshold of the R² rule, if the probe has them.
    """

    settings: Mapping[str, Any]
    alpha: float | None
    trials: Sequence[Trial]
    failures: Sequence[Failure]
    order_parameter: tuple[str, float] | None

    @classmethod
    def of(cls, jobs: Sequence[Job], reasons: Mapping[Path, str]) -> Self:
        """Gather what `jobs` left on disk. `reasons` tells why a folder's run failed."""
        trials, failures, order_parameter = [], [], None
        for job in jobs:
            seed, folder = job.config.seed, job.folder
            if folder not in reasons and (done := RunTimes.load(folder)):
                trials.append(Trial(seed, folder, done.end, done.transition, done.passage))
                order_parameter = done.order_parameter
            else:
                failures.append(Failure(seed, folder, reasons.get(folder, "it left no result")))
        trials.sort()
        return cls(jobs[0].settings, jobs[0].config.alpha, trials, failures, order_parameter)

    @cached_property
    def by_detector(self) -> MedianTime:
        """The timing of each run's main transition."""
        return kaplan_meier([t.transition for t in self.trials], [t.end for t in self.trials])

    @cached_property
    def by_r2(self) -> MedianTime | None:
        """The timing by the paper's rule, which needs an order parameter."""
        if not self.order_parameter:
            return None
        return kaplan_meier([t.passage for t in self.trials], [t.end for t in self.trials])

    def to_json(self) -> dict[str, Any]:
        """The detector's timing, with that of the R² rule under `r2_rule`."""
        return {
            "alpha": self.alpha,
            "settings": dict(self.settings),
            **asdict(self.by_detector),
            "r2_rule": self.by_r2 and asdict(self.by_r2),
            "trials": [_plain(trial) for trial in self.trials],
            "failed": [_plain(failure) for failure in self.failures],
        }


@dataclass(frozen=True)
class SweepSummary:
    """All groups of the sweep in `folder`: those asked for, in order, and then any others there."""

    folder: Path
    groups: Sequence[SweepGroup]

    @classmethod
    def of(cls, folder: Path, jobs: Sequence[Job], reasons: Mapping[Path, str]) -> Self:
        """SweepGroup `jobs` by their settings."""
        alike: dict[str, list[Job]] = {}
        for job in jobs:
            alike.setdefault(repr(job.settings), []).append(job)
        return cls(folder, [SweepGroup.of(group, reasons) for group in alike.values()])

    @property
    def failures(self) -> list[Failure]:
        """The failed runs of all groups."""
        return [failure for group in self.groups for failure in group.failures]

    @property
    def order_parameter(self) -> tuple[str, float] | None:
        """The latent and the threshold of the R² rule, if any run has them."""
        return next((g.order_parameter for g in self.groups if g.order_parameter), None)

    @property
    def varied(self) -> list[str]:
        """The settings in which the groups differ."""
        keys = self.groups[0].settings if self.groups else ()
        return [key for key in keys if len({repr(g.settings[key]) for g in self.groups}) > 1]

    def in_order(self) -> list[SweepGroup]:
        """The groups by the rising values of their numeric settings."""
        numeric = [
            key
            for key in self.varied
            if all(isinstance(group.settings[key], int | float) for group in self.groups)
        ]
        return sorted(self.groups, key=lambda group: [group.settings[key] for key in numeric])

    def to_json(self) -> dict[str, Any]:
        """What `phasescope sweep --json` prints."""
        return {"unit": "epoch", "groups": [group.to_json() for group in self.groups]}


def _plain(run: Trial | Failure) -> dict[str, Any]:
    return run._asdict() | {"folder": str(run.folder)}
