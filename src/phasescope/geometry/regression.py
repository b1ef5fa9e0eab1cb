"""How well known quantities and classes can be read from embeddings by a simple fit."""

from typing import NamedTuple

import numpy as np

from phasescope.core.arrays import Bools, Floats, Ints
from phasescope.geometry.spectrum import centre
from phasescope.geometry.views import group_means

# Directions whose variance is below this share of the largest hold only rounding error.
_NEGLIGIBLE = 1e-12

# The share by which the covariance is pulled toward a sphere, so that few rows still give a fit.
SHRINKAGE = 1e-3


def linear_r2(z: Floats, y: Floats) -> float:
    """R² of the least-squares fit y ≈ zW + b, for N×d points and N or N×m targets.

    Several targets are pooled: 1 − Σ residual² / Σ (y − ȳ)². It is NaN for constant targets.
    """
    return float(r2_of_each(np.asarray(z), [y])[0])


def quadratic_r2(z: Floats, y: Floats) -> float:
    """`linear_r2` from the coordinates and all their products of two."""
    return linear_r2(np.hstack([z, quadratic_terms(z)]), y)


def r2_of_each(z: Floats, targets: list[Floats]) -> Floats:
    """`linear_r2` for each of several targets, at the cost of one fit."""
    features = centre(z)
    gram = features.T @ features
    lengths = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))[:, None]
    variances, axes = np.linalg.eigh(gram / lengths / lengths.T)
    kept = variances > _NEGLIGIBLE * variances.max(initial=0)
    whitening = axes[:, kept] / np.sqrt(variances[kept]) / lengths
    scores = np.full(len(targets), np.nan)
    for index, target in enumerate(targets):
        centred = centre(np.reshape(target, (len(target), -1)))
        if total := np.sum(centred**2):
            explained = whitening.T @ (features.T @ centred)
            scores[index] = min(1.0, np.sum(explained**2) / total)
    return scores


def quadratic_terms(z: Floats) -> Floats:
    """The d(d+1)/2 products of two coordinates of N×d points, after centring them."""
    centred = centre(z)
    first, second = np.triu_indices(z.shape[1])
    return centred[:, first] * centred[:, second]


def on_circle(angles: Floats) -> Floats:
    """N angles in radians as N×2 sines and cosines, so that 0 and 2π are the same target."""
    return np.column_stack([np.sin(angles), np.cos(angles)])


class RadialFit(NamedTuple):
    """The R² of the fit, and a 3×3 rotation whose last column runs along the axis."""

    r2: float
    frame: Floats


def radial_fit(z: Floats, y: Floats) -> RadialFit:
    """Fit y ≈ a·r + b·r² + c, with r the distance of N×3 points from an axis through their mean.

    The axis may not be moved, because the distance from one far away would be a linear fit.
    """
    from scipy.optimize import minimize

    centred = z - z.mean(axis=0, dtype=np.float64)

    def frame_of(axis: Floats) -> Floats:
        return np.linalg.svd(axis[None])[2][::-1].T

    def misfit(axis: Floats) -> float:
        radius = np.linalg.norm(centred @ frame_of(axis)[:, :2], axis=1)
        return -linear_r2(np.column_stack([radius, radius**2]), y)

    starts = np.linalg.svd(centred, full_matrices=False)[2]
    fits = [minimize(misfit, start, method="Powell", tol=1e-3) for start in starts]
    best = min(fits, key=lambda fit: fit.fun)
    return RadialFit(float(-best.fun), frame_of(best.x))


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
