"""Metrics that hold the cloud against what is known of its rows: latents, views and labels."""

from collections.abc import Sequence
from math import isqrt

import numpy as np

from phasescope import geometry
from phasescope.analysis.curves import Quantity, Role, latent_title
from phasescope.analysis.metrics.cloud import affordable_neighbours
from phasescope.analysis.metrics.metric import Metric, Reading, affordable_fits
from phasescope.analysis.sample import (
    MOST_ROWS,
    NEIGHBOURS,
    ROWS_PER_COMPONENT,
    Need,
    Sample,
    Snapshot,
)
from phasescope.core.arrays import Bools, Ints
from phasescope.geometry.regression import products, r2_of_each

_MOST_SQUARED_COMPONENTS = 10


def _measure_latents(snapshot: Snapshot) -> Reading:
    features, targets = snapshot.features, snapshot.sample.targets
    squared = min(_MOST_SQUARED_COMPONENTS, max(1, isqrt(len(features) // ROWS_PER_COMPONENT)))
    fits = {"r2": features, "r2_quadratic": np.hstack([features, products(features[:, :squared])])}
    return {
        f"{fit}/{name}": score
        for fit, columns in fits.items()
        for name, score in zip(targets, r2_of_each(columns, [*targets.values()]), strict=True)
    }


def _latent_curves(sample: Sample) -> dict[str, Quantity]:
    straight, curved = {}, {}
    for name in sample.targets:
        latent = latent_title(name, sample.probe)
        straight[f"r2/{name}"] = Quantity(
            f"R² of {latent}",
            "How well each true quantity can be read off a straight axis. 1 is perfectly.",
            "What the model has learnt (R²)",
            latent,
            better=1,
            role=Role.SCORE,
            watched=True,
        )
        curved[f"r2_quadratic/{name}"] = Quantity(
            f"Degree-2 R² of {latent}",
            "How well each true quantity can be read with a curved fit.",
            "Degree-2 R²",
            latent,
            better=1,
        )
    return straight | curved


# R² can jump within a few snapshots, so it is measured at every one.
LATENTS = Metric(
    name="latents", measure=_measure_latents, curves=_latent_curves, needs=(Need.LATENTS,)
)


_VIEW_CURVES = {
    "alignment": Quantity(
        "Alignment", "How far apart views of one thing land. Lower is closer.", better=-1
    ),
    "lidar": Quantity("LiDAR", "How many directions tell different things apart.", better=1),
}


def _measure_views(snapshot: Snapshot) -> Reading:
    groups = snapshot.sample.groups
    assert groups is not None
    return {
        "alignment": geometry.alignment(snapshot.points, groups),
        "lidar": geometry.lidar(snapshot.features, groups),
    }


VIEWS = Metric(
    name="views",
    measure=_measure_views,
    curves=lambda sample: _VIEW_CURVES,
    needs=(Need.GROUPS,),
    most_readings=affordable_fits,
)


_ACCURACY = ("How well a row's class can be told from the other rows.", "Accuracy")
_ACCURACIES = {
    "knn_accuracy": Quantity(
        "kNN accuracy", *_ACCURACY, "kNN", better=1, role=Role.SCORE, watched=True
    ),
    "linear_probe_accuracy": Quantity(
        "Linear-probe accuracy", *_ACCURACY, "linear probe", better=1, role=Role.SCORE
    ),
}


def _measure_accuracy(snapshot: Snapshot) -> Reading:
    sample = snapshot.sample
    codes = sample.codes
    assert codes is not None
    owners = np.arange(len(codes)) if sample.groups is None else sample.groups
    voters = snapshot.neighbours.rows[:, : _classmates(codes, owners)]
    fold = _first_fold(codes, owners)
    return {
        "knn_accuracy": geometry.knn_accuracy(codes[voters], codes[sample.queries]),
        "linear_probe_accuracy": geometry.linear_probe_accuracy(snapshot.features, codes, fold),
    }


def _classmates(codes: Ints, owners: Ints) -> int:
    """How many neighbours of its own class a typical row can have. More would outvote them."""
    others = np.bincount(codes)[codes] - np.bincount(owners)[owners]
    return max(1, int(np.median(others)))


def _first_fold(codes: Ints, owners: Ints) -> Bools:
    """Each class is dealt to two folds in turn, and the views of one thing stay together."""
    _, first, place = np.unique(owners, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(codes[first], kind="stable"))[place] % 2 == 0


ACCURACY = Metric(
    name="accuracy",
    measure=_measure_accuracy,
    curves=lambda sample: _ACCURACIES,
    needs=(Need.LABELS, Need.NEIGHBOURS),
    most_readings=affordable_neighbours,
)


# Clustering takes N log N on the sphere, but N² in any other width.
_SPHERE = 3
_MOST_WIDE_ROWS = 500
_MOST_WIDE_READINGS = 12
_MOST_READINGS_ON_THE_SPHERE = 80

_AGREEMENT = (
    "ARI and AMI are 1 where clusters are classes. They skip outliers, so read the coverage too.",
    "Clusters against classes",
)
_CLUSTER_CURVES = {
    # Clusters can bud while the overall shape holds, so their scores get a search of their own.
    "ari": Quantity("ARI", *_AGREEMENT, "ARI", better=1, role=Role.DETAIL, watched=True),
    "ami": Quantity("AMI", *_AGREEMENT, "AMI", better=1, role=Role.DETAIL, watched=True),
    "ari_singletons": Quantity(
        "ARI with outliers", *_AGREEMENT, "ARI with outliers", better=1, role=Role.DETAIL
    ),
    "coverage": Quantity("Coverage by clusters", *_AGREEMENT, "coverage", role=Role.DETAIL),
    "epsilon": Quantity("Best DBSCAN radius", "The ε that gives the best ARI.", role=Role.CONTEXT),
    "clusters": Quantity(
        "Number of clusters", "At the middle radius, chosen without labels.", role=Role.DETAIL
    ),
    "clusters_per_class": Quantity(
        "Clusters per class", "Those that hold 5% of a class or more.", role=Role.DETAIL
    ),
}
_ON_THE_SPHERE = {
    # Only here do all rows count and the radii stay fixed, so ARI is steady enough to speak of.
    "ari": _CLUSTER_CURVES["ari"]._replace(role=Role.PLAIN),
    "buds": Quantity("Buds", "Clusters that have split off so far, less those that merged."),
    "polyhedron_error": Quantity(
        "Distance from a polyhedron", "Degrees between the class means and a regular figure."
    ),
}


def _cluster_rows(sample: Sample) -> Ints:
    limit = MOST_ROWS if sample.shape[1] == _SPHERE else _MOST_WIDE_ROWS
    return sample.subset(limit, least=NEIGHBOURS)


def _measure_clusters(snapshot: Snapshot) -> Reading:
    rows, codes = _cluster_rows(snapshot.sample), snapshot.sample.codes
    assert codes is not None
    search = geometry.ClusterSearch(snapshot.points[rows], codes[rows])
    return search.metrics() | {"members": search.clusters}


def _buds(readings: Sequence[Reading]) -> dict[str, list[float]]:
    from phasescope.geometry.clusters import buds_so_far  # It loads SciPy.

    return {"buds": buds_so_far(reading["members"] for reading in readings).tolist()}


def _most_clusterings(sample: Sample) -> int:
    return _MOST_READINGS_ON_THE_SPHERE if sample.shape[1] == _SPHERE else _MOST_WIDE_READINGS


CLUSTERS = Metric(
    name="clusters",
    measure=_measure_clusters,
    curves=lambda sample: _CLUSTER_CURVES | (_ON_THE_SPHERE if sample.shape[1] == _SPHERE else {}),
    needs=(Need.LABELS,),
    most_readings=_most_clusterings,
    over_time=_buds,
    instant=False,
)
