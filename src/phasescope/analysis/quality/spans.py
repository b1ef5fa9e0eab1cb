"""The lasting gains and losses of a run's quality."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from phasescope.analysis.quality.differences import (
    ALPHA,
    MARGIN,
    Difference,
    normal_quantile,
    wavering,
)
from phasescope.analysis.quality.logged import FEWEST_READINGS, NoisyCurve
from phasescope.analysis.quality.score import Measure, Score
from phasescope.analysis.quality.words import amount
from phasescope.core.arrays import Floats
from phasescope.core.history import Curve
from phasescope.core.wording import readings, step

TRIMMED = 0.1  # A span leaves out the flat stretches that hold this share of it at either end.


class Span(NamedTuple):
    """A stretch over which quality rose or fell and stayed so. It was half done at `at`."""

    start: float
    at: float
    end: float
    before: float
    after: float
    change: Difference

    def words(self, measure: Measure, unit: str) -> str:
        before, after = readings(self.before, self.after)
        return (
            f"The {measure.noun} went from {before} at {unit} {step(self.start)} to {after} at "
            f"{unit} {step(self.end)}: {amount(self.change)}."
        )


def lasting_changes(
    steps: Sequence[float] | Floats, scores: Sequence[Score | None], basis: Measure
) -> list[Span]:
    """The gains and losses among scored snapshots, in order. They alternate."""
    finite = [score for score in scores if score is not None]
    times = np.asarray(steps, float)[[score is not None for score in scores]]
    if not finite:
        return []

    def error(before: int, after: int) -> float:
        return float(np.linalg.norm(finite[after].influence - finite[before].influence))

    usable = Curve(times, np.array([score.value for score in finite]))
    return _spans(usable, error, MARGIN, basis.sign)


def lasting_changes_in_curve(curve: Curve, measure: Measure) -> list[Span]:
    """The gains and losses of a logged curve, judged by its own noise."""
    finite = np.isfinite(curve.values)
    if not finite.any():
        return []
    usable = Curve(curve.steps[finite], curve.values[finite])
    noisy = NoisyCurve(usable.values, measure.sign)
    return _spans(usable, noisy.local_error, noisy.margin, measure.sign)


def _spans(
    curve: Curve, error: Callable[[int, int], float], margin: float, sign: int
) -> list[Span]:
    steps, values = curve
    critical = normal_quantile(ALPHA / max(len(steps) * (len(steps) - 1), 2))  # Any pair, any way.
    margin += wavering(values)

    def change(before: int, after: int) -> Difference:
        estimate = float(values[after] - values[before])
        return Difference.of(estimate, critical * error(before, after), sign, margin)

    def is_clear(before: int, after: int) -> bool:
        lasted = abs(steady[after] - steady[before]) > margin
        return bool(lasted) and change(before, after).effect != "unknown"

    steady, spans = _without_spikes(values), []
    for first, last in pairwise(_turns(steady, is_clear)):
        done = (steady[first : last + 1] - steady[first]) / (steady[last] - steady[first])
        end = first + int(np.argmax(done >= 1 - TRIMMED))
        start = first + int(np.flatnonzero(done[: end - first] <= TRIMMED)[-1])
        if not is_clear(start, end):
            start, end = first, last
        if is_clear(start, end):
            at = start + int(np.argmax(done[start - first :] >= 0.5))
            began, halfway, ended = steps[[start, at, end]].tolist()
            before, after = values[[start, end]].tolist()
            spans.append(Span(began, halfway, ended, before, after, change(start, end)))
    return spans


def _without_spikes(values: Floats) -> Floats:
    """The running median of three. In a very short run, each reading stands for a long stretch."""
    if len(values) < FEWEST_READINGS:
        return values
    medians = np.sort([values[:-2], values[1:-1], values[2:]], axis=0)[1]
    return np.concatenate([values[:1], medians, values[-1:]])


def _turns(values: Floats, is_clear: Callable[[int, int], bool]) -> list[int]:
    """The lows and highs, in turn, between which the curve clearly rose or fell."""
    turns, low, high, rising = [], 0, 0, None
    for now in range(1, len(values)):
        low = now if values[now] < values[low] else low
        high = now if values[now] > values[high] else high
        for origin, rises in ((low, True), (high, False)):
            if rising is not rises and is_clear(origin, now):
                turns.append(origin)
                low, high, rising = now, now, rises
                break
    return turns if rising is None else [*turns, high if rising else low]
