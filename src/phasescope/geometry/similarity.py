"""How alike two embeddings of the same examples are."""

import numpy as np

from phasescope.arrays import Floats
from phasescope.geometry.procrustes import unit_cloud
from phasescope.geometry.spectrum import centre


def cka(first: Floats, second: Floats) -> float:
    """Linear centred kernel alignment of N×d and N×e points: ‖AᵀB‖² / (‖AᵀA‖·‖BᵀB‖).

    It ignores shift, scale and rotation, and is NaN where either cloud is one point.
    """
    a, b = centre(first), centre(second)
    scale = np.linalg.norm(a.T @ a) * np.linalg.norm(b.T @ b)
    return float(np.sum((a.T @ b) ** 2) / scale) if scale else np.nan


def displacements(first: Floats, second: Floats) -> Floats:
    """How far each of N points moved, in radii, once shift, scale and rotation are taken out."""
    width = max(first.shape[1], second.shape[1])
    a, b = (np.pad(unit_cloud(z), [(0, 0), (0, width - z.shape[1])]) for z in (first, second))
    return np.linalg.norm(a @ best_rotation(a, b) - b, axis=1) * len(a) ** 0.5


def best_rotation(source: Floats, target: Floats) -> Floats:
    """The d×e matrix R with orthonormal columns that maximises ⟨source·R, target⟩, for d ≥ e."""
    left, _, right = np.linalg.svd(source.T @ target, full_matrices=False)
    return left @ right


def radius(z: Floats) -> float:
    """The root-mean-square distance of N×d points from their centre."""
    return float(np.linalg.norm(centre(z)) / len(z) ** 0.5)
