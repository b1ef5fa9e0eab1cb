"""Checks of the arguments that the linear theory's functions have in common."""

from typing import Any

import numpy as np

from phasescope.core.arrays import Floats, to_matrix, to_numpy
from phasescope.core.errors import InputError


def as_weights(values: Any, rows: int | None = None, what: str = "the weights") -> Floats:
    """An n×o matrix of float64. A vector is one column."""
    array = to_numpy(values, what)
    weights = to_matrix(array[:, None] if array.ndim == 1 else array, what).astype(np.float64)
    if rows is not None and len(weights) != rows:
        raise InputError(f"{what} have {len(weights)} rows; give {rows}, one for each input")
    return weights


def as_rate(beta: Any) -> float:
    """The learning rate β."""
    rate = to_numpy(beta, "beta")
    if rate.ndim != 0 or rate.dtype.kind not in "fiu" or not 0 < rate < np.inf:
        raise InputError(f"beta must be one positive, finite number, not {beta!r}")
    return float(rate)


def as_clock(beta: Any, times: Any) -> Floats:
    """βt, on which every flow depends, in the shape of `times`.

    It is capped, far beyond where anything still changes, so that even t = ∞ gives finite products.
    """
    array = to_numpy(times, "the times")
    if array.dtype.kind not in "fiu":
        raise InputError(f"the times must be real numbers, not {array.dtype}")
    if not (array >= 0).all():
        raise InputError(f"the times must be 0 or more, not {array[~(array >= 0)][0]}")
    with np.errstate(over="ignore"):
        return np.minimum(as_rate(beta) * array.astype(np.float64), 1e200)
