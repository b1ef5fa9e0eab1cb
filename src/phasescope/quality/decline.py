"""A sequential test of whether a run has become surely worse than its best."""

from typing import NamedTuple

import numpy as np

from phasescope.quality.differences import ALPHA, MARGIN, Difference, normal_quantile, wavering
from phasescope.quality.score import Measure, Score
from phasescope.quality.words import amount
from phasescope.wording import readings, step

PATIENCE = 2  # One bad snapshot may be a spike from which the run recovers.
RECENT = 40  # The noise of training is read from this many readings before the decline.


class Decline(NamedTuple):
    """A run has been surely worse than at `best_step` at every look from `since` to `step`.

    `value` is NaN, and `change` None, if the latest snapshot is not finite.
    """

    step: float
    since: float
    value: float
    best_step: float
    best_value: float
    change: Difference | None

    def words(self, measure: Measure, unit: str) -> str:
        now, best = readings(self.value, self.best_value)
        peak = f"{best} at {unit} {step(self.best_step)}"
        if self.change is None:
            return f"The embeddings are not finite. The best {measure.title} was {peak}."
        return (
            f"Since {unit} {step(self.since)} the {measure.title} has been behind its best, "
            f"{peak}. At {unit} {step(self.step)} it is {now}: {amount(self.change)}."
        )


class DeclineTest:
    """Looks at one score after another, and allows for all of the looks together.

    Look t compares the score with the best of the t before it. It may err with the probability
    `alpha`/(t(t + 1)), shared among those t, and these sum to `alpha` over a run of any length.
    """

    def __init__(self, basis: Measure, patience: int = PATIENCE, alpha: float = ALPHA) -> None:
        self._sign, self._patience, self._alpha = basis.sign, patience, alpha
        self._best: tuple[float, Score] | None = None
        self._looks = 0
        self._good_values: list[float] = []
        self._bad_steps: list[float] = []

    def update(self, step: float, score: Score | None) -> Decline | None:
        """Take the next snapshot's score, or None if it is not finite.

        The answer is a `Decline` for as long as the run stays surely worse than its best.
        """
        if self._best is None:
            self._note_good(step, score)
            return None
        best_step, best = self._best
        self._looks += 1
        change = None if score is None else self._change(best, score)
        if change is not None and change.effect != "worse":
            self._note_good(step, score)
            return None
        self._bad_steps.append(step)
        if len(self._bad_steps) < self._patience:
            return None
        value = np.nan if score is None else score.value
        return Decline(step, self._bad_steps[0], value, best_step, best.value, change)

    def _change(self, best: Score, score: Score) -> Difference:
        critical = normal_quantile(self._alpha / (self._looks**2 * (self._looks + 1)))
        radius = critical * float(np.linalg.norm(score.influence - best.influence))
        margin = MARGIN + wavering(np.array(self._good_values))
        return Difference.of(score.value - best.value, radius, self._sign, margin)

    def _note_good(self, step: float, score: Score | None) -> None:
        if score is None:
            return
        self._bad_steps.clear()
        self._good_values = [*self._good_values[1 - RECENT :], score.value]
        if self._best is None or self._sign * (score.value - self._best[1].value) <= 0:
            self._best = step, score
