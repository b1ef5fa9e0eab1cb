"""How large a cloud of points is, and how many directions it uses."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from phasescope.core.arrays import Floats

# Eigenvalues of a Gram matrix below this share of the largest are rounding error.
_NEGLIGIBLE = 1e-13
_NARROW = 16
# Extra directions and repeats that make the randomised search accurate (Halko et al. 2011).
_OVERSAMPLING = 8
_POWER_STEPS = 2


class Components(NamedTuple):
    """A centred cloud along its principal axes, longest first. Empty axes are left out."""

    scores: Floats
    singular_values: Floats


def centre(z: Floats) -> Floats:
    """N×d points less their mean, in double precision. Equal rows give exact zeros."""
    # NumPy works through narrow rows several times more slowly than through long columns.
    centred = np.array(z, dtype=np.float64, order="F" if z.shape[1] <= _NARROW else "K")
    centred -= centred[0].copy()
    centred -= centred.mean(axis=0)
    return centred


def radius(z: Floats) -> float:
    """The root-mean-square distance of N×d points from their centre."""
    return float(np.linalg.norm(centre(z)) / len(z) ** 0.5)


def smaller_gram(z: Floats) -> Floats:
    """ZᵀZ or ZZᵀ, whichever is smaller, in double precision. They share their eigenvalues."""
    exact = np.asarray(z, dtype=np.float64)
    return exact.T @ exact if len(z) >= z.shape[1] else exact @ exact.T


def components_from_gram(centred: Floats, gram: Floats) -> Components:
    """The principal components of centred points whose `smaller_gram` is known."""
    squares, axes = np.linalg.eigh(gram)
    kept = np.flatnonzero(squares > _NEGLIGIBLE * squares[-1])[::-1]
    values, axes = np.sqrt(squares[kept]), axes[:, kept]
    tall = len(centred) >= centred.shape[1]
    return Components(centred @ axes.astype(centred.dtype) if tall else axes * values, values)


def leading_components(centred: Floats, count: int) -> Components:
    """Nearly the `count` leading components of centred N×d points, in O(N·d·count).

    This is randomised subspace iteration from a fixed start. Components that stand out from the
    rest are found to several digits; among equal ones, any serve.
    """
    from scipy.linalg import qr  # Slow to load, but unlike NumPy's it works in single precision.

    basis = _random_start(centred.shape[1], count + _OVERSAMPLING).astype(centred.dtype)
    for _ in range(_POWER_STEPS):
        basis = qr(centred.T @ (centred @ basis), mode="economic", check_finite=False)[0]
    projected = centred @ basis
    scores, values = components_from_gram(projected, smaller_gram(projected))
    return Components(scores[:, :count], values[:count])


def effective_rank_from_gram(gram: Floats) -> float:
    """RankMe (Garrido et al. 2023): exp of the entropy of σ/Σσ, from the points' Gram matrix."""
    squares = np.linalg.eigvalsh(gram)
    return perplexity(np.sqrt(squares[squares > _NEGLIGIBLE * squares[-1]]))


def perplexity(weights: Floats) -> float:
    """exp(−Σ p log p) with p = weights/Σweights: how many of the weights count. 0 if none does."""
    positive = weights[weights > 0]
    if not positive.size:
        return 0.0
    shares = positive / positive.sum()
    return float(np.exp(-shares @ np.log(shares)))


@lru_cache(maxsize=4)
def _random_start(width: int, count: int) -> Floats:
    return np.random.default_rng(0).standard_normal((width, count), dtype=np.float32)
