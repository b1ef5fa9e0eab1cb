"""Paired differences between scores of the same rows, and which scores are tied with the best.

Neighbouring checkpoints share most of their luck on a probe, so a difference is known far more
exactly than either score. docs/guide/choosing.md has the method.
"""

from collections.abc import Sequence
from functools import cached_property
from statistics import NormalDist
from typing import Literal, NamedTuple, Protocol

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from phasescope.analysis.quality.score import NORMAL_95, Measure, Score
from phasescope.core.arrays import Floats

Effect = Literal["better", "worse", "unknown"]

MARGIN = 0.005  # A smaller difference in risk or in mean reciprocal rank does not matter.
ALPHA = 0.05
DRAWS = 2_000
# The best of many readings lies about 2 deviations above their trend, and another may lie 2 below.
DEVIATIONS = 4
FEWEST_TO_WAVER = 8
WINDOW = 3  # A run's level is the mean of this many readings, once it has FEWEST_TO_AVERAGE.
FEWEST_TO_AVERAGE = 16


class Difference(NamedTuple):
    """The later value minus the earlier, with an approximate 95% interval.

    The effect is "unknown" if the interval holds zero or the difference is too small to matter.
    """

    estimate: float
    low: float
    high: float
    effect: Effect

    @classmethod
    def of(cls, estimate: float, radius: float, sign: int, margin: float = MARGIN) -> "Difference":
        effect: Effect = "unknown"
        if abs(estimate) > max(radius, margin):
            effect = "worse" if sign * estimate > 0 else "better"
        return cls(estimate, estimate - radius, estimate + radius, effect)


def paired_change(before: Score, after: Score, basis: Measure) -> Difference:
    """How the score changed between two snapshots that were not picked for their scores."""
    error = float(np.linalg.norm(after.influence - before.influence))
    return Difference.of(after.value - before.value, NORMAL_95 * error, basis.sign)


def normal_quantile(tail: float) -> float:
    """The value that a standard normal variable exceeds with the probability `tail`."""
    return -NormalDist().inv_cdf(tail)


class Contest(Protocol):
    """J values of one measure that can be compared in pairs."""

    @property
    def values(self) -> Floats: ...

    @property
    def margin(self) -> float: ...

    def errors(self, one: int) -> Floats:
        """The standard error of the difference between this value and each of the J."""

    def tied(self, among: Sequence[int]) -> list[int]:
        """Those of `among` that none of the others surely beats."""

    def slack(self, best: int) -> Floats:
        """How far behind the best each of the J may lie, and be preferred for being later."""

    def critical(self, one: int, among: Sequence[int]) -> float:
        """How many standard errors a value may lie behind the best of `among` by luck."""


class PairedScores:
    """Multiple comparisons with the best (Hsu, 1984), by a Gaussian multiplier bootstrap."""

    margin = MARGIN

    def __init__(self, scores: Sequence[Score], sign: int) -> None:
        self.values = np.array([score.value for score in scores])
        self._costs = sign * self.values
        influences = np.array([score.influence for score in scores], dtype=np.float64)
        # Only differences matter, and those near the best are the ones that need the digits.
        influences -= influences[self._costs.argmin()].copy()
        self._covariance = influences @ influences.T

    def errors(self, one: int) -> Floats:
        variances = self._covariance.diagonal()
        return np.sqrt(np.maximum(variances + variances[one] - 2 * self._covariance[one], 0))

    def tied(self, among: Sequence[int]) -> list[int]:
        others = np.array(among)
        # Every critical value lies between these two, so few of them need to be simulated.
        least, most = normal_quantile(ALPHA), normal_quantile(ALPHA / max(len(among) - 1, 1))

        def holds(one: int) -> bool:
            behind, errors = self._costs[one] - self._costs[others], self.errors(one)[others]

            def within(critical: float) -> bool:
                return bool((behind <= np.maximum(critical * errors, self.margin)).all())

            return within(least) or (within(most) and within(self.critical(one, among)))

        return [one for one in among if holds(one)]

    def slack(self, best: int) -> Floats:
        # Where the probe cannot tell and it hardly matters, more training is the better guess.
        return np.minimum(self.errors(best), self.margin)

    def critical(self, one: int, among: Sequence[int]) -> float:
        errors = self.errors(one)
        others = [other for other in among if errors[other] > 1e-9]
        least = normal_quantile(ALPHA)
        if len(others) < 2:
            return least
        behind = (self._luck[one] - self._luck[others]) / errors[others, None]
        simulated = float(np.sort(behind.max(axis=0))[round((1 - ALPHA) * DRAWS)])
        return min(max(simulated, least), normal_quantile(ALPHA / len(others)))

    @cached_property
    def _luck(self) -> Floats:
        """J×DRAWS errors of the scores, drawn with a fixed seed from their joint normal law."""
        variances, axes = np.linalg.eigh(self._covariance)
        root = (axes * np.sqrt(np.maximum(variances, 0))) @ axes.T
        return root @ np.random.default_rng(0).standard_normal((len(root), DRAWS))


def jitter(values: Floats) -> float:
    """The standard deviation of a curve about its local trend, unmoved by a few jumps."""
    bends = np.sort(np.abs(np.diff(values, 2)))
    return float(bends[(len(bends) - 1) // 2]) / (0.6745 * 6**0.5) if len(bends) else 0.0


def valley(costs: Floats) -> Floats:
    """The nearest curve that only falls to the lowest of the costs, and only rises after it."""
    from scipy.optimize import isotonic_regression  # Slow to import, and seldom needed.

    best = int(costs.argmin())
    before, after = (isotonic_regression(side).x for side in (costs[best::-1], costs[best:]))
    return np.concatenate([before[:0:-1], after])


def wavering(values: Floats) -> float:
    """How far apart the later readings of a run lie by the noise of training alone.

    Such differences are real, and matter for the choice of weights, but they are no decline.
    """
    if len(values) < FEWEST_TO_WAVER:
        return 0.0
    # The steep start of learning would pass for noise, so its readings are left out.
    return DEVIATIONS * jitter(values[-max(len(values) // 2, FEWEST_TO_WAVER - 2) :])


class Levels(NamedTuple):
    """A run's readings, each averaged with the `window` − 1 after it, and how far those waver."""

    means: Floats
    window: int
    wavering: float

    @classmethod
    def of(cls, values: Floats) -> "Levels":
        window = WINDOW if len(values) >= FEWEST_TO_AVERAGE else 1
        means = sliding_window_view(values, window).mean(axis=1)
        return cls(means, window, wavering(values) / window**0.5)
