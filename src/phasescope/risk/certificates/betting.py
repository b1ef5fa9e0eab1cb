"""Limits on the risk from disjoint tuples, by betting against each candidate value.

If v_1…v_n are i.i.d. with mean μ, the wealth Π(1 + λ(v_i/μ − 1)) has mean 1, so it reaches 1/α
with probability at most α. Several shuffles of the same rows each give such a wealth. Their
geometric mean is no larger than their arithmetic mean, so it obeys the same limit: shuffles
remove the luck of one deal, but never count as more data.
"""

import math

import numpy as np

from phasescope.core.arrays import Floats
from phasescope.risk.estimate import Interval

SHUFFLES = 20
STAKES = 0.95 * 0.5 ** np.arange(8)  # The wealth is split evenly over these values of λ.
# Shares of the most tuples that the rows could fill. Long prefixes hold more evidence; short ones
# hold fewer incomplete tuples. All are tried, since the labels may not choose between them.
PREFIXES = (0.9, 0.7, 0.5, 0.25)
HALVINGS = 32
NEGLIGIBLE_MEAN = 1e-100  # Dividing by less could overflow, and 0 is as good a limit.


def prefix_lengths(capacity: float) -> list[int]:
    return [length for share in PREFIXES if (length := math.floor(share * capacity)) > 0]


def betting_limits(losses: Floats, lengths: list[int], delta: float) -> Interval:
    """From shuffles × tuples of losses in [0, 1]. NaN, an incomplete tuple, scores worst."""
    alpha = delta / (2 * len(PREFIXES))
    shares = np.clip(losses, 0.0, 1.0)
    low, slack = 0.0, 0.0
    for length in lengths:
        prefix = shares[:, :length]
        low = max(low, lower_limit(np.nan_to_num(prefix, nan=0.0), length, alpha))
        slack = max(slack, lower_limit(np.nan_to_num(1 - prefix, nan=0.0), length, alpha))
    return Interval(low, 1 - slack)


def lower_limit(pooled: Floats, length: int, alpha: float) -> float:
    """The largest mean that `length` bets reject, rounded down, from pooled values ≥ 0."""
    values, counts = np.unique(pooled, return_counts=True)
    exponents = counts * (length / pooled.size)  # `length` bets in all, however many shuffles.
    goal = math.log(len(STAKES) / alpha)
    rejected, kept = 0.0, float(pooled.mean())
    for _ in range(HALVINGS if kept > NEGLIGIBLE_MEAN else 0):
        mean = (rejected + kept) / 2
        log_wealth = np.log(1 - STAKES[:, None] + np.outer(STAKES / mean, values)) @ exponents
        if np.logaddexp.reduce(log_wealth) >= goal:
            rejected = mean
        else:
            kept = mean
    return rejected
