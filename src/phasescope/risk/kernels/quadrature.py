"""The logistic loss as an integral that factorises over the points of a tuple.

With x(s, u) = exp(−exp(s + u)), Frullani's formula gives

    log(1 + Σ_n exp(s_n − s_p)) = ∫ x(s_p, u) · (1 − Π_n x(s_n, u)) du.

The mean over tuples is then ∫ P·(1 − G_k) du, where P is the mean of x over the positives and G_j
is the mean product of x over j-subsets of the negatives. The integrand is analytic in a strip, so
the trapezoid rule with step h errs by about 4√h·exp(−π²/h), at any temperature.
"""

import math

import numpy as np

from phasescope.core.arrays import Floats
from phasescope.risk.kernels.means import Detail, Means

STEP = 0.4  # The rule then errs by about 1e-10.
TAIL = 1e-10  # What may be cut from each end of the integral.
NODES_UNTIL_ZERO = 9  # x < TAIL once s + u is this many steps above 0.
LARGEST_EXPONENT = 7.0  # x is 0 in float64 from here on.
VALUES_AT_ONCE = 2**17  # Points × anchors × nodes: keeps the working arrays in the cache.


def nodes_until_one(k: int) -> int:
    """A product of k values of x is within TAIL of 1 once s + u is this many steps below 0."""
    return math.ceil(math.log(k / TAIL) / STEP) + 1


def rates(exponents: Floats) -> Floats:
    """−log x for given values of s + u."""
    return np.exp(np.minimum(exponents, LARGEST_EXPONENT))


def recurrence_means(positives: Floats, negatives: Floats, k: int, detail: Detail) -> Means:
    """Each anchor's mean loss, for b×p and b×m similarities. Stable at any k, in O(m·k) a node."""
    origins = positives.min(axis=1, keepdims=True)
    positives, negatives = (positives - origins).T, (negatives - origins).T
    last = max(0, int(negatives.max() / STEP) + nodes_until_one(k))
    nodes = -STEP * np.arange(-NODES_UNTIL_ZERO, last + 1)
    at_once = max(1, VALUES_AT_ONCE // (positives.size + negatives.size))

    means = np.zeros(len(origins))
    by_positive, by_negative = np.zeros(positives.shape), np.zeros(negatives.shape)
    for chunk in np.split(nodes, range(at_once, len(nodes), at_once)):
        positive_rates = rates(positives[..., None] + chunk)  # p × b × nodes
        negative_rates = rates(negatives[..., None] + chunk)  # m × b × nodes
        x_positive, x_negative = np.exp(-positive_rates), np.exp(-negative_rates)
        sizes = (k, k) if detail is Detail.NONE else (1, len(negatives))
        products = _subset_products(x_negative, *sizes)
        weights, lost = STEP * x_positive.mean(axis=0), 1 - products[k]
        means += (weights * lost).sum(axis=-1)
        if detail is Detail.GIVEN:
            by_positive += STEP * (x_positive * lost).sum(axis=-1)
            by_negative += (weights * (1 - _given_each(x_negative, products, k))).sum(axis=-1)
        elif detail is Detail.SLOPE:
            by_positive -= STEP * (positive_rates * x_positive * lost).sum(axis=-1)
            by_negative += (weights * negative_rates * _given_each(x_negative, products, k)).sum(-1)
    if detail is Detail.NONE:
        return Means.alone(means)
    return Means(means, by_positive.T, by_negative.T)


def _subset_products(x: Floats, smallest: int, largest: int) -> Floats:
    """G_j, the mean product over j-subsets of the first axis, right for j in the given range.

    A j-subset of the first n values holds the nth with probability j/n, so each step is a convex
    combination and nothing cancels.
    """
    m = len(x)
    products = np.ones((largest + 1, *x.shape[1:]))
    for n in range(1, m + 1):
        low, high = max(1, smallest - (m - n)), min(n, largest)
        held = np.arange(low, high + 1)[:, None, None] / n
        current = products[low : high + 1]
        current += held * (x[n - 1] * products[low - 1 : high] - current)
    return products


def _given_each(x: Floats, products: Floats, k: int) -> Floats:
    """For each value, the mean product over the k-subsets that hold it.

    If g_j leaves that value out, m·G_j = (m − j)·g_j + j·x·g_{j−1}. Solving upwards from g_0
    shrinks errors where x < (m − k)/k, and solving downwards from G_m shrinks them elsewhere.
    """
    m = len(x)
    turn = (m - k) / k
    small, large = np.minimum(x, turn), np.maximum(x, turn)
    upwards, downwards = small, products[m]
    for j in range(1, k):
        upwards = small * (m * products[j] - j * upwards) / (m - j)
    for j in range(m - 1, k - 1, -1):
        downwards = (m * products[j] - (m - j) * downwards / large) / j
    return np.where(x < turn, upwards, downwards)
