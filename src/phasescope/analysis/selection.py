"""Which weights to keep: by the criterion where there is one, and otherwise by damage alone."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from phasescope.analysis.scoring import Limit
from phasescope.analysis.series import Readings, Series
from phasescope.analysis.ties import NoisyValues
from phasescope.core.arrays import Floats, Ints
from phasescope.core.criterion import Similarity
from phasescope.core.difference import Difference
from phasescope.core.history import History

Trend = Literal["better", "no better", "worse"]

LASTING = 3  # This many readings in a row behind the best end the steps that are tied with it.
MOST_WEIGHTS = 100  # So many of the steps with weights are scored before the search narrows.
LEADERS = 3  # It narrows around this many of the best scores.


class Point(NamedTuple):
    """The metric at one step. The value is NaN where the run had stopped being finite."""

    step: float
    value: float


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
        trend: "worse" if the run ended clearly behind its best, by more than it wavers. Otherwise
            "better" or "no better", for the end against the start.
            None if that would depend on a similarity that nobody chose.
        good_until: The latest step that is level with the best, after which a decline begins.
    """

    start: Point
    best: Point
    end: Point
    gain: Difference
    loss: Difference | None
    overall: Difference | None
    trend: Trend | None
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
class Selection:
    """Which weights to keep, and why.

    Attributes:
        step: The step to keep. It has weights if any step is known to have them.
        tied: The steps that could be kept and cannot be told from the best of them, in order.
        last_is_worse: Whether the run ended surely behind its best. None if nothing can tell.
        enough: The earliest step that is surely no worse than `step`, if one comes before it.
        by_risk: Whether `step` was preferred to one that is level with it for its lower risk.
        unit: What a step is.
        has_weights: Whether weights are known to have been saved at `step`.
        path: Where they lie, if that is known.
        series: What the advice rests on. None if quality was not measured.
        course: How that went.
        value: The metric at `step`. None if it was not measured at that very step.
        shortfall: From the run's best reading to `step`, where the two differ.
        unbroken: Whether every step that could be kept between the first and last tied is tied.
        damaged_from: The step from which the run showed lasting damage, if it did.
        has_sound: Whether any step from before that damage could be kept.
        noise: For a curve without scores, the noise of a reading, on which its ties rest.
        limit: "ceiling" or "floor" if the probe is too easy or too hard to show a change.
        better_by: A similarity by which the run did well, though by our default it got worse.
    """

    step: float
    tied: tuple[float, ...]
    last_is_worse: bool | None
    enough: float | None = None
    by_risk: bool = False
    unit: str = "step"
    has_weights: bool = False
    path: str | None = None
    series: Series | None = None
    course: Course | None = None
    value: float | None = None
    shortfall: Difference | None = None
    unbroken: bool = True
    damaged_from: float | None = None
    has_sound: bool = True
    noise: float | None = None
    limit: Limit | None = None
    better_by: Similarity | None = None

    @property
    def basis(self) -> str | None:
        """The name of the curve that the advice rests on."""
        return None if self.series is None else self.series.criterion.metric

    @property
    def earliest(self) -> float:
        """The first tied step. The probe cannot tell it from the best, yet it may be worse."""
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
            "enough": self.enough,
            "last_is_worse": self.last_is_worse,
            "path": self.path,
            "value": self.value,
            "better": None if self.series is None else self.series.criterion.better,
            "damaged_from": self.damaged_from,
            "limit": self.limit,
            "better_by": self.better_by,
            **(course if self.course is None else self.course.to_json()),
        }


def select(
    history: History,
    series: Series | None,
    damaged_from: float | None = None,
    ruled_out_from: float | None = None,
    risk: Series | None = None,
) -> Selection | None:
    """Choose among the steps with weights, or among all if none has any. None if none is usable.

    Args:
        history: The run.
        series: Its criterion over time. Without one, the latest step before any damage is kept.
        damaged_from: Weights from this step on are advised only if they prove surely better.
        ruled_out_from: Weights from this step on are never advised, whatever they score.
        risk: The risk at the same steps. In a run that ends behind its best, a step that is level
            with the best is preferred if its risk is surely lower: the decline shows there first.
    """
    damage, ruin = (np.inf if step is None else step for step in (damaged_from, ruled_out_from))
    if readings := series and series.readings(damage, ruin):
        found = _by_readings(
            readings, history.weight_steps, damage, risk.readings(damage, ruin) if risk else None
        )
    else:
        found, series = _latest_sound(history, damage), None
    return found and replace(
        found,
        series=series,
        damaged_from=damaged_from,
        unit=history.unit,
        has_weights=found.step in history.weight_steps,
        path=history.checkpoints.get(found.step),
    )


def _latest_sound(history: History, damage: float) -> Selection | None:
    steps = history.steps
    if not len(steps):
        steps = np.concatenate([[], *(curve.steps for curve in history.scalars.values())])
    if not (sound := [float(step) for step in history.weight_steps or steps if step < damage]):
        return None
    last_is_worse = True if damage < np.inf else None
    return Selection(step=max(sound), tied=(max(sound),), last_is_worse=last_is_worse)


def _by_readings(
    run: Readings, weight_steps: Sequence[float], damage: float, risk: Readings | None
) -> Selection | None:
    values, measured = run.values, set(run.steps.tolist())
    offered = sorted(map(float, set(weight_steps))) or run.steps.tolist()
    places = {
        step: place
        for step in offered
        if (step in measured or step < damage) and (place := _place_of(step, run)) is not None
    }
    if not places:
        return None
    level = set(values.tied(sorted(set(places.values()))))
    tied = [step for step, place in places.items() if place in level]
    tied = [step for step in tied if step < damage] or tied
    leading = values.leading([places[step] for step in tied])
    step = max((step in measured, step) for step in tied if places[step] in leading)[1]

    costs, everyone = values.costs, range(len(values.costs))
    if set(places.values()) != set(everyone):
        level = set(values.tied(everyone))
    last_is_worse = not (run.usable[-1] and everyone[-1] in level)
    by_risk = False
    if last_is_worse:
        # After a decline the paired errors are wide, so a step there may be tied by chance.
        declined = _decline_after(step, level, run)
        tied = [one for one in tied if one == step or one < declined]
        if risk is not None:
            reach = costs[places[step]] + values.errors(places[step])
            near = (one for one in tied if costs[places[one]] <= reach[places[one]])
            safest = min(near, key=lambda one: (risk.values.costs[places[one]], -one))
            if risk.values.difference(places[safest], places[step]).effect == "worse":
                step, by_risk = safest, True
    kept = places[step]
    best = kept if costs[kept] == costs.min() else int(np.flatnonzero(costs == costs.min())[-1])
    as_good = values.no_worse(kept) if step in measured else []
    return Selection(
        step=step,
        tied=tuple(tied),
        last_is_worse=last_is_worse,
        by_risk=by_risk,
        enough=next((one for one in tied if one < step and places[one] in as_good), None),
        course=_course(run, best, last_tied=max(level)),
        value=float(values.values[kept]) if step in measured else None,
        shortfall=None if kept == best else values.difference(best, kept, picked=kept),
        unbroken=len(tied) == sum(tied[0] <= one <= tied[-1] for one in offered),
        has_sound=min(places) < damage,
        noise=values.noise if isinstance(values, NoisyValues) else None,
    )


def _place_of(step: float, run: Readings) -> int | None:
    """Which value stands for a step. Between two readings, it is the worse of them."""
    after = min(int(np.searchsorted(run.steps, step)), len(run.steps) - 1)
    around = [after - 1, after] if after and run.steps[after] > step else [after]
    if not run.usable[around[0]]:
        return None
    places = [np.count_nonzero(run.usable[:one]) for one in around if run.usable[one]]
    return int(max(places, key=lambda one: run.values.costs[one]))


def _decline_after(step: float, level: set[int], run: Readings) -> float:
    """The first of `LASTING` later steps in a row that are behind the best, or the last."""
    for place, time in enumerate(run.steps[run.usable][: 1 - LASTING].tolist()):
        if time > step and level.isdisjoint(range(place, place + LASTING)):
            return float(time)
    return float(run.steps[-1])


def _course(run: Readings, best: int, last_tied: int) -> Course:
    values, steps = run.values, run.steps[run.usable]
    last = len(steps) - 1
    start, top, end = (Point(float(steps[i]), float(values.values[i])) for i in (0, best, last))
    gain = values.difference(0, best, picked=0)
    until = float(steps[values.leading(range(len(steps)))[-1]])
    if not run.usable[-1]:
        end = Point(float(run.steps[-1]), np.nan)
        return Course(start, top, end, gain, None, None, "worse", until)
    loss, overall = values.difference(best, last, picked=last), values.difference(0, last)
    trend: Trend = "better" if overall.effect == "better" else "no better"
    level = run.level
    if (run.unthinned or level).has_sunk() and last_tied < last and loss.effect == "worse":
        near = level.costs <= level.costs.min() + level.margin + level.noise
        trend, until = "worse", max(until, float(steps[near][-1]))
    return Course(start, top, end, gain, loss, overall, trend, until)


def worth_scoring(
    steps: Floats, costs: Mapping[int, float], weight_steps: Sequence[float] = ()
) -> list[int]:
    """The indices of a long run's snapshots to score next, given the costs so far by index.

    Call it until it returns none. It asks for the first and last snapshots and those with
    weights, and then halves the gaps beside the best scores. Begin with the costs of a grid.
    """
    everything = np.arange(len(steps))
    saved = np.flatnonzero(np.isin(steps, weight_steps))
    wanted = {*_spread(everything, 1), *_spread(saved, MOST_WEIGHTS)}
    if wanted <= costs.keys():
        wanted = {*_beside_leaders(everything, costs), *_beside_leaders(saved, costs)}
    return sorted(wanted - costs.keys())


def _spread(indices: Ints, most: int) -> list[int]:
    """The last index, and others at a stride that is a power of two, which stays as a run grows."""
    stride = 1 << (max(len(indices) - 1, 0) // most).bit_length()
    return [*indices[::stride].tolist(), *indices[-1:].tolist()]


def _beside_leaders(indices: Ints, costs: Mapping[int, float]) -> list[int]:
    """Of `indices`, those midway between each leader and its scored neighbours."""
    done = np.flatnonzero(np.isin(indices, list(costs))).tolist()
    turns = sorted(range(len(done)), key=lambda turn: (costs[indices[done[turn]]], -turn))
    return [
        int(indices[(done[turn] + done[beside]) // 2])
        for turn in turns[:LEADERS]
        for beside in (turn - 1, turn + 1)
        if 0 <= beside < len(done)
    ]
