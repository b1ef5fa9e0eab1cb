"""The expected losses of z = Wᵀx, their gradients, and their flows dW/dt = −β∇ℓ.

W is n×o or a vector, and a gradient has its shape. A flow has the shape of `times` and then W's.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import logsumexp

from phasescope.core.arrays import Floats
from phasescope.core.errors import InputError
from phasescope.linear.modes import Modes, as_clock, as_covariance, as_weights

_LOG_LARGEST = 700.0  # float64 ends at e^709.8.
_LONGEST_INTEGRATION = 1e12  # In βt.


def one_negative_loss(covariance: Any, weights: Any) -> float:
    """ℓ = ½ tr(WᵀCW) − ‖W‖²."""
    c, w = _checked(covariance, weights)
    return float(np.vdot(w, c @ w) / 2 - np.vdot(w, w))


def one_negative_gradient(covariance: Any, weights: Any) -> Floats:
    """(C − 2I)W."""
    c, w = _checked(covariance, weights)
    return (c @ w - 2 * w).reshape(np.shape(weights))


def many_negatives_loss(covariance: Any, weights: Any) -> float:
    """ℓ∞ = ½ tr(WᵀCW) − ½ log det(I + G) − ½ tr(G(I + G)⁻¹), where G = WᵀW."""
    c, w = _checked(covariance, weights)
    gram_values = np.linalg.svdvals(w) ** 2
    repulsion = np.sum(np.log1p(gram_values) + gram_values / (1 + gram_values))
    return float(np.vdot(w, c @ w) - repulsion) / 2


def many_negatives_gradient(covariance: Any, weights: Any) -> Floats:
    """CW − W(K + K²), where K = (I + WᵀW)⁻¹."""
    c, w = _checked(covariance, weights)
    k = np.linalg.inv(np.eye(w.shape[1]) + w.T @ w)
    return (c @ w - w @ (k + k @ k)).reshape(np.shape(weights))


def _checked(covariance: Any, weights: Any) -> tuple[Floats, Floats]:
    matrix = as_covariance(covariance)
    return matrix, as_weights(weights, len(matrix))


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
    from scipy.integrate import solve_ivp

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


def supervised_flow(target: Any, w0: Any, beta: float, times: Any) -> Floats:
    """W_t = T + exp(−2βt)(W₀ − T), the flow of ‖W − T‖² towards the target T."""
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
