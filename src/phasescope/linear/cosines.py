"""How much of the augmentations the weights still see: their cosine with the factor B."""

from typing import Any

import numpy as np

from phasescope.core.arrays import Floats
from phasescope.core.errors import InputError
from phasescope.linear.covariance import factor
from phasescope.linear.inputs import as_clock
from phasescope.linear.modes import Modes


def cosine(covariance: Any, weights: Any) -> float:
    """⟨W, B⟩/(‖W‖‖B‖) for an n×n matrix, and ‖Bᵀw‖/(‖w‖‖B‖) for a vector."""
    return float(cosine_curve(covariance, weights, 1.0, 0.0))


def cosine_curve(covariance: Any, w0: Any, beta: float, times: Any) -> Floats:
    """The cosine along the gradient flow from `w0`, in the shape of `times`, which may reach ∞.

    For a matrix (loss ℓ) it is Σ_k p_k √π_k(t), and can rise and fall. For a vector (either loss)
    it is √(Σ_k p_k² π_k(t)), and never rises. p_k is mode k's height, and π_k its share of ‖W_t‖².
    """
    modes = Modes.of(covariance, w0)
    terms = mode_heights(covariance, modes) * modes.shares(as_clock(beta, times))
    is_matrix = modes.shapes.shape[1] == modes.shapes.shape[2]
    return terms.sum(axis=-1) if is_matrix else np.linalg.norm(terms, axis=-1)


def mode_heights(covariance: Any, modes: Modes) -> Floats:
    """p_k: the cosine that each mode would have alone."""
    b = factor(covariance)
    if not b.any():
        raise InputError("the covariance is all zero, so there is no augmentation to compare with")
    _, inputs, outputs = modes.shapes.shape
    if outputs == inputs:
        overlaps = np.where(modes.eigenvalues > 0, np.tensordot(modes.shapes, b), 0.0)
    elif outputs == 1:
        overlaps = np.sqrt(inputs * modes.eigenvalues)
    else:
        raise InputError(
            f"the cosine needs weights with 1 or {inputs} columns, not {outputs}; add zero ones"
        )
    return overlaps / np.linalg.norm(b)
