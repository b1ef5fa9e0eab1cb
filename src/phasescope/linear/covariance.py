"""The second moment C = E[ddᵀ] of the augmentations: its eigenvalues and its triangular factor."""

from typing import Any, NamedTuple

import numpy as np

from phasescope.core.arrays import Floats, to_matrix
from phasescope.core.errors import InputError

# Eigenvalues closer than this, relative to the largest, differ by rounding alone. Left apart, a
# long enough flow would turn that difference into a phase.
_SAME_EIGENVALUE = 1e-12
# Well under the smallest singular value that is kept, √1e-12, and well over its rounding error.
_ZERO_PIVOT = 1e-9


class Spectrum(NamedTuple):
    """C = Q diag(λ) Qᵀ, with λ₁ ≥ … ≥ λₙ ≥ 0 and the eigenvectors as Q's columns."""

    values: Floats
    vectors: Floats


def as_covariance(values: Any) -> Floats:
    """A symmetric n×n matrix, in the precision in which it was given."""
    matrix = to_matrix(values, "the covariance's entries")
    if matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"the covariance must be square, not of shape {matrix.shape}")
    if (asymmetry := np.abs(matrix - matrix.T).max()) > 1e-6 * np.abs(matrix).max():
        raise InputError(f"the covariance must be symmetric, but C − Cᵀ reaches {asymmetry:.3g}")
    return (matrix + matrix.T) / 2


def spectrum(covariance: Any) -> Spectrum:
    """The eigendecomposition. Eigenvalues that are zero or equal to rounding become exactly so."""
    matrix = as_covariance(covariance)
    values, vectors = np.linalg.eigh(matrix.astype(np.float64))
    rounding = max(_SAME_EIGENVALUE, len(matrix) * float(np.finfo(matrix.dtype).eps))
    tolerance = rounding * np.abs(values).max()
    if values[0] < -tolerance:
        raise InputError(
            f"the covariance has the eigenvalue {values[0]:.3g}; E[ddᵀ] has none below zero"
        )
    previous = 0.0
    for index, value in enumerate(values):
        previous = values[index] = previous if value - previous <= tolerance else value
    return Spectrum(values[::-1].copy(), vectors[:, ::-1].copy())


def factor(covariance: Any) -> Floats:
    """The lower triangular B with BBᵀ = nC: positive pivots, and a zero column at a zero pivot.

    Drawing d uniformly from all n columns, the zero ones too, has the second moment C. Cholesky's
    algorithm fails on a singular C, so B is found by orthonormalising the rows of any root F.
    """
    values, vectors = spectrum(covariance)
    root = vectors * np.sqrt(len(values) * values)
    basis = np.zeros_like(root)
    for index, row in enumerate(root):
        residual = row - basis.T @ (basis @ row)
        residual -= basis.T @ (basis @ residual)  # One pass loses orthogonality at a small pivot.
        if (pivot := np.linalg.norm(residual)) > _ZERO_PIVOT * np.linalg.norm(root):
            basis[index] = residual / pivot
    return np.tril(root @ basis.T)
