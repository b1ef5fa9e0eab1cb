"""DBSCAN for many radii in one pass.

Two points are linked at radius ε when both are cores and they lie within ε, that is from the radius
max(core distance, core distance, distance) on. A minimum spanning forest under that weight has the
same components at every ε as the whole graph, so the neighbour search is done once.
"""

from collections.abc import Iterable, Iterator
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from scipy.spatial import ConvexHull, KDTree, QhullError

from phasescope.core.arrays import Floats, Ints, to_matrix, to_numpy
from phasescope.core.errors import InputError
from phasescope.geometry.sphere import unit_rows

NOISE = -1

# A k-d tree prunes nothing in more dimensions than this; a matrix product is faster.
MAX_TREE_WIDTH = 15
PAIRS_IN_A_BATCH = 1 << 21
# The hull costs about as much as listing this many neighbours of every point.
HULL_COST = 40
# Unit vectors rounded to single precision are this close to the sphere.
SPHERE_TOLERANCE = 1e-6
# Qhull merges points about 1e-7 apart, which must be negligible beside the radius.
MIN_HULL_RADIUS = 1e-4
_CROWDING_SAMPLE = 256
# Inside the unit sphere, it keeps the hull of points on one circle from being flat.
_INNER_TETRAHEDRON = 0.01 * np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])


class Edges(NamedTuple):
    """Pairs of rows, each listed once with first < second, and their distances."""

    first: Ints
    second: Ints
    lengths: Floats


def dbscan_labels(points: Any, eps_values: Any, min_samples: int = 5) -> Ints:
    """Cluster N×d points by Euclidean distance at each radius: len(eps_values)×N, noise as −1.

    The labels are those of scikit-learn's DBSCAN, numbering and border ties included, unless a
    distance is within rounding of a radius. `min_samples` counts the point itself.
    """
    points = to_matrix(points, "the points").astype(np.float64)
    radii, requested = np.unique(_checked_radii(eps_values), return_inverse=True)
    if not isinstance(min_samples, Integral) or min_samples < 1:
        raise InputError(f"min_samples must be a whole number from 1, not {min_samples!r}")

    sites, site_of, copies = _distinct(points)
    gaps, neighbours = nearest_points(sites, min(min_samples, len(sites)))
    enough = copies[neighbours].cumsum(axis=1) >= min_samples
    # A level is the index of the first radius that reaches a distance.
    neighbour_levels = np.searchsorted(radii, gaps)
    core_levels = np.where(enough, neighbour_levels, len(radii)).min(axis=1)
    forest = _spanning_forest(candidate_edges(sites, radii, neighbours), radii, core_levels)

    labels = np.empty((len(radii), len(sites)), dtype=np.int64)
    for level in range(len(radii)):
        cores = _label_cores(forest, level, np.flatnonzero(core_levels <= level))
        # A point that is no core has fewer than min_samples in reach, so all are in its list.
        rest = np.flatnonzero(core_levels > level)
        offers = np.where(neighbour_levels[rest] <= level, cores[neighbours[rest]], len(sites))
        labels[level] = cores
        labels[level, rest] = offers.min(axis=1)
    labels[labels == len(sites)] = NOISE
    return labels[requested][:, site_of]


def _checked_radii(eps_values: Any) -> Floats:
    radii = np.atleast_1d(to_numpy(eps_values, "the radii"))
    is_list = radii.ndim == 1 and radii.size > 0 and radii.dtype.kind in "fiu"
    if not (is_list and (np.isfinite(radii) & (radii > 0)).all()):
        raise InputError(f"eps_values must be a list of positive radii, not {radii.tolist()}")
    return radii.astype(np.float64)


def _distinct(points: Floats) -> tuple[Floats, Ints, Ints]:
    """Distinct points in order of appearance, each row's place among them, and their counts.

    Merging copies keeps a collapsed representation from costing N² distances.
    """
    rows = np.ascontiguousarray(points + 0.0)  # Adding zero turns −0 into 0.
    keys = rows.view(f"V{rows.strides[0]}").ravel()
    _, first, inverse, copies = np.unique(keys, True, return_inverse=True, return_counts=True)
    order = first.argsort()
    return points[first[order]], order.argsort()[inverse], copies[order]


def _spanning_forest(batches: Iterable[Edges], radii: Floats, core_levels: Ints) -> coo_array:
    """Weights are levels plus 1, since a sparse graph has no edges of weight 0."""
    shape = (len(core_levels), len(core_levels))
    forest = coo_array(shape)
    for first, second, lengths in batches:
        both_cores = np.maximum(core_levels[first], core_levels[second])
        levels = np.maximum(both_cores, np.searchsorted(radii, lengths))
        used = levels < len(radii)
        ends = np.array([first[used], second[used]], np.int32)  # Older SciPy takes no wider ones.
        edges = coo_array((levels[used] + 1.0, tuple(ends)), shape)
        forest = minimum_spanning_tree(edges.maximum(forest), overwrite=True).tocoo()
    return forest


def _label_cores(forest: coo_array, level: int, cores: Ints) -> Ints:
    """Number clusters by their first core. Other points get a number above every cluster's."""
    used = forest.data <= level + 1
    graph = coo_array((forest.data[used], (forest.row[used], forest.col[used])), forest.shape)
    components = connected_components(graph, directed=False)[1]
    _, first, inverse = np.unique(components[cores], return_index=True, return_inverse=True)
    labels = np.full(len(components), len(components))
    labels[cores] = first.argsort().argsort()[inverse]
    return labels


def nearest_points(points: Floats, count: int) -> tuple[Floats, Ints]:
    """The distances and rows, both N×count, of each point's nearest points, itself included."""
    if points.shape[1] <= MAX_TREE_WIDTH:
        return KDTree(points).query(points, k=range(1, count + 1))
    gaps, rows = [], []
    for _, squares in _squared_distance_tiles(points):
        nearest = squares.argpartition(count - 1, axis=1)[:, :count]
        near = np.take_along_axis(squares, nearest, axis=1)
        rows.append(np.take_along_axis(nearest, near.argsort(axis=1), axis=1))
        gaps.append(np.sqrt(np.sort(near, axis=1)))
    return np.concatenate(gaps), np.concatenate(rows)


def candidate_edges(points: Floats, radii: Floats, neighbours: Ints) -> Iterator[Edges]:
    """Enough pairs of distinct points to connect DBSCAN's clusters at each ascending radius."""
    if points.shape[1] > MAX_TREE_WIDTH:
        return _pairs_by_products(points, radii[-1])
    tree = KDTree(points)
    sample = points[:: max(1, len(points) // _CROWDING_SAMPLE)]
    crowding = tree.query_ball_point(sample, radii[-1], return_length=True).mean()
    worth_a_hull = crowding > HULL_COST + neighbours.shape[1] ** 2
    if worth_a_hull and radii[0] >= MIN_HULL_RADIUS and _on_the_sphere(points):
        try:
            return iter([_pairs_by_hull(points, neighbours)])
        except QhullError:
            pass  # Too degenerate for Qhull; listing every pair is slower and as exact.
    return _pairs_by_tree(tree, radii[-1], rows_in_a_batch=1 + int(PAIRS_IN_A_BATCH / crowding))


def _on_the_sphere(points: Floats) -> bool:
    lengths = np.linalg.norm(points, axis=1)
    return points.shape[1] == 3 and bool(np.abs(lengths - 1).max() < SPHERE_TOLERANCE)


def _pairs_by_hull(points: Floats, neighbours: Ints) -> Edges:
    """O(N) pairs that suffice on the sphere, however tight the clusters are.

    Take two cores within ε, and the cap that has them as its diameter. If it is empty they share
    an edge of the convex hull. If it holds a core, that is nearer to both, and induction applies.
    If it holds another point, both are among that point's min_samples − 1 nearest.
    """
    unit = unit_rows(points)
    faces = ConvexHull(np.vstack([unit, _INNER_TETRAHEDRON])).simplices.astype(np.int64)
    sides = faces[:, [[0, 1], [1, 2], [2, 0]]].reshape(-1, 2)
    sides = sides[(sides < len(points)).all(axis=1)]

    kept = np.bincount(faces.ravel(), minlength=len(points))[: len(points)] > 0
    merged = np.flatnonzero(~kept)
    stand_ins = np.flatnonzero(kept)[KDTree(points[kept]).query(points[merged])[1]]
    among_neighbours = neighbours[:, np.transpose(np.triu_indices(neighbours.shape[1] - 1, k=1))]

    pairs = np.vstack([sides, np.transpose([merged, stand_ins]), among_neighbours.reshape(-1, 2)])
    keys = np.sort(np.minimum(*pairs.T) * len(points) + np.maximum(*pairs.T))
    first, second = np.divmod(keys[np.diff(keys, prepend=-1) > 0], len(points))
    return Edges(first, second, np.linalg.norm(points[first] - points[second], axis=1))


def _pairs_by_tree(tree: KDTree, radius: float, rows_in_a_batch: int) -> Iterator[Edges]:
    for start in range(0, tree.n, rows_in_a_batch):
        part = KDTree(tree.data[start : start + rows_in_a_batch])
        pairs = part.sparse_distance_matrix(tree, radius, output_type="ndarray")
        pairs = pairs[pairs["i"] + start < pairs["j"]]
        yield Edges(pairs["i"] + start, pairs["j"], pairs["v"])


def _pairs_by_products(points: Floats, radius: float) -> Iterator[Edges]:
    for start, squares in _squared_distance_tiles(points):
        first, second = np.nonzero(np.triu(squares <= radius**2, k=start + 1))
        yield Edges(first + start, second, np.sqrt(squares[first, second]))


def _squared_distance_tiles(points: Floats) -> Iterator[tuple[int, Floats]]:
    # Moving one point to the origin keeps far-off data accurate, and whole numbers whole.
    points = points - points[0]
    squares = np.einsum("ij,ij->i", points, points)
    height = 1 + PAIRS_IN_A_BATCH // len(points)
    for start in range(0, len(points), height):
        rows = slice(start, start + height)
        tile = points[rows] @ points.T  # For a single tile, NumPy computes only one triangle.
        tile *= -2
        tile += squares
        tile += squares[rows, None]
        np.fill_diagonal(tile[:, rows], 0)
        yield start, np.maximum(tile, 0, out=tile)
