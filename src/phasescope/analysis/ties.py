"""Which of several values are tied with the best of them.

Neighbouring checkpoints share most of their luck on a probe, so a difference is known far more
exactly than either score. docs/reference/method.md has the method.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from phasescope.analysis.scoring import Score
from phasescope.core.arrays import Floats
from phasescope.core.difference import ALPHA, MARGIN, NORMAL_95, Difference, normal_quantile

DRAWS = 2_000


class Values(ABC):
    """J values of one metric, with the errors of their differences.

    Attributes:
        values: The values.
        costs: The same, with the sign by which less is better.
        margin: The smallest difference that matters.
    """

    def __init__(self, values: Floats, sign: int, margin: float = MARGIN) -> None:
        self.values, self.costs, self.sign, self.margin = values, sign * values, sign, margin

    @property
    def best(self) -> int:
        """The best value, or the last of several that are equal."""
        return int(np.flatnonzero(self.costs == self.costs.min())[-1])

    def difference(self, before: int, after: int, picked: int | None = None) -> Difference:
        """`picked` is the one of the two that is being compared with the best of all."""
        width = NORMAL_95
        if picked is not None:
            width = max(width, self.critical(picked, range(len(self.values))))
        estimate = self.values[after] - self.values[before]
        return Difference.of(estimate, width * self.errors(before)[after], self.sign, self.margin)

    def leading(self, among: Sequence[int]) -> list[int]:
        """The best of these, and those that are level with it."""
        best = min(among, key=lambda one: self.costs[one])
        allowed = self.costs[best] + self._slack(best)
        return [one for one in among if self.costs[one] <= allowed[one]]

    def no_worse(self, than: int) -> list[int]:
        """Those that are surely behind `than` by less than the margin, all of them together."""
        width = self.critical(than, range(len(self.values)))
        most = self.costs - self.costs[than] + width * self.errors(than)
        return np.flatnonzero(most <= self.margin).tolist()

    @abstractmethod
    def errors(self, one: int) -> Floats:
        """The standard error of the difference between this value and each of the J."""

    @abstractmethod
    def tied(self, among: Sequence[int]) -> list[int]:
        """Those of `among` that none of the others surely beats."""

    @abstractmethod
    def critical(self, one: int, among: Sequence[int], alpha: float = ALPHA) -> float:
        """How many standard errors a value may lie behind the best of `among` by chance."""

    def _slack(self, best: int) -> Floats:
        """How far behind the best each of the J may lie, and be preferred for being later."""
        return np.zeros(len(self.values))


class NoisyValues(Values):
    """Readings with independent errors of one size, `noise`, under Bonferroni's correction."""

    def __init__(self, values: Floats, sign: int, margin: float, noise: float) -> None:
        super().__init__(values, sign, margin)
        self.noise = noise

    def errors(self, one: int) -> Floats:
        return np.where(np.arange(len(self.values)) == one, 0.0, 2**0.5 * self.noise)

    def tied(self, among: Sequence[int]) -> list[int]:
        behind = self.costs - self.costs[list(among)].min()
        allowed = max(self.critical(among[0], among) * 2**0.5 * self.noise, self.margin)
        return [one for one in among if behind[one] <= allowed]

    def critical(self, one: int, among: Sequence[int], alpha: float = ALPHA) -> float:
        return normal_quantile(alpha / max(len(among) - 1, 1))


class PairedScores(Values):
    """Multiple comparisons with the best (Hsu, 1984), by a Gaussian multiplier bootstrap."""

    def __init__(self, scores: Sequence[Score], sign: int, margin: float = MARGIN) -> None:
        super().__init__(np.array([score.value for score in scores]), sign, margin)
        influences = np.array([score.influence for score in scores], dtype=np.float64)
        # Only differences matter, and those near the best are the ones that need the digits.
        influences -= influences[self.costs.argmin()].copy()
        self._covariance = influences @ influences.T

    def errors(self, one: int) -> Floats:
        variances = self._covariance.diagonal()
        return np.sqrt(np.maximum(variances + variances[one] - 2 * self._covariance[one], 0))

    def tied(self, among: Sequence[int]) -> list[int]:
        others = np.array(among)
        # Every critical value lies between these two, so few of them need to be simulated.
        least, most = normal_quantile(ALPHA), normal_quantile(ALPHA / max(len(among) - 1, 1))

        def holds(one: int) -> bool:
            behind, errors = self.costs[one] - self.costs[others], self.errors(one)[others]

            def within(critical: float) -> bool:
                return bool((behind <= np.maximum(critical * errors, self.margin)).all())

            return within(least) or (within(most) and within(self.critical(one, among)))

        return [one for one in among if holds(one)]

    def _slack(self, best: int) -> Floats:
        # Where the probe cannot tell and it hardly matters, more training is the better guess.
        return np.minimum(self.errors(best), self.margin)

    def critical(self, one: int, among: Sequence[int], alpha: float = ALPHA) -> float:
        errors = self.errors(one)
        others = [other for other in among if errors[other] > 1e-9]
        least = normal_quantile(alpha)
        if len(others) < 2:
            return least
        behind = (self._sampling_errors[one] - self._sampling_errors[others]) / errors[others, None]
        simulated = float(np.sort(behind.max(axis=0))[round((1 - alpha) * DRAWS)])
        return min(max(simulated, least), normal_quantile(alpha / len(others)))

    @cached_property
    def _sampling_errors(self) -> Floats:
        """J×DRAWS errors of the scores, drawn with a fixed seed from their joint normal law."""
        variances, axes = np.linalg.eigh(self._covariance)
        root = (axes * np.sqrt(np.maximum(variances, 0))) @ axes.T
        return root @ np.random.default_rng(0).standard_normal((len(root), DRAWS))
