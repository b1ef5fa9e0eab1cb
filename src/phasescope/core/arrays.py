"""Array types, and the conversion of whatever users hold into NumPy without importing torch."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from phasescope.core.errors import InputError

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def spaced_rows(z: NDArray[Any], most: int = 1_000) -> NDArray[Any]:
    """A view of at most `most` evenly spaced rows. The default tells a cloud's centre and size."""
    return z[:: len(z) // most + 1]


def to_numpy(values: Any, what: str = "the values") -> NDArray[Any]:
    """Convert an array, list, table or tensor (on any device, of any precision)."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        if getattr(values, "is_sparse", False):
            values = values.to_dense()
        if values.is_floating_point() and values.element_size() < 4:
            values = values.float()  # NumPy has no bfloat16.
    try:
        array = np.asarray(values)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{what} do not form an array: {error}") from error
    if array.dtype.kind == "V" and np.can_cast(array.dtype, np.float32):
        return array.astype(np.float32)  # The bfloat16 and float8 of JAX and TensorFlow.
    return array


def to_matrix(values: Any, what: str = "the embeddings", *, finite: bool = True) -> Floats:
    """Convert to an N×d array of float32 or float64. With `finite`, refuse NaN and infinity."""
    matrix = to_numpy(values, what)
    if matrix.dtype.kind not in "fiub":
        raise InputError(f"{what} must be real numbers, not {matrix.dtype}")
    if matrix.ndim != 2 or 0 in matrix.shape:
        raise InputError(f"{what} must have the shape (rows, columns), not {matrix.shape}")
    if matrix.dtype not in (np.float32, np.float64):
        matrix = matrix.astype(np.float32 if matrix.dtype.itemsize <= 2 else np.float64)
    if finite and not np.isfinite(matrix).all():
        row, column = np.argwhere(~np.isfinite(matrix))[0]
        raise InputError(
            f"{what} hold {matrix[row, column]} in row {row}, column {column} (counting from 0); "
            "every value must be finite"
        )
    return matrix
