"""How well flat boundaries separate the classes."""

import numpy as np

from phasescope.core.arrays import Bools, Floats, Ints
from phasescope.geometry.views import group_means

# The share by which the covariance is pulled toward a sphere, so that few rows still give a fit.
SHRINKAGE = 1e-3


def linear_probe_accuracy(z: Floats, codes: Ints, fold: Bools) -> float:
    """Held-out accuracy of linear discriminant analysis on N×d points.

    It is fitted on the rows where `fold` is true and scored on the others, then the other way
    round. The fit has a closed form, so no optimiser's noise enters the curve.
    """
    correct = sum(
        np.sum(_classify(z[known], codes[known], z[~known]) == codes[~known])
        for known in (fold, ~fold)
    )
    return float(correct / len(z))


def _classify(known: Floats, codes: Ints, unknown: Floats) -> Ints:
    means, place = group_means(known, codes)
    within = known - means[place]
    covariance = within.T @ within / len(known)
    sphere = np.eye(len(covariance)) * (covariance.diagonal().mean() or np.finfo(np.float32).tiny)
    weights = np.linalg.solve((1 - SHRINKAGE) * covariance + SHRINKAGE * sphere, means.T)
    offsets = np.log(np.bincount(place)) - np.einsum("cd,dc->c", means, weights) / 2
    return np.unique(codes)[np.argmax(unknown @ weights + offsets, axis=1)]
