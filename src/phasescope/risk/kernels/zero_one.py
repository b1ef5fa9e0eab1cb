"""The zero-one loss, by counting: O(m log p) an anchor, at any k.

A positive that beats r of the m negatives wins binom(r, k) of the binom(m, k) subsets.
"""

from functools import lru_cache

import numpy as np

from phasescope.core.arrays import Floats
from phasescope.risk.kernels.loops import locate
from phasescope.risk.kernels.means import Detail, Means


def zero_one_means(positives: Floats, negatives: Floats, k: int, detail: Detail) -> Means:
    """The share of tuples in which some negative is at least as similar as the positive."""
    (rows, p), m = positives.shape, negatives.shape[1]
    order = np.argsort(positives, axis=1)
    bars = np.full((rows, 2 ** p.bit_length()), np.inf)
    bars[:, :p] = np.take_along_axis(positives, order, axis=1)
    defeated = np.zeros((rows, m), dtype=np.uint32)  # How many positives each negative defeats.
    tally = np.zeros((rows, p + 1), dtype=np.int64)
    locate(bars, negatives, defeated, tally)
    beaten = np.cumsum(tally[:, :p], axis=1)
    wins = _share_within(m, k)[beaten]
    means = 1 - wins.mean(axis=1)
    if detail is Detail.NONE:
        return Means.alone(means)
    if detail is Detail.SLOPE:
        return Means(means, np.zeros_like(positives), np.zeros_like(negatives))

    by_positive = np.empty_like(positives)
    np.put_along_axis(by_positive, order, 1 - wins, axis=1)
    # Given a negative, only the positives above it can win, with k − 1 more from below them.
    wins_given = wins * (m / p) / np.maximum(beaten, 1)
    by_defeated = np.ones((rows, p + 1))
    by_defeated[:, :p] -= np.cumsum(wins_given[:, ::-1], axis=1)[:, ::-1]
    by_negative = np.empty_like(negatives)
    for table, places, out in zip(by_defeated, defeated, by_negative, strict=True):
        table.take(places, out=out, mode="clip")  # Any other mode copies `out`.
    return Means(means, by_positive, by_negative)


@lru_cache(maxsize=8)
def _share_within(m: int, k: int) -> Floats:
    """binom(r, k) / binom(m, k) for r = 0…m, as a product that cannot overflow."""
    sizes = np.arange(m, 0, -1)
    return np.cumprod(np.concatenate([[1.0], np.maximum(sizes - k, 0) / sizes]))[::-1].copy()
