"""The hinge loss, which sees only the largest of the k negatives: O(m log m) an anchor, at any k.

Sort an anchor's negatives. The chance that a random k-subset has its largest at a given rank is
known, so the mean over all subsets is a weighted sum over ranks.
"""

from functools import lru_cache

import numpy as np

from phasescope.core.arrays import Floats, Ints
from phasescope.risk.kernels.means import Detail, Means


def hinge_means(
    positives: Floats, negatives: Floats, k: int, detail: Detail, margin: float
) -> Means:
    """The mean of max(0, largest negative − bar), where a positive's bar is `margin` below it."""
    m = negatives.shape[1]
    weights = _largest_at_rank(m, k)
    bars, rising = positives - margin, np.sort(negatives, axis=1)
    cleared = np.array([row.searchsorted(bar) for row, bar in zip(rising, bars, strict=True)])
    active = _sums_from(weights)[cleared]
    by_positive = np.take_along_axis(_sums_from(weights * rising), cleared, axis=1) - active * bars
    means = by_positive.mean(axis=1)
    if detail is Detail.NONE:
        return Means.alone(means)

    largest_if_drawn = weights * (m / k)
    share = _mean_where_reached(cleared, np.ones_like(bars), m)
    if detail is Detail.SLOPE:
        return Means(means, -active, _unsort(share * largest_if_drawn, negatives))
    by_rank = (share * rising - _mean_where_reached(cleared, bars, m)) * largest_if_drawn
    # A drawn negative is the largest, or one of the k − 1 from the r ranks below a larger one.
    carried = by_rank[:, :0:-1] * ((k - 1) / np.arange(m - 1, 0, -1))
    by_rank[:, -2::-1] += np.cumsum(carried, axis=1)
    return Means(means, by_positive, _unsort(by_rank, negatives))


@lru_cache(maxsize=8)
def _largest_at_rank(m: int, k: int) -> Floats:
    """binom(r, k − 1) / binom(m, k) for ranks r = 0…m − 1, as a product that cannot overflow."""
    ranks = np.arange(m - 1, 0, -1)
    steps_down = np.maximum(ranks - k + 1, 0) / ranks
    return np.cumprod(np.concatenate([[k / m], steps_down]))[::-1].copy()


def _mean_where_reached(cleared: Ints, values: Floats, m: int) -> Floats:
    """b×m: for each rank, the mean over positives of `values`, or of 0 if it misses their bar."""
    rows, p = cleared.shape
    cells = cleared + (m + 1) * np.arange(rows)[:, None]
    sums = np.bincount(cells.ravel(), values.ravel() / p, rows * (m + 1))
    return np.cumsum(sums.reshape(rows, m + 1)[:, :m], axis=1)


def _sums_from(values: Floats) -> Floats:
    """Along the last axis, the sum from each place to the end, and then a zero."""
    sums = np.zeros((*values.shape[:-1], values.shape[-1] + 1))
    np.cumsum(values[..., ::-1], axis=-1, out=sums[..., -2::-1])
    return sums


def _unsort(by_rank: Floats, negatives: Floats) -> Floats:
    result = np.empty_like(by_rank)
    np.put_along_axis(result, np.argsort(negatives, axis=1), by_rank, axis=1)
    return result
