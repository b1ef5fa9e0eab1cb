"""Spearman's correlation between the similarities of pairs and their scores."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from phasescope.analysis.metrics import Reading
from phasescope.analysis.scoring.scorer import Score, Scorer
from phasescope.analysis.scoring.vectors import Vectors, in_parts
from phasescope.core.arrays import Floats, Ints
from phasescope.core.probe import ScoredPairs
from phasescope.risk.sample import Classes


@dataclass(frozen=True, eq=False, kw_only=True)
class PairScorer(Scorer):
    """Scores pairs, each of which goes by the name of its first row.

    A pair's own value is 1 − 6·(a − b)², where a and b are its two ranks on a scale from 0 to 1.
    Without ties, the mean of those is the correlation.
    """

    pairs: ScoredPairs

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
        return 0.0

    def measure(self, z: Floats) -> Reading:
        vectors = Vectors(z, self.criterion)
        similar = np.concatenate([vectors.between(*part.T) for part in in_parts(self.pairs.rows)])
        return {"ranks": _share_below(similar, np.ones(len(similar)))}

    def score_of(self, reading: Reading) -> Score:
        a, b = reading["ranks"], _share_below(self.pairs.scores, np.ones(len(self.rows)))
        value, influence = 0.0, np.zeros(len(a))
        if np.ptp(a):  # An encoder that finds all pairs equally alike orders none.
            x, y = (a - 0.5) / a.std(), (b - 0.5) / b.std()
            value = float(np.mean(x * y))
            # Pearson's influence, and then that of each pair on the ranks of those above it.
            influence = x * y - value * (x**2 + y**2) / 2
            influence += _share_below(-a, (y - value * x) / a.std())
            influence += _share_below(-b, (x - value * y) / b.std())
        by_pair, rivals = 1 - 6 * (a - b) ** 2, np.full(len(a), -1)
        return self._score(value, influence - influence.mean(), by_pair, rivals, {})


def _share_below(values: Floats, weights: Floats) -> Floats:
    """For each value, the mean over all of weight·[is lower]. Equal values count as half."""
    codes = np.unique(values, return_inverse=True)[1]
    sums = np.bincount(codes, weights)
    return np.asarray((np.cumsum(sums) - sums / 2)[codes] / len(values))
