"""The result of a sweep: its runs, gathered into groups that differ only in their seed."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

from phasescope.training.sweep.outcome import RunTimes
from phasescope.training.sweep.plan import Job
from phasescope.training.sweep.timing import Timing, kaplan_meier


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
class Group:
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

    @property
    def name(self) -> str:
        """The swept settings, such as "α = 0.05, optimizer.lr = 0.01"."""
        return describe(self.settings) or "all runs"

    @cached_property
    def by_detector(self) -> Timing:
        """The timing of each run's largest transition."""
        return kaplan_meier([t.transition for t in self.trials], [t.end for t in self.trials])

    @cached_property
    def by_r2(self) -> Timing | None:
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
class Summary:
    """All groups of the sweep in `folder`: those asked for, in order, and then any others there."""

    folder: Path
    groups: Sequence[Group]

    @classmethod
    def of(cls, folder: Path, jobs: Sequence[Job], reasons: Mapping[Path, str]) -> Self:
        """Group `jobs` by their settings."""
        alike: dict[str, list[Job]] = {}
        for job in jobs:
            alike.setdefault(repr(job.settings), []).append(job)
        return cls(folder, [Group.of(group, reasons) for group in alike.values()])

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

    def in_order(self) -> list[Group]:
        """The groups by the rising values of their numeric settings."""
        numeric = [
            key
            for key in self.varied
            if all(isinstance(group.settings[key], int | float) for group in self.groups)
        ]
        return sorted(self.groups, key=lambda group: [group.settings[key] for key in numeric])

    def table(self) -> list[list[str]]:
        """A header and a row of text for each group."""
        rows = [["Setting", "Transitions found", "Median epoch (95% interval)"]]
        groups = self.in_order()
        rows += [[group.name, *_cells(group.by_detector)] for group in groups]
        if self.order_parameter:
            rows[0] += ["R² of {} passed {:g}".format(*self.order_parameter), rows[0][2]]
            for row, group in zip(rows[1:], groups, strict=True):
                row += _cells(group.by_r2) if group.by_r2 else ["", ""]
        return rows

    def to_json(self) -> dict[str, Any]:
        """What `phasescope sweep --json` prints."""
        return {"unit": "epoch", "groups": [group.to_json() for group in self.groups]}


def describe(settings: Mapping[str, Any]) -> str:
    """Settings as people write them."""
    named = {"α" if key == "alpha" else key: value for key, value in settings.items()}
    return ", ".join(f"{key} = {value}" for key, value in named.items())


def _cells(timing: Timing) -> list[str]:
    return [f"{timing.transitioned} of {timing.runs}", timing.describe()]


def _plain(run: Trial | Failure) -> dict[str, Any]:
    return run._asdict() | {"folder": str(run.folder)}
