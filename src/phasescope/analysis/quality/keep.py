"""The advice on which weights to keep, as a record from which both words and JSON are made."""

import math
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from phasescope.analysis.quality.differences import Difference
from phasescope.analysis.quality.score import Measure

Trend = Literal["better", "no better", "worse"]


class Reading(NamedTuple):
    """The measure at one step. The value is NaN where the run had stopped being finite."""

    step: float
    value: float


@dataclass(frozen=True)
class Course:
    """How the measure went from the start of a run, through its best, to its end.

    Attributes:
        start: The first reading.
        best: The best reading, whether or not its weights were saved.
        end: The last reading.
        gain: From the start to the best. Its interval allows for the best having been picked.
        loss: From the best to the end, likewise. None if the end is not finite.
        overall: From the start to the end. None if the end is not finite.
        trend: "worse" if the run ended clearly behind its best, by more than it wavers, or
            behind its start. Otherwise "better" or "no better", for the end against the start.
        good_until: The latest step whose reading is level with the best.
    """

    start: Reading
    best: Reading
    end: Reading
    gain: Difference
    loss: Difference | None
    overall: Difference | None
    trend: Trend
    good_until: float

    def to_json(self) -> dict[str, Any]:
        readings = {"start": self.start, "best": self.best, "end": self.end}
        changes = {"gain": self.gain, "loss": self.loss, "overall": self.overall}
        return {
            "trend": self.trend,
            **{
                name: {"step": step, "value": value if math.isfinite(value) else None}
                for name, (step, value) in readings.items()
            },
            **{name: change and change._asdict() for name, change in changes.items()},
        }


@dataclass(frozen=True, kw_only=True)
class Keep:
    """Which weights to keep, and why.

    Attributes:
        step: The step to keep. It has weights if any step is known to have them.
        tied: The steps that could be kept and cannot be told from the best of them, in order.
        last_is_worse: Whether the run ended surely behind its best. None if nothing can tell.
        unit: What a step is.
        has_weights: Whether weights are known to have been saved at `step`.
        path: Where they lie, if that is known.
        measure: What the advice rests on. None if quality was not measured.
        course: How that measure went.
        value: The measure at `step`. None if it was not measured at that very step.
        shortfall: From the run's best reading to `step`, where the two differ.
        unbroken: Whether every step that could be kept between the first and last tied is tied.
        damaged_from: The step from which the run showed lasting damage, if it did.
    """

    step: float
    tied: tuple[float, ...]
    last_is_worse: bool | None
    unit: str = "step"
    has_weights: bool = False
    path: str | None = None
    measure: Measure | None = None
    course: Course | None = None
    value: float | None = None
    shortfall: Difference | None = None
    unbroken: bool = True
    damaged_from: float | None = None

    @property
    def basis(self) -> str | None:
        """The name of the curve that the advice rests on."""
        return None if self.measure is None else self.measure.name

    @property
    def earliest(self) -> float:
        """The first tied step: training could have stopped there."""
        return self.tied[0]

    @property
    def checkpoint(self) -> float | None:
        """`step`, if it is known to have weights."""
        return self.step if self.has_weights else None

    @property
    def trend(self) -> Trend | None:
        return None if self.course is None else self.course.trend

    def to_json(self) -> dict[str, Any]:
        course = dict.fromkeys(("trend", "start", "best", "end", "gain", "loss", "overall"))
        return {
            "step": self.step,
            "basis": self.basis,
            "tied": list(self.tied),
            "earliest": self.earliest,
            "last_is_worse": self.last_is_worse,
            "path": self.path,
            "value": self.value,
            "better": None if self.measure is None else self.measure.better,
            "damaged_from": self.damaged_from,
            **(course if self.course is None else self.course.to_json()),
        }
