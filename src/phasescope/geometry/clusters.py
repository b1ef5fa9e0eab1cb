"""Clusters of embeddings on the unit sphere: how well they match the classes, and how they bud."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from phasescope.core.arrays import Floats, Ints, to_matrix
from phasescope.core.probe import Labels, Probe
from phasescope.geometry.contingency import Contingency
from phasescope.geometry.dbscan import NOISE, dbscan_labels, nearest_points
from phasescope.geometry.polyhedra import Polyhedron, nearest_polyhedron
from phasescope.geometry.sphere import unit_rows
from phasescope.geometry.views import group_means

MIN_SAMPLES = 5
# The paper searches these radii on 10% of ImageNet, in three dimensions.
PAPER_RADII = np.linspace(0.005, 0.015, 21)
PAPER_POINTS = 128_000
# A cluster counts for a class when it holds this share of it; less is strays.
MIN_SHARE_OF_CLASS = 0.05
# Keeps radii positive when most points coincide.
_SMALLEST_RADIUS = 1e-6


@dataclass(frozen=True)
class ClusterScore:
    """Agreement at the best radius. Outliers are left out, so read it beside the coverage.

    Attributes:
        value: ARI or AMI over the clustered points.
        radius: The ε that gave it.
        coverage: The share of points in a cluster.
        clusters: How many clusters there are.
        with_singletons: The same score over all points, each outlier being its own cluster.
    """

    value: float
    radius: float
    coverage: float
    clusters: int
    with_singletons: float


class ClusterSearch:
    """DBSCAN on the directions of N×d embeddings at 21 radii, scored against N labels.

    `ari` and `ami` are each the best over the radii (ties go to the smallest), which uses the
    labels and so flatters a little. They are None when no radius gives two clusters.
    """

    def __init__(self, z: Any, labels: Any) -> None:
        self.points = directions(z)
        probe = Probe(labels=(classes := Labels.of(labels)))
        probe.check_rows(len(self.points))
        self.classes = classes.codes
        self.radii = search_radii(self.points)
        self.labelings = dbscan_labels(self.points, self.radii, MIN_SAMPLES)
        self._tables = {
            level: Contingency.of(self.classes[found != NOISE], found[found != NOISE])
            for level, found in enumerate(self.labelings)
            if found.max() >= 1
        }
        self.ari = self._best(Contingency.adjusted_rand_index)
        self.ami = self._best(Contingency.adjusted_mutual_information)

    @property
    def clusters(self) -> Ints:
        """Each point's cluster at the middle radius, which does not depend on the labels."""
        return self.labelings[len(self.radii) // 2]

    def metrics(self) -> dict[str, float]:
        """The values that `cluster_metrics` describes."""
        ari, ami = self.ari, self.ami
        metrics = {
            "ari": ari.value if ari else np.nan,
            "ami": ami.value if ami else np.nan,
            "ari_singletons": ari.with_singletons if ari else np.nan,
            "coverage": ari.coverage if ari else np.nan,
            "epsilon": ari.radius if ari else np.nan,
            "clusters": float(self.clusters.max() + 1),
            "clusters_per_class": clusters_per_class(self.clusters, self.classes),
        }
        if polyhedron := class_polyhedron(self.points, self.classes):
            metrics["polyhedron_error"] = polyhedron.error
        return metrics

    def _best(self, score: Callable[[Contingency], float]) -> ClusterScore | None:
        values = {level: score(table) for level, table in self._tables.items()}
        if not values:
            return None
        level = max(values, key=values.__getitem__)
        found = self.labelings[level]
        outliers = found == NOISE
        singletons = np.where(outliers, found.max() + outliers.cumsum(), found)
        return ClusterScore(
            value=values[level],
            radius=float(self.radii[level]),
            coverage=float(1 - outliers.mean()),
            clusters=int(found.max() + 1),
            with_singletons=score(Contingency.of(self.classes, singletons)),
        )


def cluster_metrics(z: Floats, codes: Ints) -> dict[str, float]:
    """Every cluster metric of one N×d snapshot. One that is undefined there is NaN.

    `coverage`, `epsilon` and `ari_singletons` belong to the radius with the best ARI.
    `polyhedron_error`, in degrees, is there in three dimensions for 3 to 10 or 12 classes.
    """
    return ClusterSearch(z, codes).metrics()


def directions(z: Any) -> Floats:
    """Rows scaled to length 1 in double precision. A zero row stays zero."""
    return unit_rows(to_matrix(z).astype(np.float64))


def search_radii(points: Floats) -> Floats:
    """21 radii for N×d unit vectors.

    In three dimensions they are the paper's, times √(128,000/N) so that a disc holds as many
    points. Elsewhere area is no guide, so they span the 10th to 90th centile of core distances.
    """
    if points.shape[1] == 3:
        return PAPER_RADII * np.sqrt(PAPER_POINTS / len(points))
    core_distances = nearest_points(points, min(MIN_SAMPLES, len(points)))[0][:, -1]
    low, high = np.quantile(core_distances, [0.1, 0.9]) + _SMALLEST_RADIUS
    return np.linspace(low, high, len(PAPER_RADII))


def clusters_per_class(clusters: Ints, classes: Ints) -> float:
    """The mean over classes of the number of clusters that hold at least 5% of the class."""
    found, sizes = clusters != NOISE, np.bincount(classes)
    cells, counts = np.unique(clusters[found] * len(sizes) + classes[found], return_counts=True)
    counted = counts >= MIN_SHARE_OF_CLASS * sizes[cells % len(sizes)]
    return float(counted.sum() / np.count_nonzero(sizes))


def class_directions(z: Floats, classes: Ints) -> Floats:
    """The mean direction of each class that has members, as K×d unit vectors."""
    return unit_rows(group_means(directions(z), classes)[0])


def class_polyhedron(z: Floats, classes: Ints) -> Polyhedron | None:
    """The figure nearest to the class means of N×3 embeddings, if any has that many corners."""
    return nearest_polyhedron(class_directions(z, classes)) if z.shape[1] == 3 else None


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
