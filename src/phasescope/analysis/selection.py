"""Which weights to keep: by the criterion where there is one, and otherwise by damage alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from phasescope.analysis.class_courses import ClassCourse
from phasescope.analysis.course import Course, Trend, course_of, is_trade, with_blurring
from phasescope.analysis.scoring import Limit
from phasescope.analysis.series import Readings, Series
from phasescope.core.arrays import Floats, Ints
from phasescope.core.criterion import Similarity
from phasescope.core.difference import Difference
from phasescope.core.history import History

MOST_WEIGHTS = 100  # So many of the steps with weights are scored before the search narrows.
LEADERS = 3  # It narrows around this many of the best scores.


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Which weights to keep, and why.

    Attributes:
        step: The step to keep. It has weights if any step is known to have them.
        tied: The steps that could be kept and cannot be told from the best of them, in order.
        last_is_worse: Whether the run ended surely behind its best. None if nothing can tell.
        enough: The earliest step that is surely no worse than `step`, if one comes before it.
        by_risk: Whether `step` was preferred to other tied steps for its lower risk.
        spared: The further layers or probes for whose sake some steps were left out of `tied`.
        unit: What a step is.
        has_weights: Whether weights are known to have been saved at `step`.
        path: Where they lie, if that is known.
        series: What the advice rests on. None if quality was not measured.
        course: How that went.
        value: The metric at `step`. None if it was not measured at that very step.
        shortfall: From the run's best reading to `step`, where the two differ.
        damaged_from: The step from which the run showed lasting damage, if it did.
        has_sound: Whether any step from before that damage could be kept.
        limit: "ceiling" or "floor" if the probe is too easy or too hard to show a change.
        better_by: A similarity by which the run did well, though by our default it got worse.
    """

    step: float
    tied: tuple[float, ...]
    last_is_worse: bool | None
    enough: float | None = None
    by_risk: bool = False
    spared: tuple[str, ...] = ()
    unit: str = "step"
    has_weights: bool = False
    path: str | None = None
    series: Series | None = None
    course: Course | None = None
    value: float | None = None
    shortfall: Difference | None = None
    damaged_from: float | None = None
    has_sound: bool = True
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
        course = "trend", "start", "best", "end", "gain", "loss", "overall", "blurring"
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
            **(self.course.to_json() if self.course else dict.fromkeys(course)),
        }


def select(
    history: History,
    series: Series | None,
    damaged_from: float | None = None,
    ruled_out_from: float | None = None,
    declined: Mapping[str, Series] = {},
    risk: Series | None = None,
    classes: Sequence[ClassCourse] = (),
) -> Selection | None:
    """Choose among the steps with weights, or among all if none has any. None if none is usable.

    Args:
        history: The run.
        series: Its criterion over time. Without one, the latest step before any damage is kept.
        damaged_from: Weights from this step on are advised only if they prove surely better.
        ruled_out_from: Weights from this step on are never advised, whatever they score.
        declined: The further layers or probes that got worse, by name. They narrow the tied steps.
        risk: The risk at the same steps, which sees classes blur before their neighbours do. It
            decides only what the criterion leaves open.
        classes: The risk of each class, likewise.
    """
    damage, ruin = (np.inf if step is None else step for step in (damaged_from, ruled_out_from))
    if readings := series and series.readings(damage, ruin):
        course, risks = course_of(readings, damage), risk.readings(damage, ruin) if risk else None
        if risks and not is_trade(readings, risks):
            course = with_blurring(course, readings, risks, classes, damage)
        else:
            risks = None
        found = _by_readings(readings, course, history.weight_steps, damage, declined, risks)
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
    run: Readings,
    course: Course,
    weight_steps: Sequence[float],
    damage: float,
    declined: Mapping[str, Series],
    risk: Readings | None,
) -> Selection | None:
    values, measured = run.values, set(run.steps.tolist())
    places = {
        step: place
        for step in sorted(map(float, set(weight_steps))) or run.steps.tolist()
        if (step in measured or step < damage) and (place := _place_of(step, run)) is not None
    }
    if not places:
        return None
    tied = _tied([*places], run)
    # Weights from after any lasting loss must prove surely better, and a tie proves nothing.
    for limit in (damage, course.sure_from):
        tied = [step for step in tied if step < limit] or tied
    spared = []
    for name, other in declined.items():
        if (readings := other.readings(np.inf, np.inf)) and (fewer := _tied(tied, readings)):
            spared += [name] * (fewer != tied)
            tied = fewer

    def latest_of_the_best(steps: Sequence[float]) -> float:
        leading = values.leading([places[step] for step in steps])
        return max((step in measured, step) for step in steps if places[step] in leading)[1]

    step = by_criterion = latest_of_the_best(tied)
    if risk:
        risks = {one: risk.values.costs[places[one]] for one in tied}
        if risks[step] > (lowest := min(risks.values())) + risk.values.margin:
            step = latest_of_the_best([one for one in tied if risks[one] == lowest])

    kept, best = places[step], values.best
    if values.costs[kept] == values.costs[best]:
        best, course = kept, replace(course, best=course.best._replace(step=float(run.times[kept])))
    as_good = set(values.no_worse(kept) if step in measured else [])
    if risk and step != by_criterion:
        as_good &= {*risk.values.no_worse(kept)}
    return Selection(
        step=step,
        tied=tuple(tied),
        last_is_worse=bool(course.blurring) or not (run.usable[-1] and run.tied[-1]),
        enough=next((one for one in tied if one < step and places[one] in as_good), None),
        spared=tuple(spared),
        by_risk=step != by_criterion,
        course=course,
        value=float(values.values[kept]) if step in measured else None,
        shortfall=None if kept == best else values.difference(best, kept, picked=kept),
        has_sound=min(places) < damage,
    )


def _tied(steps: Sequence[float], run: Readings) -> list[float]:
    """Those of the steps that none of the others surely beats."""
    places = {step: place for step in steps if (place := _place_of(step, run)) is not None}
    level = run.values.tied(sorted(set(places.values()))) if places else []
    return [step for step, place in places.items() if place in level]


def _place_of(step: float, run: Readings) -> int | None:
    """Which value stands for a step. Between two readings, it is the worse of them."""
    after = min(int(np.searchsorted(run.steps, step)), len(run.steps) - 1)
    around = [after - 1, after] if after and run.steps[after] > step else [after]
    if not run.usable[around[0]]:
        return None
    places = [np.count_nonzero(run.usable[:one]) for one in around if run.usable[one]]
    return int(max(places, key=lambda one: run.values.costs[one]))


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
