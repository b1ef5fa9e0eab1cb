"""The supervised baseline: the flow of ‖W − T‖² towards a target T."""

from typing import Any

import numpy as np

from phasescope.core.arrays import Floats
from phasescope.core.errors import InputError
from phasescope.linear.inputs import as_clock, as_weights


def supervised_flow(target: Any, w0: Any, beta: float, times: Any) -> Floats:
    """W_t = T + exp(−2βt)(W₀ − T), with the shape of `times` followed by that of `w0`."""
    goal, start = as_weights(target, what="the target's entries"), as_weights(w0)
    if goal.shape != start.shape:
        raise InputError(
            f"the target is {goal.shape} and the weights {start.shape}; give one shape"
        )
    exponent = -2 * as_clock(beta, times)[..., None, None]
    weights = np.exp(exponent) * start - np.expm1(exponent) * goal
    return weights.reshape(*np.shape(times), *np.shape(w0))


def supervised_cosine_curve(target: Any, w0: Any, beta: float, times: Any) -> Floats:
    """The cosine of W_t and T. It rises to 1; its square need not. At W_t = 0 it is taken as 0."""
    goal = as_weights(target, what="the target's entries").ravel()
    if not goal.any():
        raise InputError("the target is all zero, so it has no direction; give another")
    weights = supervised_flow(target, w0, beta, times).reshape(*np.shape(times), goal.size)
    return _unit(weights) @ _unit(goal)


def _unit(vectors: Floats) -> Floats:
    length = np.hypot.reduce(vectors, axis=-1, keepdims=True, initial=0.0)
    return vectors / np.where(length > 0, length, 1)
