"""Measurements of clouds of points: pure NumPy functions of N×d arrays, with no I/O."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from phasescope.geometry.linear_probe import linear_probe_accuracy
from phasescope.geometry.neighbours import (
    intrinsic_dimension,
    knn_accuracy,
    nearest,
    neighbour_overlap,
)
from phasescope.geometry.procrustes import phase_map, procrustes_distance
from phasescope.geometry.regression import linear_r2, on_circle, quadratic_r2
from phasescope.geometry.similarity import cka, displacements, radius
from phasescope.geometry.spectrum import effective_rank, principal_components
from phasescope.geometry.topology import persistence
from phasescope.geometry.views import alignment, lidar, uniformity

if TYPE_CHECKING:
    from phasescope.geometry.bowl import measure_bowl
    from phasescope.geometry.budding import budding_curve
    from phasescope.geometry.clusters import ClusterSearch, class_polyhedron, cluster_metrics
    from phasescope.geometry.dbscan import dbscan_labels

__all__ = [
    "ClusterSearch",
    "alignment",
    "budding_curve",
    "cka",
    "class_polyhedron",
    "cluster_metrics",
    "dbscan_labels",
    "displacements",
    "effective_rank",
    "intrinsic_dimension",
    "knn_accuracy",
    "lidar",
    "linear_probe_accuracy",
    "linear_r2",
    "measure_bowl",
    "nearest",
    "neighbour_overlap",
    "on_circle",
    "persistence",
    "phase_map",
    "principal_components",
    "procrustes_distance",
    "quadratic_r2",
    "radius",
    "uniformity",
]

# These need SciPy, whose import would slow every analysis that has no labels.
_ON_FIRST_USE = {
    "ClusterSearch": "clusters",
    "budding_curve": "budding",
    "class_polyhedron": "clusters",
    "cluster_metrics": "clusters",
    "dbscan_labels": "dbscan",
    "measure_bowl": "bowl",
}


def __getattr__(name: str) -> Any:
    if name not in _ON_FIRST_USE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_ON_FIRST_USE[name]}"), name)
