"""Which weights to keep: from scores of snapshots, from a logged curve, or from damage alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from phasescope.analysis.quality.differences import Contest, Difference, Levels, PairedScores
from phasescope.analysis.quality.keep import Course, Keep, Reading, Trend
from phasescope.analysis.quality.logged import NoisyCurve
from phasescope.analysis.quality.score import NORMAL_95, Measure, Score
from phasescope.core.arrays import Bools, Floats
from phasescope.core.history import Curve

LASTING = 3  # This many readings in a row behind the best end the steps that are tied with it.


def advise(
    steps: Sequence[float] | Floats,
    scores: Sequence[Score | None],
    basis: Measure,
    *,
    weight_steps: Sequence[float] = (),
    checkpoints: Mapping[float, str] | None = None,
    damaged_from: float | None = None,
    unit: str = "step",
) -> Keep | None:
    """Choose by the scores of snapshots. None if no step is usable.

    Args:
        steps: The steps that were scored, in order, with the run's first and last among them.
        scores: The score of each; None for a snapshot that is not finite.
        basis: What made the scores.
        weight_steps: The steps whose weights were saved. With none, any step may be advised.
        checkpoints: Where the weights of a step lie.
        damaged_from: The step from which the run shows lasting damage. Later weights are advised
            only if they score surely better than all earlier ones.
        unit: What a step is.
    """
    if not (finite := [score for score in scores if score is not None]):
        return None
    usable = np.array([score is not None for score in scores])
    run = _Readings(np.asarray(steps, float), usable, PairedScores(finite, basis.sign), basis)
    return _saved(run.choose(weight_steps, damaged_from), weight_steps, checkpoints, unit)


def advise_from_curve(
    curve: Curve,
    measure: Measure,
    *,
    weight_steps: Sequence[float] = (),
    checkpoints: Mapping[float, str] | None = None,
    damaged_from: float | None = None,
    unit: str = "step",
) -> Keep | None:
    """Choose by a logged validation curve, whose `measure` comes from `pick_curve`.

    The other arguments are those of `advise`. With no usable reading, only damage is judged.
    """
    usable = np.isfinite(curve.values)
    if damaged_from is not None and measure.better == "lower":
        # A collapse or an overflow can make a loss look better than ever, so that proves nothing.
        earlier = curve.values[usable & (curve.steps < damaged_from)]
        if (curve.values[curve.steps >= damaged_from] < earlier.min(initial=np.inf)).any():
            usable &= curve.steps < damaged_from
    saved: dict[str, Any] = {"weight_steps": weight_steps, "checkpoints": checkpoints, "unit": unit}
    if not usable.any():
        return advise_without_measure(curve.steps, damaged_from=damaged_from, **saved)
    contest = NoisyCurve(curve.values[usable], measure.sign)
    measure = replace(measure, caveat=f"{contest.caveat} {measure.caveat}".strip())
    run = _Readings(curve.steps, usable, contest, measure)
    return _saved(run.choose(weight_steps, damaged_from), **saved)


def advise_without_measure(
    steps: Sequence[float] | Floats,
    *,
    weight_steps: Sequence[float] = (),
    checkpoints: Mapping[float, str] | None = None,
    damaged_from: float | None = None,
    unit: str = "step",
) -> Keep | None:
    """Keep the latest step before any damage. None if there is no such step."""
    limit = np.inf if damaged_from is None else damaged_from
    offered = weight_steps if len(weight_steps) else steps
    if (step := max((float(step) for step in offered if step < limit), default=None)) is None:
        return None
    worse = None if damaged_from is None else True
    keep = Keep(step=step, tied=(step,), last_is_worse=worse, damaged_from=damaged_from)
    return _saved(keep, weight_steps, checkpoints, unit)


def _saved(
    keep: Keep | None,
    weight_steps: Sequence[float],
    checkpoints: Mapping[float, str] | None,
    unit: str,
) -> Keep | None:
    if keep is None:
        return None
    path = (checkpoints or {}).get(keep.step)
    return replace(keep, unit=unit, has_weights=keep.step in weight_steps, path=path)


@dataclass(frozen=True, eq=False)
class _Readings:
    """A measure over time. The contest holds the values of the usable steps, in order."""

    steps: Floats
    usable: Bools
    contest: Contest
    measure: Measure

    def choose(self, weight_steps: Sequence[float], damaged_from: float | None) -> Keep | None:
        costs = self.measure.sign * self.contest.values
        measured = set(self.steps.tolist())
        limit = np.inf if damaged_from is None else damaged_from
        offered = sorted(map(float, set(weight_steps))) or self.steps.tolist()
        readings = {
            step: reading
            for step in offered
            if (step in measured or step < limit) and (reading := self._at(step)) is not None
        }
        if not readings:
            return None
        level = set(self.contest.tied(sorted(set(readings.values()))))
        tied = [step for step, reading in readings.items() if reading in level]
        tied = [step for step in tied if step < limit] or tied
        leading = self._leading([readings[step] for step in tied])
        step = max((step in measured, step) for step in tied if readings[step] in leading)[1]

        everyone = range(len(costs))
        if set(readings.values()) != set(everyone):
            level = set(self.contest.tied(everyone))
        last_is_worse = not (self.usable[-1] and everyone[-1] in level)
        if last_is_worse:
            # After a decline the paired errors are wide, so a step there may be tied by luck.
            declined = self._decline_after(step, level)
            tied = [one for one in tied if one == step or one < declined]
        kept = readings[step]
        best = int(np.flatnonzero(costs == costs.min())[-1])
        best = kept if costs[kept] == costs[best] else best
        return Keep(
            step=step,
            tied=tuple(tied),
            last_is_worse=last_is_worse,
            measure=self.measure,
            course=self._course(best, last_tied=max(level)),
            value=float(self.contest.values[kept]) if step in measured else None,
            shortfall=None if kept == best else self._change(best, kept, picked=kept),
            unbroken=len(tied) == sum(tied[0] <= one <= tied[-1] for one in offered),
            damaged_from=damaged_from,
        )

    def _at(self, step: float) -> int | None:
        """The reading at a step. Between two readings, the worse of them stands in."""
        after = min(int(np.searchsorted(self.steps, step)), len(self.steps) - 1)
        around = [after - 1, after] if after and self.steps[after] > step else [after]
        if not self.usable[around[0]]:
            return None
        places = [np.count_nonzero(self.usable[:one]) for one in around if self.usable[one]]
        return int(max(places, key=lambda one: self.measure.sign * self.contest.values[one]))

    def _decline_after(self, step: float, level: set[int]) -> float:
        """The first of `LASTING` later steps in a row that are behind the best, or the last."""
        steps = self.steps[self.usable].tolist()
        for place, time in enumerate(steps[: 1 - LASTING]):
            if time > step and level.isdisjoint(range(place, place + LASTING)):
                return float(time)
        return float(self.steps[-1])

    def _leading(self, among: Sequence[int]) -> list[int]:
        """The best of these readings, and those that are level with it."""
        costs = self.measure.sign * self.contest.values
        best = min(among, key=lambda one: costs[one])
        allowed = costs[best] + self.contest.slack(best)
        return [one for one in among if costs[one] <= allowed[one]]

    def _change(self, before: int, after: int, picked: int | None = None) -> Difference:
        """`picked` is the one of the two that is being compared with the best of all."""
        values, width = self.contest.values, NORMAL_95
        if picked is not None:
            width = max(width, self.contest.critical(picked, range(len(values))))
        radius = width * float(self.contest.errors(before)[after])
        estimate = float(values[after] - values[before])
        return Difference.of(estimate, radius, self.measure.sign, self.contest.margin)

    def _course(self, best: int, last_tied: int) -> Course:
        values, steps = self.contest.values, self.steps[self.usable]
        last = len(values) - 1
        start, top, end = (Reading(float(steps[i]), float(values[i])) for i in (0, best, last))
        gain = self._change(0, best, picked=0)
        until = float(steps[self._leading(range(len(values)))[-1]])
        if not self.usable[-1]:
            end = Reading(float(self.steps[-1]), np.nan)
            return Course(start, top, end, gain, None, None, "worse", until)
        loss, overall = self._change(best, last, picked=last), self._change(0, last)
        trend: Trend = "better" if overall.effect == "better" else "no better"
        # The best reading of a wavering run is a lucky one, so a decline must show in its level.
        levels = Levels.of(self.measure.sign * values)
        sank = levels.means[-1] - levels.means.min() > self.contest.margin + levels.wavering
        if last_tied < last and loss.effect == "worse" and (sank or overall.effect == "worse"):
            trend = "worse"
        return Course(start, top, end, gain, loss, overall, trend, until)
