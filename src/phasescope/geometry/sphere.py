"""Rows as directions."""

import numpy as np

from phasescope.core.arrays import Floats

_SAFE_SQUARES = 1e-30, 1e30  # Squared lengths in this range keep all their digits in float32.


def unit_rows(z: Floats, out: Floats | None = None) -> Floats:
    """N×d rows of any size, each at length 1. A zero row stays zero. `out` may be `z` itself."""
    with np.errstate(over="ignore"):
        squares = np.einsum("nd,nd->n", z, z)
    if not ((squares > _SAFE_SQUARES[0]) & (squares < _SAFE_SQUARES[1])).all():
        # A power of two scales exactly, so the ordinary rows come out as they would have.
        z = np.ldexp(z, -np.frexp(np.abs(z).max(axis=1, keepdims=True))[1])
        squares = np.einsum("nd,nd->n", z, z)
    return np.divide(z, np.sqrt(np.where(squares > 0, squares, 1))[:, None], out=out)


def angular_spread(z: Floats) -> float:
    """The root-mean-square distance of N×d rows' directions from their mean direction."""
    directions = unit_rows(z)
    directions -= directions[0].copy()
    spread = np.vdot(directions, directions) / len(z) - np.sum(directions.mean(axis=0) ** 2)
    return float(np.sqrt(max(spread, 0)))
