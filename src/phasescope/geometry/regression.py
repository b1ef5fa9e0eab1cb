"""How well known quantities can be read from embeddings."""

import numpy as np

from phasescope.core.arrays import Floats
from phasescope.geometry.spectrum import centre

# Directions whose variance is below this share of the largest hold only rounding error.
_NEGLIGIBLE = 1e-12


def linear_r2(z: Floats, y: Floats) -> float:
    """R² of the least-squares fit y ≈ zW + b, for N×d points and N or N×m targets.

    Several targets are pooled: 1 − Σ residual² / Σ (y − ȳ)². It is NaN for constant targets.
    """
    return float(r2_of_each(np.asarray(z), [y])[0])


def quadratic_r2(z: Floats, y: Floats) -> float:
    """`linear_r2` from the coordinates and all their products of two."""
    return linear_r2(np.hstack([z, products(z)]), y)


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


def products(z: Floats) -> Floats:
    """The d(d+1)/2 products of two coordinates of N×d points, after centring them."""
    centred = centre(z)
    first, second = np.triu_indices(z.shape[1])
    return centred[:, first] * centred[:, second]


def on_circle(angles: Floats) -> Floats:
    """N angles in radians as N×2 sines and cosines, so that 0 and 2π are the same target."""
    return np.column_stack([np.sin(angles), np.cos(angles)])
