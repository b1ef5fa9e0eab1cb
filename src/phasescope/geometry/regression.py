"""How well known quantities can be read from embeddings."""

import numpy as np

from phasescope.arrays import Floats

# Directions whose variance is below this share of the largest hold only rounding error.
_NEGLIGIBLE = 1e-12


def linear_r2(z: Floats, y: Floats) -> float:
    """R² of the least-squares fit y ≈ zW + b, for N×d points and N or N×m targets.

    Several targets are pooled: 1 − Σ residual² / Σ (y − ȳ)². It is NaN for constant targets.
    """
    return float(r2_of_each(z, [y])[0])


def quadratic_r2(z: Floats, y: Floats) -> float:
    """`linear_r2` from the coordinates and all their products of two."""
    return linear_r2(np.hstack([z, products(z)]), y)


def r2_of_each(z: Floats, targets: list[Floats]) -> Floats:
    """`linear_r2` for each of several targets, at the cost of one fit."""
    features = _standardised(z)
    variances, axes = np.linalg.eigh(features.T @ features)
    kept = variances > _NEGLIGIBLE * variances.max(initial=0)
    whitening = axes[:, kept] / np.sqrt(variances[kept])
    scores = np.full(len(targets), np.nan)
    for index, target in enumerate(targets):
        if np.ptp(target, axis=0).any():
            centred = target - np.mean(target, axis=0, dtype=np.float64)
            explained = whitening.T @ (features.T @ centred)
            scores[index] = min(1.0, np.sum(explained**2) / np.sum(centred**2))
    return scores


def products(z: Floats) -> Floats:
    """The d(d+1)/2 products of two coordinates of N×d points, after centring them."""
    centred = z - np.mean(z, axis=0, dtype=np.float64)
    first, second = np.triu_indices(z.shape[1])
    return centred[:, first] * centred[:, second]


def on_circle(angles: Floats) -> Floats:
    """N angles in radians as N×2 sines and cosines, so that 0 and 2π are the same target."""
    return np.column_stack([np.sin(angles), np.cos(angles)])


def _standardised(z: Floats) -> Floats:
    centred = z - np.mean(z, axis=0, dtype=np.float64)
    lengths = np.sqrt(np.einsum("nd,nd->d", centred, centred))
    return centred / np.where(lengths > 0, lengths, 1)
