"""The logistic loss with no exponential for each pair. Stable for k ≤ m/2.

Newton's identities give G_k from the means of x, x², x³… over the negatives. Within a narrow bin
of similarities each power of x is nearly a polynomial, so those means are a matrix product of
per-bin moments with a table. Bins are one quadrature step wide, which makes the table banded and
the same all along the axis. The transposed product gives each point's own mean and its slope.

A similarity s of row i lies in bin ⌊(s − origins[i]) / width⌋, at a
place from −1 to 1 within it.
"""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from numpy.polynomial import chebyshev, polynomial

from phasescope.core.arrays import Floats
from phasescope.core.compiled import compiled
from phasescope.risk.kernels.means import Detail, Means
from phasescope.risk.kernels.quadrature import NODES_UNTIL_ZERO, STEP, nodes_until_one, rates

POWERS = 8  # Degree 7 follows exp(−exp(s)) across a bin to about 1e-10.
TILE = 32  # Nodes to one matrix product.
NEGLIGIBLE = 1e-16  # Newton's terms below this weight are lost in rounding.
VALUES_AT_ONCE = 2**21  # Anchors × nodes × what is kept for each.


def binned_means(positives: Floats, negatives: Floats, k: int, detail: Detail) -> Means:
    """The mean logistic loss of each anchor, for b×p and b×m similarities."""
    origins = np.minimum(positives.min(axis=1), negatives.min(axis=1))
    tops = np.maximum(positives.max(axis=1), negatives.max(axis=1))
    bins = int((tops - origins).max() / STEP) + 2  # One to spare: the loops round differently.
    grid = _Grid(bins, k)
    at_once = max(1, VALUES_AT_ONCE // (grid.nodes * (k + POWERS)))
    blocks = [slice(start, start + at_once) for start in range(0, len(origins), at_once)]
    return Means.stacked(
        [_means(positives[rows], negatives[rows], origins[rows], grid, detail) for rows in blocks]
    )


def _means(
    positives: Floats, negatives: Floats, origins: Floats, grid: "_Grid", detail: Detail
) -> Means:
    k, m = grid.k, negatives.shape[1]
    newton = _newton_weights(m, k)
    terms = len(newton[k])
    weights = STEP * grid.mean_powers(positives, origins, 1)[0]
    powers = grid.mean_powers(negatives, origins, terms)
    products = np.ones((k + 1, *weights.shape))
    for j in range(1, k + 1):
        used = len(newton[j])
        earlier = products[j - used : j][::-1]
        np.einsum("i,ibq,ibq->bq", newton[j], powers[:used], earlier, out=products[j])
    lost = 1 - products[k]
    means = (weights * lost).sum(axis=1)
    if detail is Detail.NONE:
        return Means.alone(means)

    def each(values: Floats, factors: Floats) -> Floats:
        series = grid.polynomials(factors)
        if detail is Detail.SLOPE:
            series[..., :-1] = polynomial.polyder(series, scl=2 / STEP, axis=-1)
            series[..., -1] = 0
        result = np.empty_like(values)
        _evaluate(values, origins, STEP, series, result)
        if detail is Detail.GIVEN:  # The series lack a constant, which the anchor's mean fixes.
            result += (means - result.mean(axis=1))[:, None]
        return result

    # The k-subsets that hold a negative have the mean product Σ_i newton[k]_i · G_{k−i} · xⁱ.
    held = newton[k][:, None, None] * products[k - terms : k][::-1]
    if detail is Detail.SLOPE:  # That mean is linear in the negative's own x, which G hides.
        held /= np.arange(1, terms + 1)[:, None, None]
    return Means(means, each(positives, -STEP * lost[None]), each(negatives, weights * held))


@lru_cache(maxsize=8)
def _newton_weights(m: int, k: int) -> list[Floats]:
    """For j = 0…k, the c_i in G_j = Σ_i c_i · mean(xⁱ) · G_{j−i}, without the negligible ones."""
    rows: list[Floats] = [np.empty(0)]
    for j in range(1, k + 1):
        i = np.arange(1, j)
        weights = np.cumprod(np.concatenate([[m / (m - j + 1)], (i - j) / (m - j + i + 1)]))
        rows.append(weights[np.abs(weights) > NEGLIGIBLE])
    return rows


class _Grid:
    """Bins of similarity, counted from a row's origin, and the nodes that can see them."""

    def __init__(self, bins: int, k: int) -> None:
        self.bins, self.k = bins, k
        self.below = nodes_until_one(k)
        self.nodes = -(-(NODES_UNTIL_ZERO + bins + self.below) // TILE) * TILE

    def mean_powers(self, values: Floats, origins: Floats, terms: int) -> Floats:
        """terms × b × nodes: the mean of xⁱ along each row, for i = 1…terms."""
        rows = len(values)
        moments = np.zeros((rows, self.bins + 1, POWERS))
        _add_moments(values, origins, STEP, moments)
        count_from = np.cumsum(moments[:, ::-1, 0], axis=1)[:, ::-1]
        missing = np.empty((terms, rows, self.nodes))
        for nodes, bins, table in self._tiles(terms):
            near = (moments[:, bins].reshape(rows, -1) @ table).reshape(rows, terms, TILE)
            missing[..., nodes] = near.swapaxes(0, 1) + count_from[:, bins.stop, None]
        return 1 - missing / values.shape[1]

    def polynomials(self, factors: Floats) -> Floats:
        """b × bins × POWERS: each bin's series for Σ factors·(1 − xⁱ), over terms and nodes."""
        terms, rows, _ = factors.shape
        series = np.zeros((rows, self.bins + 1, POWERS))
        added_from = np.zeros((rows, self.bins + 1))
        for nodes, bins, table in self._tiles(terms):
            tile = factors[..., nodes].swapaxes(0, 1).reshape(rows, -1)
            series[:, bins] += (tile @ table.T).reshape(rows, -1, POWERS)
            added_from[:, bins.stop] += tile.sum(axis=1)
        series[..., 0] += np.cumsum(added_from, axis=1)
        return series

    def _tiles(self, terms: int) -> Iterator[tuple[slice, slice, Floats]]:
        """Each tile's nodes, the bins near them, and their table. Above those bins x is 0."""
        band = _band(terms, self.below)
        for node in range(0, self.nodes, TILE):
            first = node - NODES_UNTIL_ZERO - self.below
            low, high = max(first, 0), min(first + len(band) // POWERS, self.bins)
            table = band[(low - first) * POWERS : (high - first) * POWERS]
            yield slice(node, node + TILE), slice(low, high), table


@lru_cache(maxsize=4)
def _band(terms: int, below: int) -> Floats:
    """(bins·POWERS) × (terms·TILE): the series of 1 − xⁱ in each bin, at each node of a tile."""
    places = chebyshev.chebpts1(POWERS)
    offsets = np.arange(-below, TILE + NODES_UNTIL_ZERO)[:, None] - np.arange(TILE)
    exponents = STEP * (offsets[:, None, None, :] + places[:, None, None] / 2)
    missing = -np.expm1(-np.arange(1, terms + 1)[:, None] * rates(exponents))
    missing = missing.reshape(len(offsets), POWERS, terms * TILE)
    series = np.linalg.solve(polynomial.polyvander(places, POWERS - 1), missing)
    return series.reshape(-1, terms * TILE)


@compiled(nogil=True)
def _add_moments(values: Floats, origins: Floats, width: float, moments: Floats) -> None:
    """Add the powers of each value's place to `moments` (rows × bins × POWERS)."""
    for row in range(values.shape[0]):
        for column in range(values.shape[1]):
            position = (values[row, column] - origins[row]) * (1 / width)
            index = np.uint32(position)
            place, power = 2 * (position - index) - 1, 1.0
            for degree in range(POWERS):
                moments[row, index, degree] += power
                power *= place


@compiled(nogil=True)
def _evaluate(values: Floats, origins: Floats, width: float, series: Floats, out: Floats) -> None:
    """Write each value's polynomial, from `series` (rows × bins × POWERS), into `out`."""
    for row in range(values.shape[0]):
        for column in range(values.shape[1]):
            position = (values[row, column] - origins[row]) * (1 / width)
            index = np.uint32(position)
            place, total = 2 * (position - index) - 1, 0.0
            for degree in range(POWERS - 1, -1, -1):
                total = total * place + series[row, index, degree]
            out[row, column] = total
