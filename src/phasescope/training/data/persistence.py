"""How much of a quantity stays the same along a trajectory, with or without learning."""

import numpy as np

from phasescope.core.arrays import Floats, Ints
from phasescope.geometry.views import group_means

# Directions whose variance is below this share of the largest hold only rounding error.
_NEGLIGIBLE = 1e-10


def slowest_directions(states: Floats, owners: Ints) -> Floats:
    """Linear functions of N×c states, as columns, from the least variance within trajectories up.

    They are uncorrelated and have unit variance, as in slow feature analysis.
    """
    centred = states - states.mean(axis=0, dtype=np.float64)
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    kept = variances > _NEGLIGIBLE * variances.max()
    whitening = axes[:, kept] / np.sqrt(variances[kept])
    means, place = group_means(centred, owners)
    within = (centred - means[place]) @ whitening
    return whitening @ np.linalg.eigh(within.T @ within).eigenvectors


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
