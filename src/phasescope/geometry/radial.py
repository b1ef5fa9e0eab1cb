"""Whether a quantity is embedded as the distance from an axis."""

from typing import NamedTuple

import numpy as np

from phasescope.core.arrays import Floats
from phasescope.geometry.regression import linear_r2


class RadialFit(NamedTuple):
    """The R² of the fit, and a 3×3 rotation whose last column runs along the axis."""

    r2: float
    frame: Floats


def radial_fit(z: Floats, y: Floats) -> RadialFit:
    """Fit y ≈ a·r + b·r² + c, with r the distance of N×3 points from an axis through their mean.

    The axis may not be moved, because the distance from one far away would be a linear fit.
    """
    from scipy.optimize import minimize

    centred = z - z.mean(axis=0, dtype=np.float64)

    def frame_of(axis: Floats) -> Floats:
        return np.linalg.svd(axis[None])[2][::-1].T

    def misfit(axis: Floats) -> float:
        radius = np.linalg.norm(centred @ frame_of(axis)[:, :2], axis=1)
        return -linear_r2(np.column_stack([radius, radius**2]), y)

    starts = np.linalg.svd(centred, full_matrices=False)[2]
    fits = [minimize(misfit, start, method="Powell", tol=1e-3) for start in starts]
    best = min(fits, key=lambda fit: fit.fun)
    return RadialFit(float(-best.fun), frame_of(best.x))
