"""The expected losses of a linear encoder z = Wᵀx on x ~ N(0, I), and their gradients.

The positive of x is x + d with E[ddᵀ] = C. W is n×o or a vector; a gradient has W's shape.
"""

from typing import Any

import numpy as np

from phasescope.core.arrays import Floats
from phasescope.linear.covariance import as_covariance
from phasescope.linear.inputs import as_weights


def one_negative_loss(covariance: Any, weights: Any) -> float:
    """ℓ = ½ tr(WᵀCW) − ‖W‖²."""
    c, w = _checked(covariance, weights)
    return float(np.vdot(w, c @ w) / 2 - np.vdot(w, w))


def one_negative_gradient(covariance: Any, weights: Any) -> Floats:
    """(C − 2I)W."""
    c, w = _checked(covariance, weights)
    return (c @ w - 2 * w).reshape(np.shape(weights))


def many_negatives_loss(covariance: Any, weights: Any) -> float:
    """ℓ∞ = ½ tr(WᵀCW) − ½ log det(I + G) − ½ tr(G(I + G)⁻¹), where G = WᵀW."""
    c, w = _checked(covariance, weights)
    gram_values = np.linalg.svdvals(w) ** 2
    repulsion = np.sum(np.log1p(gram_values) + gram_values / (1 + gram_values))
    return float(np.vdot(w, c @ w) - repulsion) / 2


def many_negatives_gradient(covariance: Any, weights: Any) -> Floats:
    """CW − W(K + K²), where K = (I + WᵀW)⁻¹."""
    c, w = _checked(covariance, weights)
    k = np.linalg.inv(np.eye(w.shape[1]) + w.T @ w)
    return (c @ w - w @ (k + k @ k)).reshape(np.shape(weights))


def _checked(covariance: Any, weights: Any) -> tuple[Floats, Floats]:
    matrix = as_covariance(covariance)
    return matrix, as_weights(weights, len(matrix))
