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
        trend: "worse" if the run ended clearly behind its best, by more than it wavers, or if its
            risk did. Otherwise "better" or "no better", for the end against the start.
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
        setback: The step after which the run fell back, if `step` was preferred for preceding that.
        risk_course: How the risk went, if it is by that alone that the run got worse.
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
    setback: float | None = None
    risk_course: Course | None = None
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
            "risk_course": self.risk_course and self.risk_course.to_json(),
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
        risk: The risk at the same steps, which sees classes blur before their neighbours do. It
            decides only what the criterion leaves open.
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
    course, risk_course = _course(run, damage), None
    last_is_worse = not (run.usable[-1] and run.tied[-1])
    declined = _decline_after(course.good_until, run) if course.trend == "worse" else np.inf
    if risk and course.trend != "worse" and (rise := _risk_decline(risk, run, damage)):
        course = replace(course, trend="worse", good_until=rise.good_until)
        risk_course = None if last_is_worse else rise
        last_is_worse, declined = True, _decline_after(course.good_until, risk)

    # A tie only means that the probe cannot tell, and after a fall its errors are wide.
    level = values.tied(sorted(set(places.values())))
    tied = [step for step, place in places.items() if place in level]
    for limit in (damage, declined):
        tied = [step for step in tied if step < limit] or tied
    choice = _choose({step: places[step] for step in tied}, run, risk if last_is_worse else None)

    step, kept, best = choice.step, places[choice.step], values.best
    if values.costs[kept] == values.costs[best]:
        best, course = kept, replace(course, best=course.best._replace(step=float(run.times[kept])))
    as_good = values.no_worse(kept) if step in measured else []
    return Selection(
        **choice._asdict(),
        tied=tuple(tied),
        last_is_worse=last_is_worse,
        enough=next((one for one in tied if one < step and places[one] in as_good), None),
        course=course,
        risk_course=risk_course,
        value=float(values.values[kept]) if step in measured else None,
        shortfall=None if kept == best else values.difference(best, kept, picked=kept),
        unbroken=len(tied) == sum(tied[0] <= one <= tied[-1] for one in offered),
        has_sound=min(places) < damage,
        noise=values.noise if isinstance(values, NoisyValues) else None,
    )


class _Choice(NamedTuple):
    step: float
    setback: float | None = None
    by_risk: bool = False


def _choose(places: Mapping[float, int], run: Readings, risk: Readings | None) -> _Choice:
    """The latest of the best of the tied steps, unless one within an error of it is safer."""
    values, measured = run.values, set(run.steps.tolist())

    def latest_of_the_best(steps: Sequence[float]) -> float:
        leading = values.leading([places[step] for step in steps])
        return max((step in measured, step) for step in steps if places[step] in leading)[1]

    choice = _Choice(latest_of_the_best([*places]))
    reach = values.costs[places[choice.step]] + values.errors(places[choice.step])
    near = [step for step, place in places.items() if values.costs[place] <= reach[place]]
    for fall in run.spans():
        # A run that first tears down its starting point has lost nothing that it had built.
        is_setback = fall.change.effect == "worse" and fall.start > run.steps[0]
        if is_setback and near[0] <= fall.start and fall.end <= choice.step:
            near = [step for step in near if step <= fall.start]
            choice = _Choice(latest_of_the_best(near), setback=fall.start)
    if risk is not None:
        safest = min(near, key=lambda step: (risk.values.costs[places[step]], -step))
        if risk.values.difference(places[safest], places[choice.step]).effect == "worse":
            return choice._replace(step=safest, by_risk=True)
    return choice


def _place_of(step: float, run: Readings) -> int | None:
    """Which value stands for a step. Between two readings, it is the worse of them."""
    after = min(int(np.searchsorted(run.steps, step)), len(run.steps) - 1)
    around = [after - 1, after] if after and run.steps[after] > step else [after]
    if not run.usable[around[0]]:
        return None
    places = [np.count_nonzero(run.usable[:one]) for one in around if run.usable[one]]
    return int(max(places, key=lambda one: run.values.costs[one]))


def _decline_after(good_until: float, run: Readings) -> float:
    """The first step after a run's good stretch that is surely behind its best, or the last."""
    return float(run.times[(run.times > good_until) & ~run.tied].min(initial=run.steps[-1]))


def _risk_decline(risk: Readings, run: Readings, damage: float) -> Course | None:
    """The risk's course, if it got worse in a way that counts against the run."""
    course = _course(risk, damage)
    since = run.values.difference(risk.values.best, len(run.times) - 1)
    counts = risk_counts(course.best.step, course.start.step, since)
    return course if course.trend == "worse" and counts else None


def risk_counts(lowest_at: float, began: float, since: Difference | None) -> bool:
    """Whether a rise of the risk counts, given what the criterion did `since` the risk was lowest.

    Self-supervised training may raise the risk from the start, or trade it for better neighbours.
    """
    return lowest_at > began and (since is None or since.effect != "better")


def _course(run: Readings, damage: float) -> Course:
    values, steps = run.values, run.times
    best, last = values.best, len(steps) - 1
    start, top, end = (Point(float(steps[i]), float(values.values[i])) for i in (0, best, last))
    gain = values.difference(0, best, picked=0)
    until = float(steps[values.leading(range(len(steps)))[-1]])
    if not run.usable[-1]:
        end = Point(float(run.steps[-1]), np.nan)
        return Course(start, top, end, gain, None, None, "worse", until)
    loss, overall = values.difference(best, last, picked=last), values.difference(0, last)
    trend: Trend = "better" if overall.effect == "better" else "no better"
    level = run.level
    has_sunk = (run.unthinned or level).has_sunk()
    if loss.effect == "worse" and not has_sunk and top.step < damage < np.inf:
        # Where the run is known to have been damaged, no loss is put down to run noise.
        trend, until = "worse", float(steps[steps < damage][-1])
    elif loss.effect == "worse" and has_sunk:
        # One lucky reading within the decline is near the best, but its steady level is not.
        behind = np.maximum(level.costs - level.costs.min(), level.steady - level.steady.min())
        near = behind <= min(level.margin + level.noise, behind[-1] / 2)
        trend, until = "worse", float(steps[near].max(initial=until))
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
