"""Long runs are searched in bins. The first bins are single readings, so nothing early is lost."""

from functools import lru_cache

import numpy as np

from phasescope.core.arrays import Floats, Ints

MAX_BINS = 256  # The search costs the cube of this.
GROWTH = 1.05  # From one bin to the next: slowly enough for the noise to count as steady.


@lru_cache(maxsize=8)
def bin_edges(count: int) -> Ints:
    """The number of the first reading of each bin, and then `count`."""
    growing = np.floor(GROWTH ** np.arange(MAX_BINS) * max(1, count / GROWTH**MAX_BINS))
    largest = max(count // MAX_BINS, 1)
    while (edges := np.cumsum(np.minimum(growing, largest)))[-1] < count:
        largest = int(largest * GROWTH) + 1
    edges = edges[: np.searchsorted(edges, count) + 1]
    # Shrinking all bins a little avoids a last one that is smaller, and so noisier.
    return np.unique(np.round(np.append(0, edges) * count / edges[-1]).astype(int))


def pooled_means(values: Floats, edges: Ints) -> Floats:
    """The mean of each bin of T×m values."""
    return np.add.reduceat(values, edges[:-1], dtype=np.float64) / np.diff(edges)[:, None]


def pooled_medians(values: Floats, edges: Ints) -> Floats:
    """The median of each bin of T×m values, which a few wild readings do not move."""
    sizes, bins = np.diff(edges), np.arange(len(edges) - 1)
    table = np.full((len(sizes), sizes.max(), values.shape[1]), np.inf)
    table[np.arange(sizes.max()) < sizes[:, None]] = values
    table.sort(axis=1)
    return (table[bins, (sizes - 1) // 2] + table[bins, sizes // 2]) / 2
