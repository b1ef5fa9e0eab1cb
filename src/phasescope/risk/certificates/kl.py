"""Chernoff limits for a mean in [0, 1], by inverting the Bernoulli divergence kl(p‖q)."""

import numpy as np
from numpy.typing import ArrayLike

from phasescope.core.arrays import Floats

HALVINGS = 50
OUTWARDS = 1e-12  # Added to the budget, to outweigh rounding in the divergence.


def kl_upper(mean: ArrayLike, budget: ArrayLike) -> Floats:
    """The largest q with kl(mean‖q) ≤ budget, rounded up. It rises with the mean."""
    p, budget = np.broadcast_arrays(np.clip(mean, 0.0, 1.0), np.add(budget, OUTWARDS))
    inside, outside = p, np.ones(p.shape)
    for _ in range(HALVINGS):
        middle = (inside + outside) / 2
        beyond = _plogpq(p, middle) + _plogpq(1 - p, 1 - middle) > budget
        inside, outside = np.where(beyond, inside, middle), np.where(beyond, middle, outside)
    return outside


def kl_lower(mean: ArrayLike, budget: ArrayLike) -> Floats:
    """The smallest q with kl(mean‖q) ≤ budget, rounded down."""
    return 1 - kl_upper(np.subtract(1, mean), budget)


def _plogpq(p: Floats, q: Floats) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(p > 0, p * (np.log(p) - np.log(q)), 0.0)
