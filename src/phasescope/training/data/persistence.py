"""How much of a state stays the same along a trajectory with no learning at all."""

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
