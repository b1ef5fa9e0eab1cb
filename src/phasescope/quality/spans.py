"""The lasting gains and losses of a run's quality."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from phasescope.arrays import Floats
from phasescope.history import Curve
from phasescope.quality.differences import (
    ALPHA,
    Contest,
    Difference,
    PairedScores,
    normal_quantile,
    wavering,
)
from phasescope.quality.logged import NoisyCurve
from phasescope.quality.score import Measure, Score
from phasescope.quality.words import amount
from phasescope.wording import figures, step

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
        before, after = figures(self.before, self.after, digits=3)
        return (
            f"The {measure.title} went from {before} at {unit} {step(self.start)} to {after} at "
            f"{unit} {step(self.end)}: {amount(self.change)}."
        )


def lasting_changes(
    steps: Sequence[float] | Floats, scores: Sequence[Score | None], basis: Measure
) -> list[Span]:
    """The gains and losses among scored snapshots, in order. They alternate."""
    finite = [score for score in scores if score is not None]
    times = np.asarray(steps, float)[[score is not None for score in scores]]
    return _spans(times, PairedScores(finite, basis.sign), basis.sign) if finite else []


def lasting_changes_in_curve(curve: Curve, measure: Measure) -> list[Span]:
    """The gains and losses of a logged curve, judged by its own noise."""
    finite = np.isfinite(curve.values)
    if not finite.any():
        return []
    return _spans(curve.steps[finite], NoisyCurve(curve.values[finite], measure.sign), measure.sign)


def _spans(steps: Floats, contest: Contest, sign: int) -> list[Span]:
    values, count = contest.values, len(steps)
    critical = normal_quantile(ALPHA / max(count * (count - 1), 2))  # Any pair, either way.
    margin = contest.margin + wavering(values)

    def change(before: int, after: int) -> Difference:
        radius = critical * float(contest.errors(before)[after])
        estimate = float(values[after] - values[before])
        return Difference.of(estimate, radius, sign, margin)

    # A reading that lies beyond both of its neighbours has not lasted, so it cannot be a turn.
    inner = np.sort([values[:-2], values[1:-1], values[2:]], axis=0)[1]
    steady = np.r_[values[:1], inner, values[1:][-1:]] if count > 4 else values
    turns, low, high, rising = [], 0, 0, None
    for now in range(1, count):
        low = now if steady[now] < steady[low] else low
        high = now if steady[now] > steady[high] else high
        for origin, rises in ((low, True), (high, False)):
            beyond = abs(steady[now] - steady[origin]) > margin
            if rising is not rises and beyond and change(origin, now).effect != "unknown":
                turns.append(origin)
                low, high, rising = now, now, rises
                break
    turns += [] if rising is None else [high if rising else low]

    spans = []
    for first, last in pairwise(turns):
        done = (steady[first : last + 1] - steady[first]) / (steady[last] - steady[first])
        end = first + int(np.argmax(done >= 1 - TRIMMED))
        start = first + int(np.flatnonzero(done[: end - first] <= TRIMMED)[-1])
        if change(start, end).effect == "unknown":
            start, end = first, last
        at = start + int(np.argmax(done[start - first :] >= 0.5))
        if (whole := change(start, end)).effect != "unknown":
            began, halfway, ended = steps[[start, at, end]].tolist()
            before, after = values[[start, end]].tolist()
            spans.append(Span(began, halfway, ended, before, after, whole))
    return spans
