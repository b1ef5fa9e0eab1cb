"""Measurements of clouds of points: pure NumPy functions of N×d arrays, with no I/O."""

from phasescope.geometry.linear_probe import linear_probe_accuracy
from phasescope.geometry.neighbours import (
    intrinsic_dimension,
    knn_accuracy,
    nearest,
    neighbour_overlap,
)
from phasescope.geometry.regression import linear_r2, on_circle, quadratic_r2
from phasescope.geometry.similarity import cka, displacements, radius
from phasescope.geometry.spectrum import effective_rank, principal_components
from phasescope.geometry.topology import persistence
from phasescope.geometry.views import alignment, lidar, uniformity

__all__ = [
    "alignment",
    "cka",
    "displacements",
    "effective_rank",
    "intrinsic_dimension",
    "knn_accuracy",
    "lidar",
    "linear_probe_accuracy",
    "linear_r2",
    "nearest",
    "neighbour_overlap",
    "on_circle",
    "persistence",
    "principal_components",
    "quadratic_r2",
    "radius",
    "uniformity",
]
