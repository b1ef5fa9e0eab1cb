"""How alike two embeddings of the same examples are."""

import numpy as np

from phasescope.core.arrays import Floats
from phasescope.geometry.procrustes import unit_cloud
from phasescope.geometry.spectrum import centre


def cka(first: Floats, second: Floats) -> float:
    """Linear centred kernel alignment of N×d and N×e points: ‖AᵀB‖² / (‖AᵀA‖·‖BᵀB‖).

    It ignores shift, scale and rotation, and is NaN where either cloud is one point.
    """
    a, b = centre(first), centre(second)
    scale = np.linalg.norm(a.T @ a) * np.linalg.norm(b.T @ b)
    return float(np.sum((a.T @ b) ** 2) / scale) if scale else np.nan


def displacements(first: Floats, second: Floats, *, refits: int = 0) -> Floats:
    """How far each of N points moved, in radii, once shift, scale and rotation are taken out.

    A least-squares alignment spreads the move of a few points over the others. Each of the
    `refits` gives less weight to the points that moved further than most, which undoes that.
    """
    width = max(first.shape[1], second.shape[1])
    a, b = (np.pad(unit_cloud(z), [(0, 0), (0, width - z.shape[1])]) for z in (first, second))
    moved = np.linalg.norm(a @ best_rotation(a, b) - b, axis=1)
    for _ in range(refits):
        if not (typical := np.median(moved)):
            break
        weights = (typical / np.maximum(moved, typical)) ** 2
        a, b = (z - np.average(z, axis=0, weights=weights) for z in (a, b))
        source, target = (np.sqrt(weights)[:, None] * z for z in (a, b))
        scale = np.linalg.norm(target) / (np.linalg.norm(source) or 1)
        moved = np.linalg.norm(a @ (scale * best_rotation(source, target)) - b, axis=1)
    return moved * len(a) ** 0.5


def best_rotation(source: Floats, target: Floats) -> Floats:
    """The d×e matrix R with orthonormal columns that maximises ⟨source·R, target⟩, for d ≥ e."""
    left, _, right = np.linalg.svd(source.T @ target, full_matrices=False)
    return left @ right


def radius(z: Floats) -> float:
    """The root-mean-square distance of N×d points from their centre."""
    return float(np.linalg.norm(centre(z)) / len(z) ** 0.5)
