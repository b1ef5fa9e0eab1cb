"""How well a quantity is conserved."""

import numpy as np

from phasescope.core.arrays import Floats, Ints
from phasescope.geometry.views import group_means


def conserved_share(z: Floats, owners: Ints) -> float:
    """1 − (variance within trajectories) / (variance of all states), for N×d values.

    It is 1 where each trajectory maps to a point of its own, and near 0 where the values say
    nothing of the trajectory. Both variances are unbiased, so short trajectories do not flatter it.
    """
    means, place = group_means(z, owners)
    if len(z) == len(means) or not np.ptp(z, axis=0).any():
        return 0.0
    within = np.sum((z - means[place]) ** 2) / (len(z) - len(means))
    return float(1 - within / np.var(z, axis=0, ddof=1, dtype=np.float64).sum())
