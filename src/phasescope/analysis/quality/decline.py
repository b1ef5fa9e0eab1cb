"""A sequential test of whether a run has become surely worse than its best.

Two kinds of noise can feign a decline. The probe's rows may be unlucky, and training itself wavers,
so that a healthy run is often truly behind its best for a while. A decline must exceed both.
docs/guide/choosing.md has the method.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

from phasescope.analysis.quality.differences import (
    ALPHA,
    Difference,
    normal_quantile,
    paired_change,
)
from phasescope.analysis.quality.score import Measure, Score
from phasescope.analysis.quality.setbacks import has_sunk
from phasescope.analysis.quality.words import amount
from phasescope.core.wording import readings, step

PATIENCE = 2  # One bad snapshot may be a spike from which the run recovers.


class Decline(NamedTuple):
    """A run has been behind its score of `best_step` at every look from `since` to `step`.

    `value` is the mean over its latest `snapshots`. It is NaN, and `change` None, if those
    are not finite.
    """

    step: float
    since: float
    value: float
    best_step: float
    best_value: float
    change: Difference | None
    snapshots: int

    def words(self, measure: Measure, unit: str) -> str:
        now, best = readings(self.value, self.best_value)
        peak = f"{best} at {unit} {step(self.best_step)}"
        if self.change is None:
            return f"The embeddings are not finite. The best {measure.title} was {peak}."
        return (
            f"Since {unit} {step(self.since)} the {measure.title} has been behind its best, "
            f"{peak}. The {self.snapshots} snapshots up to {unit} {step(self.step)} average {now}: "
            f"{amount(self.change)}."
        )


class DeclineTest:
    """Looks at one score after another, and allows for all of the looks together.

    Each look weighs the latest `patience` scores together, and then one more, since a slow decline
    shows in several snapshots before it is sure in any. Look t is tested at the level
    `alpha`/(t(t + 1)), and these sum to `alpha` over a run of any length. That is no strict bound,
    since the best was picked for its score. benchmarks/tied_set.py measures the rate.
    """

    def __init__(self, basis: Measure, patience: int = PATIENCE, alpha: float = ALPHA) -> None:
        self._basis, self._sign, self._patience, self._alpha = basis, basis.sign, patience, alpha
        self._best: tuple[float, Score] | None = None
        self._latest = deque[tuple[float, Score | None]](maxlen=patience + 1)
        self._costs: list[float] = []
        self._ongoing: Decline | None = None

    def update(self, step: float, score: Score | None) -> Decline | None:
        """Take the next snapshot's score, or None if it is not finite.

        The answer is a `Decline` for as long as the run stays surely worse than its best.
        """
        self._latest.append((step, score))
        if score is not None:
            self._costs.append(self._sign * score.value)
            if self._best is None or self._costs[-1] <= self._sign * self._best[1].value:
                self._best = step, score
        found = self._over(self._patience) or self._over(self._patience + 1)
        if found and self._ongoing:
            found = found._replace(since=self._ongoing.since)
        self._ongoing = found
        return found

    def _over(self, count: int) -> Decline | None:
        """The decline that the latest `count` snapshots show, if any."""
        if self._best is None or len(self._latest) < count:
            return None
        best_step, best = self._best
        steps, latest = zip(*list(self._latest)[-count:], strict=True)
        scores = [score for score in latest if score is not None]
        if not scores:
            return Decline(steps[-1], steps[0], np.nan, best_step, best.value, None, count)
        if len(scores) < count or len(self._costs) <= count:
            return None
        # One spike could carry the mean, so each score must be behind by a single test of its own.
        if any(paired_change(best, score, self._basis).effect != "worse" for score in scores):
            return None
        looks = len(self._costs) - 1
        tail = self._alpha / (looks * (looks + 1))
        value = float(np.mean([score.value for score in scores]))
        luck = np.mean([score.influence - best.influence for score in scores], axis=0)
        radius = normal_quantile(tail) * float(np.linalg.norm(luck))
        change = Difference.of(value - best.value, radius, self._sign)
        if change.effect != "worse" or not has_sunk(np.array(self._costs), count, tail):
            return None
        return Decline(steps[-1], steps[0], value, best_step, best.value, change, count)
