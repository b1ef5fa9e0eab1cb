"""DBSCAN for many radii in one pass.

Two points are linked at radius ε when both are cores and they lie within ε, that is from the radius
max(core distance, core distance, distance) on. A minimum spanning forest under that weight has the
same components at every ε as the whole graph, so the neighbour search is done once.
"""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree

from phasescope.core.arrays import Floats, Ints, to_matrix, to_numpy
from phasescope.core.errors import InputError
from phasescope.geometry.edges import Edges, candidate_edges, nearest_points

NOISE = -1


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
