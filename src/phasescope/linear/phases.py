"""The plateaus of the cosine: predicting them from the weights, and the weights from them."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from phasescope.core.arrays import Floats
from phasescope.core.errors import InputError
from phasescope.linear.cosines import mode_heights
from phasescope.linear.covariance import factor, spectrum
from phasescope.linear.inputs import as_rate, as_weights
from phasescope.linear.modes import Modes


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
    heights = mode_heights(covariance, modes)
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
