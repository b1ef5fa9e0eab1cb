"""Limits on the risk from the U-statistic itself. Losses here are shares of their ceiling."""

import math

import numpy as np

from phasescope.core.arrays import Floats, Ints
from phasescope.risk.certificates.kl import kl_lower, kl_upper
from phasescope.risk.estimate import Interval


def disjoint_by_class(counts: Ints, k: int) -> Ints:
    """n_c, the most disjoint tuples that can be anchored in each class."""
    return np.minimum(counts // 2, (counts.sum() - counts) // k)


def iid_limits(counts: Ints, k: int, lows: Floats, highs: Floats, delta: float) -> Interval:
    """For i.i.d. rows, from each class's U(f|c), which lies between `lows` and `highs`.

    Given its own count, U(f|c) obeys Hoeffding's bound for n_c independent tuples; each side may
    fail with probability ρ̂_c·δ/4, and those sum to δ/4. Σρ̂_c·L_c is a mean of N i.i.d. values,
    which costs δ/4 more a side. A class with no tuple scores worst; unseen classes are covered.
    """
    rows = int(counts.sum())
    shares, disjoint = counts / rows, disjoint_by_class(counts, k)
    feasible = disjoint > 0
    budgets = np.log(4 / (shares[feasible] * delta)) / disjoint[feasible]
    low = shares[feasible] @ kl_lower(lows[feasible], budgets)
    high = shares[feasible] @ kl_upper(highs[feasible], budgets) + shares[~feasible].sum()
    budget = math.log(4 / delta) / rows
    return Interval(float(kl_lower(low, budget)), float(kl_upper(high, budget)))


def stratified_capacity(counts: Ints, k: int) -> float:
    """n*: with fixed counts, the tuples that hold any one row weigh at most 1/n* in U_N."""
    rows = int(counts.sum())
    odds = counts / (rows - counts)
    return float(rows / (2 + k * (odds.sum() - odds.min())))


def replacement_gap(counts: Ints, k: int) -> float:
    """β: the total variation between drawing the negatives' classes with and without replacement.

    The smaller of the chance of a repeat, and Stam's inequality followed by Pinsker's.
    """
    if k == 1:
        return 0.0
    rows = int(counts.sum())
    outside, pairs = (rows - counts).astype(np.float64), k * (k - 1)
    repeat = pairs / (2 * outside)
    stam = np.sqrt((len(counts) - 2) * pairs / (4 * (outside - 1) * (outside - k + 1)))
    return float(counts @ np.minimum(1.0, np.minimum(repeat, stam)) / rows)


def finner_limits(mean: Interval, capacity: float, gap: float, delta: float) -> Interval:
    """From a U-statistic in `mean`, whose expectation is within `gap` of the risk.

    No row's tuples weigh over 1/capacity, so by Finner's inequality the statistic obeys the
    Chernoff bound of `capacity` independent tuples.
    """
    budget = math.log(2 / delta) / capacity
    low, high = float(kl_lower(mean.low, budget)), float(kl_upper(mean.high, budget))
    return Interval(max(low - gap, 0.0), min(high + gap, 1.0))
