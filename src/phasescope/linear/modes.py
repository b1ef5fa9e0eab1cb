"""The covariance C = E[ddᵀ] and the weights' modes along it, where every flow is exponential."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from phasescope.core.arrays import Floats, to_matrix, to_numpy
from phasescope.core.errors import InputError

# Eigenvalues closer than this, relative to the largest, differ by rounding alone. Left apart, a
# long enough flow would turn that difference into a phase.
_SAME_EIGENVALUE = 1e-12
# Well under the smallest singular value that is kept, √1e-12, and well over its rounding error.
_ZERO_PIVOT = 1e-9
# A projection this much smaller than the terms that it sums is their rounding error.
_CANCELLED = 1e-14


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


def as_covariance(values: Any) -> Floats:
    """A symmetric n×n matrix, in the precision in which it was given."""
    matrix = to_matrix(values, "the covariance's entries")
    if matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"the covariance must be square, not of shape {matrix.shape}")
    if (asymmetry := np.abs(matrix - matrix.T).max()) > 1e-6 * np.abs(matrix).max():
        raise InputError(f"the covariance must be symmetric, but C − Cᵀ reaches {asymmetry:.3g}")
    return (matrix + matrix.T) / 2


def spectrum(covariance: Any) -> tuple[Floats, Floats]:
    """λ₁ ≥ … ≥ λₙ ≥ 0 and Q in C = Q diag(λ) Qᵀ. Values equal but for rounding become equal."""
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
    return values[::-1].copy(), vectors[:, ::-1].copy()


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


@dataclass(frozen=True)
class Modes:
    """W₀ = Σ_k r_k U_k, over the distinct eigenvalues in whose eigenspace W₀ has a part.

    Attributes:
        eigenvalues: λ_k, decreasing.
        log_amplitudes: log r_k. Amplitudes may differ by hundreds of decades.
        shapes: U_k, K×n×o, orthonormal.
    """

    eigenvalues: Floats
    log_amplitudes: Floats
    shapes: Floats

    @classmethod
    def of(cls, covariance: Any, w0: Any) -> Self:
        """Split an n×o matrix or a vector."""
        values, vectors = spectrum(covariance)
        weights = as_weights(w0, len(values))
        projections = vectors.T @ weights
        # An exact zero in an eigenvector adds no error, so a diagonal C keeps the tiniest mode.
        projections[np.abs(projections) <= _CANCELLED * ((vectors.T != 0) @ np.abs(weights))] = 0
        present = np.unique(values[projections.any(axis=1)])[::-1]
        if len(present) == 0:
            raise InputError("the weights are all zero, where no flow moves; start elsewhere")
        parts = np.stack(
            [vectors[:, values == each] @ projections[values == each] for each in present]
        )
        amplitudes = np.hypot.reduce(parts.reshape(len(parts), -1), axis=1, initial=0.0)
        return cls(present, np.log(amplitudes), parts / amplitudes[:, None, None])

    def shares(self, clock: Floats) -> Floats:
        """√π_k: each mode's amplitude in W_t/‖W_t‖, along a new last axis. `clock` is βt.

        π = softmax over k of 2(log r_k − βλ_k t), which cannot overflow.
        """
        logs = self.log_amplitudes - clock[..., None] * (self.eigenvalues - self.eigenvalues[-1])
        relative = np.exp(logs - logs.max(axis=-1, keepdims=True))
        return relative / np.linalg.norm(relative, axis=-1, keepdims=True)

    def combine(self, amplitudes: Floats) -> Floats:
        """Σ_k a_k U_k, for amplitudes along the last axis."""
        return np.tensordot(amplitudes, self.shapes, axes=1)
