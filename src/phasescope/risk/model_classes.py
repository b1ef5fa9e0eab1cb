"""The two classes of encoders that the excess-risk bounds cover.

Each bounds R(n), the Rademacher complexity of the loss on any n tuples. The logistic and hinge
losses, clipped or not, are 1-Lipschitz in the largest change of a lead. All limits must be fixed
before the data are seen: norms that were measured afterwards give a diagnostic, not a bound.
"""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from phasescope.core.arrays import Floats
from phasescope.core.errors import InputError
from phasescope.risk.checks import check_count, check_positive
from phasescope.risk.loss import TupleLoss


@dataclass(frozen=True)
class LinearMaps:
    """x ↦ Ax, with ‖A‖_σ ≤ spectral, row norms that sum to at most row_sum, ‖x‖ ≤ input_bound."""

    spectral: float
    row_sum: float
    input_bound: float = 1.0

    def __post_init__(self) -> None:
        for name, limit in vars(self).items():
            check_positive(name, limit)

    @property
    def norm_bound(self) -> float:
        return self.spectral * self.input_bound

    def complexity(self, tuples: Floats, k: int, loss: TupleLoss) -> Floats:
        """2√2·b²·s·min(a, √(sa))·√(k/n)/τ: leads are linear in AᵀA, so Maurer's contraction."""
        frobenius = min(self.row_sum, math.sqrt(self.spectral * self.row_sum))
        scale = self.input_bound**2 * self.spectral * frobenius / loss.temperature
        return 2 * scale * np.sqrt(2 * k / tuples)


@dataclass(frozen=True)
class Networks:
    """Bias-free layers of the given widths (the input's first), each with ‖A_l‖_σ ≤ spectral[l].

    Activations fix zero and have the constant `lipschitz`, as ReLU does with 1.
    """

    widths: tuple[int, ...]
    spectral: tuple[float, ...]
    input_bound: float = 1.0
    lipschitz: float = 1.0

    def __post_init__(self) -> None:
        if not 0 < len(self.spectral) == len(self.widths) - 1:
            raise InputError(
                f"there are {len(self.spectral)} spectral limits for the widths {self.widths}; "
                "give one a layer, and begin the widths with the input's"
            )
        for width in self.widths:
            check_count("a width", width)
        for limit in (*self.spectral, self.input_bound, self.lipschitz):
            check_positive("a limit", limit)

    @property
    def norm_bound(self) -> float:
        return self.input_bound * math.prod(self.lipschitz * limit for limit in self.spectral)

    def complexity(self, tuples: Floats, k: int, loss: TupleLoss) -> Floats:
        """M/n + M·√(W·log(1 + 8LB²n/(τM)) / 2n): cover each spectral ball, then Massart's lemma."""
        weights = sum(before * after for before, after in pairwise(self.widths))
        ceiling = loss.ceiling(k, self.norm_bound)
        fineness = 8 * len(self.spectral) * self.norm_bound**2 / (loss.temperature * ceiling)
        return ceiling * (1 / tuples + np.sqrt(weights * np.log1p(fineness * tuples) / tuples / 2))


ModelClass = LinearMaps | Networks
