"""Gradient flows dW/dt = −β∇ℓ of the two contrastive losses.

`w0` is n×o or a vector. Weights come back with the shape of `times` followed by that of `w0`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.integrate import solve_ivp
from scipy.special import logsumexp

from phasescope.core.arrays import Floats
from phasescope.core.errors import InputError
from phasescope.linear.inputs import as_clock, as_weights
from phasescope.linear.losses import many_negatives_gradient
from phasescope.linear.modes import Modes

_LOG_LARGEST = 700.0  # float64 ends at e^709.8.
_LONGEST_INTEGRATION = 1e12  # In βt.


def one_negative_flow(covariance: Any, w0: Any, beta: float, times: Any) -> Floats:
    """W_t = exp(βt(2I − C))W₀. Modes with λ < 2 grow without bound."""
    modes = Modes.of(covariance, w0)
    logs = _log_amplitudes(modes, as_clock(beta, times))
    if logs.max(initial=0) > _LOG_LARGEST:
        raise InputError(
            f"the weights overflow by t = {np.max(times):g}; use flow_direction, which cannot"
        )
    return _shaped_like(w0, modes.combine(np.exp(logs)))


def flow_direction(covariance: Any, w0: Any, beta: float, times: Any) -> Floats:
    """W_t/‖W_t‖ at any time, under ℓ. For a vector it is also the direction under ℓ∞."""
    modes = Modes.of(covariance, w0)
    return _shaped_like(w0, modes.combine(modes.shares(as_clock(beta, times))))


def loss_curve(covariance: Any, w0: Any, beta: float, times: Any) -> Floats:
    """ℓ_t = Σ_k (λ_k/2 − 1) r_k² exp(2βt(2 − λ_k)); −∞ once it leaves the range of float64."""
    modes = Modes.of(covariance, w0)
    logs = 2 * _log_amplitudes(modes, as_clock(beta, times))
    log_size, sign = logsumexp(logs, b=modes.eigenvalues / 2 - 1, axis=-1, return_sign=True)
    with np.errstate(over="ignore"):
        return sign * np.exp(log_size)


def many_negatives_flow(covariance: Any, w0: Any, beta: float, times: Any) -> Floats:
    """W_t under ℓ∞, which has no closed form.

    A vector turns as it does under ℓ, and s = ‖w‖² follows
    d(log s)/dt = 2β((2 + s)/(1 + s)² − Σ_k λ_k π_k). A matrix is integrated whole.
    """
    modes, clock, start = Modes.of(covariance, w0), as_clock(beta, times), as_weights(w0)
    if start.shape[1] > 1:

        def velocity(_: float, flat: Floats) -> Floats:
            return -many_negatives_gradient(covariance, flat.reshape(start.shape)).ravel()

        path = _integrate(velocity, start.ravel(), clock, scale=min(1.0, np.abs(start).max()))
        return path.reshape(*clock.shape, *start.shape)

    def growth(now: float, log_s: Floats) -> Floats:
        k = np.exp(-np.logaddexp(0, log_s))  # 1/(1 + s)
        return 2 * (k + k**2 - modes.shares(np.asarray(now)) ** 2 @ modes.eigenvalues)

    log_s = _integrate(growth, logsumexp(2 * modes.log_amplitudes, keepdims=True), clock, scale=1.0)
    return _shaped_like(w0, modes.combine(np.exp(log_s / 2) * modes.shares(clock)))


def _log_amplitudes(modes: Modes, clock: Floats) -> Floats:
    return modes.log_amplitudes + clock[..., None] * (2 - modes.eigenvalues)


def _shaped_like(w0: Any, weights: Floats) -> Floats:
    return weights[..., 0] if np.ndim(w0) == 1 else weights


def _integrate(
    velocity: Callable[[float, Floats], Floats], start: Floats, clock: Floats, scale: float
) -> Floats:
    """The solution at each reading of `clock`, in any order, along a new last axis."""
    readings, order = np.unique(clock, return_inverse=True)
    if (end := readings.max(initial=1.0)) > _LONGEST_INTEGRATION:
        raise InputError(
            f"this flow is integrated, so beta × time must be at most {_LONGEST_INTEGRATION:g}"
        )
    solution = solve_ivp(
        velocity, (0, end), start, "LSODA", t_eval=readings, rtol=1e-11, atol=1e-13 * scale
    )
    if not solution.success:
        raise InputError(f"the flow cannot be integrated to βt = {end:g}: {solution.message}")
    return np.reshape(solution.y, (len(start), -1)).T[order.reshape(clock.shape)]
