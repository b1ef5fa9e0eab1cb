"""Budding: over training, small clusters split off from large ones."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from phasescope.core.arrays import Floats, Ints
from phasescope.geometry.clusters import MIN_SAMPLES, directions, search_radii
from phasescope.geometry.dbscan import NOISE, dbscan_labels


def budding_curve(snapshots: Iterable[Floats]) -> Floats:
    """Buds minus mergers up to each snapshot. Row i must be one example throughout.

    A cluster that splits and joins again, as thin bridges make it do, adds nothing.
    """
    return buds_so_far(map(_clusters, snapshots))


def buds_so_far(labelings: Iterable[Ints]) -> Floats:
    """`budding_curve` for snapshots whose clusters are known."""
    changes = [
        count_buds(before, after) - count_buds(after, before)
        for before, after in pairwise(labelings)
    ]
    return np.cumsum([0.0, *changes])


def count_buds(before: Ints, after: Ints) -> int:
    """How many clusters split off between two labelings of the same points.

    A cluster's parent is the earlier cluster that gave most of its points, if one did. A parent
    with k children has budded k − 1 times. Clusters that condense from noise are no buds.
    """
    shared = (before != NOISE) & (after != NOISE)
    stride = after.max() + 2
    cells, counts = np.unique(before[shared] * stride + after[shared], return_counts=True)
    parents, children = np.divmod(cells, stride)
    parents = parents[2 * counts > np.bincount(after[after != NOISE])[children]]
    return len(parents) - len(np.unique(parents))


def _clusters(z: Floats) -> Ints:
    points = directions(z)
    return dbscan_labels(points, [np.median(search_radii(points))], MIN_SAMPLES)[0]
