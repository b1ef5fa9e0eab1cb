"""How a run went: by its criterion, and by the second opinions that see what that misses."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from phasescope.analysis.class_courses import ClassCourse
from phasescope.analysis.series import Readings
from phasescope.core.difference import ALPHA, MARGIN, Difference

Trend = Literal["better", "no better", "worse"]

# The risk and the classes are further chances to call a sound run worse, so each gets less room.
SECOND_ALPHA = ALPHA / 5


class Point(NamedTuple):
    """The metric at one step. The value is NaN where the run had stopped being finite."""

    step: float
    value: float

    def to_json(self) -> dict[str, float | None]:
        return {"step": self.step, "value": self.value if math.isfinite(self.value) else None}


class Blurring(NamedTuple):
    """A lasting rise of the contrastive risk, which neighbour accuracy may barely see.

    Attributes:
        name: The class whose risk it is, or None for the whole probe's.
        sure_from, best, end, loss: As in that risk's own `Course`.
    """

    name: str | None
    sure_from: float
    best: Point
    end: Point
    loss: Difference

    def to_json(self) -> dict[str, Any]:
        readings = {"best": self.best.to_json(), "end": self.end.to_json()}
        return {"class": self.name, "from": self.sure_from, **readings, "loss": self.loss._asdict()}


@dataclass(frozen=True)
class Course:
    """How the metric went from the start of a run, through its best, to its end.

    Attributes:
        start: The first reading.
        best: The best reading, whether or not its weights were saved.
        end: The last reading.
        gain: From the start to the best. Its interval allows for the best having been picked.
        loss: From the best to the end, likewise. None if the end is not finite.
        overall: From the start to the end. None if the end is not finite.
        trend: "worse" if the run ended clearly behind its best, by more than it wavers, or if its
            classes blurred. Otherwise "better" or "no better", for the end against the start.
            None if that would depend on a similarity that nobody chose.
        good_until: The latest step that is level with the best, after which a decline begins.
        sure_from: The first step that is surely part of that decline, or ∞ if there is none.
        blurring: The rise of the risk, if it is by that alone that the run got worse.
    """

    start: Point
    best: Point
    end: Point
    gain: Difference
    loss: Difference | None
    overall: Difference | None
    trend: Trend | None
    good_until: float
    sure_from: float = math.inf
    blurring: Blurring | None = None

    def to_json(self) -> dict[str, Any]:
        readings = {"start": self.start, "best": self.best, "end": self.end}
        changes = {"gain": self.gain, "loss": self.loss, "overall": self.overall}
        return {
            "trend": self.trend,
            **{name: point.to_json() for name, point in readings.items()},
            **{name: change and change._asdict() for name, change in changes.items()},
            "blurring": self.blurring and self.blurring.to_json(),
        }


def course_of(run: Readings, damage: float) -> Course:
    """The course of these readings alone, in a run that is known to be damaged from `damage` on."""
    values, level, steps = run.values, run.level, run.times
    best, last = values.best, len(steps) - 1
    start, top, end = (Point(float(steps[i]), float(values.values[i])) for i in (0, best, last))
    gain = values.difference(0, best, picked=0)
    until = float(steps[values.leading(range(len(steps)))[-1]])
    if not run.usable[-1]:
        end = Point(float(run.steps[-1]), np.nan)
        return Course(start, top, end, gain, None, None, "worse", until, _behind_from(run, until))
    loss, overall = values.difference(best, last, picked=last), values.difference(0, last)
    if loss.effect == "worse" and (run.unthinned or level).has_sunk():
        # One lucky reading within the decline is near the best, but its steady level is not.
        behind = np.maximum(level.costs - level.costs.min(), level.steady - level.steady.min())
        near = behind <= min(level.margin + level.noise, behind[-1] / 2)
        until = float(steps[near].max(initial=until))
    elif loss.effect == "worse" and top.step < damage < np.inf:
        # Where the run is known to have been damaged, no loss is put down to run noise.
        until = float(steps[steps < damage][-1])
    else:
        trend: Trend = "better" if overall.effect == "better" else "no better"
        return Course(start, top, end, gain, loss, overall, trend, until)
    return Course(start, top, end, gain, loss, overall, "worse", until, _behind_from(run, until))


def _behind_from(run: Readings, good_until: float) -> float:
    """The first step after a run's good stretch that is surely behind its best, or the last."""
    return float(run.times[(run.times > good_until) & ~run.tied].min(initial=run.steps[-1]))


def is_trade(run: Readings, risk: Readings) -> bool:
    """Whether the criterion surely gained, though training never surely lowered the risk.

    Self-supervised training can sort neighbours while it spreads each class. The risk is then no
    guide to the weights, and gets no say.
    """
    has_gained = run.values.difference(0, len(run.times) - 1).effect == "better"
    return has_gained and risk.values.difference(0, risk.values.best, picked=0).effect != "better"


def with_blurring(
    course: Course, run: Readings, risk: Readings, classes: Sequence[ClassCourse], damage: float
) -> Course:
    """The course, turned worse where classes blurred and the criterion gained nothing for sure.

    That is so if a step from before is still tied with its best. A rise that is there from
    the second reading on does not count, since it undid nothing which the run had built.
    """
    if course.trend == "worse":
        return course
    steps, first_tied = run.times, max(int(run.tied.argmax()), 1)
    rises = (*_of_the_whole(risk, damage), *_of_classes(classes))
    rise = next((one for one in rises if one.sure_from > steps[first_tied]), None)
    if rise is None:
        return course
    until = float(steps[steps < rise.sure_from][-1])
    return replace(course, trend="worse", good_until=until, sure_from=rise.sure_from, blurring=rise)


def _of_the_whole(risk: Readings, damage: float) -> Iterator[Blurring]:
    course, values, last = course_of(risk, damage), risk.values, len(risk.times) - 1
    if course.trend == "worse" and (loss := course.loss):
        least = values.critical(last, range(last + 1), SECOND_ALPHA) * values.errors(values.best)
        if loss.estimate > least[last]:
            yield Blurring(None, course.sure_from, course.best, course.end, loss)


def _of_classes(classes: Sequence[ClassCourse]) -> Iterator[Blurring]:
    """The classes whose loss would matter to the whole probe, had the others not gained meanwhile.

    The worst comes first.
    """
    rows = sum(one.rows for one in classes)
    for one in sorted(classes, key=lambda one: -one.loss.estimate):
        matters = one.loss.estimate * one.rows / rows > MARGIN
        if one.lost_at is not None and one.p_value < SECOND_ALPHA and matters:
            best = Point(one.best_at, float(one.risks.min()))
            end = Point(float(one.steps[-1]), float(one.risks[-1]))
            yield Blurring(one.name, one.lost_at, best, end, one.loss)
