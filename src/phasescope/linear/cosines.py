"""How much of the augmentations the weights still see: their cosine with the factor B.

Its plateaus can be predicted from the weights, and the weights designed from the plateaus.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from phasescope.core.arrays import Floats
from phasescope.core.errors import InputError
from phasescope.linear.flows import flow_direction, loss_curve
from phasescope.linear.modes import Modes, as_clock, as_rate, as_weights, factor, spectrum

_PROBE_ROWS = 512


def cosine(covariance: Any, weights: Any) -> float:
    """⟨W, B⟩/(‖W‖‖B‖) for an n×n matrix, and ‖Bᵀw‖/(‖w‖‖B‖) for a vector."""
    return float(cosine_curve(covariance, weights, 1.0, 0.0))


def cosine_curve(covariance: Any, w0: Any, beta: float, times: Any) -> Floats:
    """The cosine along the gradient flow from `w0`, in the shape of `times`, which may reach ∞.

    For a matrix (loss ℓ) it is Σ_k p_k √π_k(t), and can rise and fall. For a vector (either loss)
    it is √(Σ_k p_k² π_k(t)), and never rises. p_k is mode k's height, and π_k its share of ‖W_t‖².
    """
    modes = Modes.of(covariance, w0)
    terms = _mode_heights(covariance, modes) * modes.shares(as_clock(beta, times))
    is_matrix = modes.shapes.shape[1] == modes.shapes.shape[2]
    return terms.sum(axis=-1) if is_matrix else np.linalg.norm(terms, axis=-1)


def _mode_heights(covariance: Any, modes: Modes) -> Floats:
    """p_k: the cosine that each mode would have alone."""
    b = factor(covariance)
    if not b.any():
        raise InputError("the covariance is all zero, so there is no augmentation to compare with")
    _, inputs, outputs = modes.shapes.shape
    if outputs == inputs:
        overlaps = np.where(modes.eigenvalues > 0, np.tensordot(modes.shapes, b), 0.0)
    elif outputs == 1:
        overlaps = np.sqrt(inputs * modes.eigenvalues)
    else:
        raise InputError(
            f"the cosine needs weights with 1 or {inputs} columns, not {outputs}; add zero ones"
        )
    return overlaps / np.linalg.norm(b)


class Plateau(NamedTuple):
    """The time for which one mode is the largest, and the cosine that it would have alone."""

    start: float
    end: float
    height: float
    eigenvalue: float


class Crossover(NamedTuple):
    """When one mode overtakes another, and the time in which their ratio changes by e."""

    at: float
    timescale: float


def plateaus(covariance: Any, w0: Any, beta: float) -> list[Plateau]:
    """The upper envelope of the lines log r_k − βλ_k t, from t = 0 to ∞.

    The cosine looks flat on a plateau that lasts for some nine timescales or more.
    """
    modes = Modes.of(covariance, w0)
    heights = _mode_heights(covariance, modes)
    logs, rates = modes.log_amplitudes, as_rate(beta) * modes.eigenvalues
    found, start, mode = [], 0.0, int(np.argmax(logs))
    while start < np.inf:
        overtaken = (logs[mode] - logs[mode + 1 :]) / (rates[mode] - rates[mode + 1 :])
        end = float(overtaken.min(initial=np.inf))
        if end > start:
            found.append(Plateau(start, end, float(heights[mode]), float(modes.eigenvalues[mode])))
        start, mode = end, mode + 1 + int(np.argmin([*overtaken, np.inf]))
    return found


def crossovers(covariance: Any, w0: Any, beta: float) -> list[Crossover]:
    """The ends of the plateaus: t = log(r_j/r_k)/(β(λ_j − λ_k)) for neighbours j and k."""
    return [
        Crossover(before.end, 1 / (as_rate(beta) * (before.eigenvalue - after.eigenvalue)))
        for before, after in pairwise(plateaus(covariance, w0, beta))
    ]


def design_weights(covariance: Any, heights: Any, beta: float, times: Any) -> Floats:
    """An n×n W₀ whose cosine stays near `heights[k]` until `times[k]`, and ends at zero.

    C must be singular, with one distinct positive eigenvalue for each height, the largest first.
    Heights may come in any order and sign, but |p_k| ≤ √(λ_k/tr C).
    """
    values, vectors = spectrum(covariance)
    rank = int(np.count_nonzero(values))
    if not 0 < rank < len(values) or len(np.unique(values[:rank])) < rank:
        raise InputError(
            f"the covariance has the eigenvalues {values.round(6).tolist()}; "
            "plateaus need distinct positive ones and at least one zero"
        )
    ends = _one_a_mode(times, rank, "times")
    if not (np.diff(ends, prepend=0) > 0).all():
        raise InputError(f"the times must be positive and increase, not {ends.tolist()}")
    alignments = _alignments(_one_a_mode(heights, rank, "heights"), values[:rank])

    b = factor(covariance)
    along = vectors[:, :rank].T @ b / np.sqrt(len(values) * values[:rank, None])
    across = np.eye(len(values))[np.argmin(np.diag(b))]  # B has a zero column here, so Bv = 0.
    rows = np.vstack([alignments * along + np.sqrt(1 - alignments**2) * across, across])
    log_amplitudes = np.cumsum([0, *as_rate(beta) * np.diff(values[: rank + 1]) * ends])
    weights = (vectors[:, : rank + 1] * np.exp(log_amplitudes)) @ rows

    realised = [crossover.at for crossover in crossovers(covariance, weights, beta)]
    if len(realised) != rank or not np.allclose(realised, ends, rtol=1e-3, atol=0):
        raise InputError(
            f"these times need a mode of 1e{log_amplitudes[-1] / np.log(10):.0f}, which rounding "
            "erases; give earlier times or a diagonal covariance"
        )
    return weights


def _one_a_mode(values: Any, rank: int, what: str) -> Floats:
    array = as_weights(values, what=f"the {what}").ravel()
    if len(array) != rank:
        raise InputError(f"there are {len(array)} {what}; give {rank}, one a positive eigenvalue")
    return array


def _alignments(heights: Floats, eigenvalues: Floats) -> Floats:
    """As a column, the cosine that each mode's row must have with B's: p_k √(tr C/λ_k)."""
    limits = np.sqrt(eigenvalues / eigenvalues.sum())
    for height, limit, eigenvalue in zip(heights, limits, eigenvalues, strict=True):
        if abs(height) > limit * (1 + 1e-12):
            raise InputError(
                f"the mode of eigenvalue {eigenvalue:g} cannot have the height {height:g}; "
                f"its limit is ±{limit:.6g}"
            )
    return np.clip(heights / limits, -1, 1)[:, None]


def record_flow(recorder: Any, covariance: Any, w0: Any, beta: float, times: Any) -> None:
    """Give a `Recorder` the flow of ℓ at increasing `times`: loss, cosine, and a snapshot each.

    A snapshot is XW_t/‖W_t‖ for fixed normal inputs X. Only the length, which overflows, is lost.
    """
    weights, steps = as_weights(w0), np.atleast_1d(times)
    flow = (covariance, weights, beta, steps)
    directions, losses, cosines = flow_direction(*flow), loss_curve(*flow), cosine_curve(*flow)
    inputs = np.random.default_rng(0).normal(size=(_PROBE_ROWS, len(weights)))
    for step, direction, loss, cosine in zip(steps, directions, losses, cosines, strict=True):
        recorder.record(step, inputs @ direction, loss=loss, cosine=cosine)
