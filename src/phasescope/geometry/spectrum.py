"""How many directions a cloud of points uses."""

from typing import NamedTuple

import numpy as np

from phasescope.arrays import Floats

# Eigenvalues of a Gram matrix below this share of the largest are rounding error.
_NEGLIGIBLE = 1e-13
_NARROW = 16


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


def principal_components(z: Floats) -> Components:
    """Turn N×d points into N×rank scores, through the smaller of their two Gram matrices."""
    centred = centre(z)
    tall = len(z) >= z.shape[1]
    squares, axes = np.linalg.eigh(centred.T @ centred if tall else centred @ centred.T)
    kept = np.flatnonzero(squares > _NEGLIGIBLE * squares[-1])[::-1]
    values = np.sqrt(squares[kept])
    return Components(centred @ axes[:, kept] if tall else axes[:, kept] * values, values)


def effective_rank(z: Floats) -> float:
    """RankMe (Garrido et al. 2023): exp of the entropy of σ/Σσ, for N×d points as they are."""
    exact = np.asarray(z, dtype=np.float64)
    squares = np.linalg.eigvalsh(exact.T @ exact if len(z) >= z.shape[1] else exact @ exact.T)
    return perplexity(np.sqrt(squares[squares > _NEGLIGIBLE * squares[-1]]))


def perplexity(weights: Floats) -> float:
    """exp(−Σ p log p) with p = weights/Σweights: how many of the weights count. 0 if none does."""
    positive = weights[weights > 0]
    if not positive.size:
        return 0.0
    shares = positive / positive.sum()
    return float(np.exp(-shares @ np.log(shares)))
