"""Weights split along the covariance's eigenvectors, where every flow is a set of exponentials."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from phasescope.core.arrays import Floats
from phasescope.core.errors import InputError
from phasescope.linear.covariance import spectrum
from phasescope.linear.inputs import as_weights

# A projection this much smaller than the terms that it sums is their rounding error.
_CANCELLED = 1e-14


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
