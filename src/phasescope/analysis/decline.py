"""The live test of snapshots: whether a run that is still going is surely behind its best."""

from collections import deque

import numpy as np

from phasescope.analysis.level import Level
from phasescope.analysis.scoring import Score, Scorer
from phasescope.analysis.series import PATIENCE, CurveSeries, Span
from phasescope.core.arrays import Floats
from phasescope.core.criterion import Criterion
from phasescope.core.difference import ALPHA, Difference, normal_quantile
from phasescope.core.history import Curve

FITTED_IN_VAIN = 1 / 2  # Wavering is over before the training loss makes this share of its fall.


class DeclineTest:
    """Looks at one score of a live run after another, and allows for all of the looks together.

    Each look weighs the latest `PATIENCE` scores together, and then one more, since a slow decline
    shows in several snapshots before it is sure in any. Look t tests their sampling error at the
    level α/(t(t + 1)), and these sum to α over a run of any length. The run's own wavering must be
    ruled out too: by how far the level has sunk, or by how far the training loss fell meanwhile.

    Attributes:
        steps: Those of the scores so far.
        ongoing: The decline, for as long as the run stays surely worse than its best. It runs from
            the best score to the mean of the latest, and has been sure since `at`.
    """

    def __init__(self, scorer: Scorer) -> None:
        self.steps: list[float] = []
        self.ongoing: Span | None = None
        self._scorer, self._sign, self._costs = scorer, scorer.criterion.sign, list[float]()
        self._best: tuple[float, Score] | None = None
        self._latest = deque[Score](maxlen=PATIENCE + 1)

    def update(self, step: float, score: Score, loss: Curve | None = None) -> Span | None:
        """Take the next snapshot's score, and the training loss if any, and return `ongoing`."""
        self.steps.append(step)
        self._latest.append(score)
        self._costs.append(self._sign * score.value)
        if self._best is None or self._costs[-1] <= self._sign * self._best[1].value:
            self._best = step, score
        found = self._over(PATIENCE, *self._best) or self._over(PATIENCE + 1, *self._best)
        if found:
            error = float(np.linalg.norm(score.influence - self._best[1].influence))
            level = Level(np.array(self.steps), np.array(self._costs), self._scorer.margin, error)
            # The probe vouches for the reading before the last, so half will do there.
            before, now = level.live_lags()[-2:]
            if min(2 * before, now) <= 1 and not (loss and self._overfits(level, loss)):
                found = None
        self.ongoing = found._replace(at=self.ongoing.at) if found and self.ongoing else found
        return self.ongoing

    def _overfits(self, level: Level, loss: Curve) -> bool:
        """Whether the loss made much of its whole fall while the scores stayed behind their best.

        A loss from the very start does not count: random weights lose their structure that way.
        """
        steps = np.array(self.steps)
        good = np.flatnonzero(np.array(self._costs) <= level.steady.min() + level.margin)
        has_lasted = len(good) and len(steps) - 1 - good[-1] > PATIENCE
        if not has_lasted or np.argmin(self._costs) == 0:
            return False
        means = CurveSeries(Criterion(metric="loss", better="lower"), _means_up_to(steps, loss))
        times, values = means.curve
        # A loss that is seldom logged may be a mean that reaches back to when the run still gained.
        since = times[np.r_[steps[0], times][:-1] >= steps[max(good[-1] - 1, 0)]]
        fall = means.change(since[0], since[-1]) if len(since) else None
        if fall is None or fall.effect != "better":
            return False
        return bool(-fall.estimate > FITTED_IN_VAIN * (values.max() - values[-1]))

    def _over(self, count: int, best_step: float, best: Score) -> Span | None:
        """The loss that the probe surely shows in the latest `count` snapshots, if any."""
        scores, looks = list(self._latest)[-count:], len(self.steps) - 1
        # One spike could carry the mean, so each score must be behind by a single test of its own.
        if looks < count or any(self._scorer.change(best, one).effect != "worse" for one in scores):
            return None
        value = float(np.mean([score.value for score in scores]))
        influence = np.mean([score.influence - best.influence for score in scores], axis=0)
        radius = normal_quantile(ALPHA / (looks * (looks + 1))) * float(np.linalg.norm(influence))
        change = Difference.of(value - best.value, radius, self._sign, self._scorer.margin)
        found = Span(best_step, self.steps[-count], self.steps[-1], best.value, value, change)
        return found if change.effect == "worse" else None


def _means_up_to(steps: Floats, curve: Curve) -> Curve:
    """At each step, the mean of a curve's finite readings since the step before, if it has any."""
    counts = np.isfinite(curve.values) & (curve.steps <= steps[-1])
    places = steps.searchsorted(curve.steps[counts])
    sums, sizes = np.bincount(places, curve.values[counts]), np.bincount(places)
    filled = np.flatnonzero(sizes)
    return Curve(steps[filled], sums[filled] / sizes[filled])
