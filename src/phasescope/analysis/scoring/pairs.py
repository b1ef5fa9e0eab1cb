"""How well the similarities of pairs agree with the scores that the pairs were given."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from phasescope.analysis.metrics import Reading
from phasescope.analysis.scoring.scorer import Definition, Rating, Score, Scorer
from phasescope.analysis.scoring.vectors import Vectors, in_parts
from phasescope.core.arrays import Floats, Ints
from phasescope.core.probe import ScoredPairs
from phasescope.risk.sample import Classes


@dataclass(frozen=True, kw_only=True)
class PairMetric(Definition):
    """A metric of scored pairs.

    Attributes:
        rate: Rates P similarities against the P scores.
        chance: The value of an encoder that knows nothing.
    """

    rate: Callable[[Floats, Floats], Rating]
    chance: float


@dataclass(frozen=True, eq=False, kw_only=True)
class PairScorer(Scorer):
    """Scores pairs, each of which goes by the name of its first row."""

    pairs: ScoredPairs

    @staticmethod
    def definition_of(name: str) -> PairMetric | None:
        return PAIR_METRICS.get(name)

    @property
    def rows(self) -> Ints:
        return self.pairs.rows[:, 0]

    @property
    def answers(self) -> Ints:
        return self.pairs.rows[:, 1]

    @cached_property
    def units(self) -> Ints:
        """Pairs that share a row share its sampling error. Each goes with its commoner row."""
        rows = self.pairs.rows
        commoner = rows[np.arange(len(rows)), np.bincount(rows.ravel())[rows].argmax(axis=1)]
        return Classes(np.unique(commoner, return_inverse=True)[1], (), 1, paired=True).units

    @property
    def chance(self) -> float:
        return PAIR_METRICS[self.name].chance

    def measure(self, z: Floats) -> Reading:
        vectors = Vectors(z, self.criterion)
        parts = [vectors.between(*part.T) for part in in_parts(self.pairs.rows)]
        return {"similarities": np.concatenate(parts)}

    def score_of(self, reading: Reading) -> Score:
        return self._score(
            PAIR_METRICS[self.name].rate(reading["similarities"], self.pairs.scores), {}
        )


def _spearman(similarities: Floats, scores: Floats) -> Rating:
    """A pair's own value is 1 − 6·(a − b)², where a and b are its ranks on a scale from 0 to 1.

    Without ties, the mean of those is the correlation.
    """
    a, b = (_share_below(values, np.ones(len(values))) for values in (similarities, scores))
    value, influence = 0.0, np.zeros(len(a))
    if np.ptp(a):  # An encoder that finds all pairs equally alike orders none.
        x, y = (a - 0.5) / a.std(), (b - 0.5) / b.std()
        value = float(np.mean(x * y))
        # Pearson's influence, and then that of each pair on the ranks of those above it.
        influence = x * y - value * (x**2 + y**2) / 2
        influence += _share_below(-a, (y - value * x) / a.std())
        influence += _share_below(-b, (x - value * y) / b.std())
    return Rating(value, influence - influence.mean(), 1 - 6 * (a - b) ** 2, np.full(len(a), -1))


def _share_below(values: Floats, weights: Floats) -> Floats:
    """For each value, the mean over all of weight·[is lower]. Equal values count as half."""
    codes = np.unique(values, return_inverse=True)[1]
    sums = np.bincount(codes, weights)
    return np.asarray((np.cumsum(sums) - sums / 2)[codes] / len(values))


PAIR_METRICS = {
    "spearman": PairMetric(
        kind="pairs",
        title="Spearman correlation",
        meaning="How well the similarities order the pairs as their scores do. 1 is perfect.",
        lowest=-1.0,
        rate=_spearman,
        chance=0.0,
    ),
}
