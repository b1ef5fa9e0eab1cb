"""The noise of a run: how its size varies over time, and the ways it may be correlated."""

from functools import lru_cache
from itertools import combinations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from phasescope.core.arrays import Floats

WINDOW = 31  # Readings over which the size of the noise is taken to be steady.
OUTLIER = 3.5  # Times the local median, which Gaussian noise exceeds in 2% of its readings.
TIME_SCALES = (0.0, 1.5, 6.0, np.inf)  # Of correlations, in readings: none, short, long, a walk.


def noise_scale(
    times: Floats, points: Floats, trends: Floats, floor: Floats
) -> tuple[Floats, float]:
    """The size of the noise at each reading, and the share of it that is assumed but not seen.

    A run that is still falling from its first weights is rougher than R×T smooth `trends` can
    explain. So the opening counts as noise that can only die away.
    """
    each = _roughness(times, points, trends, float(np.median(floor)))
    typical = np.maximum(np.median(each, axis=0), np.median(floor))
    rough = np.sqrt(np.mean((each * (typical[0] / typical)) ** 2, axis=1))
    opening = np.minimum.accumulate(running_median(rough, 5))
    ordinary = np.minimum(rough, OUTLIER * running_median(rough, WINDOW))
    steady = np.sqrt(_smoother(len(times)) @ ordinary**2)
    scale = np.maximum(np.maximum(steady, opening), floor)
    seen = np.mean((np.minimum(rough, np.maximum(ordinary, opening)) / scale) ** 2)
    return scale, max(1 - float(seen), 1e-6)


def _roughness(times: Floats, points: Floats, trends: Floats, floor: float) -> Floats:
    """How far each of T×k points lies off its neighbours' line, beyond the bend of a trend."""
    gaps = np.diff(times)
    share = (gaps[:-1] / (gaps[:-1] + gaps[1:]))[:, None]
    off_line, bends = (
        curves[1:-1] - (1 - share) * curves[:-2] - share * curves[2:]
        for curves in (points, trends.T)
    )
    noise = max(float(np.median(np.abs(off_line))), floor) / max(float(np.ptp(points)), floor)
    ridge = bends.T @ bends + noise**2 * np.eye(len(trends))
    rough = np.abs(off_line - bends @ np.linalg.solve(ridge, bends.T @ off_line))
    return np.concatenate([rough[:1], rough, rough[-1:]])


def running_median(values: Floats, window: int) -> Floats:
    """The median of an odd number of values around each, mirrored at the ends."""
    reach = min(window // 2, len(values) - 1)
    padded = np.concatenate([values[reach:0:-1], values, values[-2 : -reach - 2 : -1]])
    return np.sort(sliding_window_view(padded, 2 * reach + 1), axis=1)[:, reach]


@lru_cache(maxsize=4)
def noise_spectra(count: int) -> tuple[Floats, Floats]:
    """H×`count` variances of the sine coefficients of the moves, one row for each kind of noise.

    The first kind is white. The others are correlated from one of `TIME_SCALES` up to a longer
    one, as an AR(1) process or a random walk under white noise, and as the same smoothed once more
    by momentum. Each has unit roughness. The second table is the part that never returns.
    """
    white = 2 - 2 * np.cos(np.pi * np.arange(1, count + 1) / (count + 1))
    spectra, walks = [white], [0 * white]
    for short, long in combinations(TIME_SCALES, 2):
        for order in (1, 2) if long == TIME_SCALES[1] else (1,):
            correlated = white / (white + long**-2) ** order
            spectra.append(correlated + short ** (2 * order) * white)
            walks.append(correlated * np.isinf(long))
    unit = np.mean(np.array(spectra) * white / 4, axis=1, keepdims=True)
    return np.array(spectra) / unit, np.array(walks) / unit


@lru_cache(maxsize=4)
def _smoother(count: int) -> Floats:
    index = np.arange(count)
    weights = np.exp(-np.minimum((np.subtract.outer(index, index) / (WINDOW / 3)) ** 2 / 2, 200))
    return weights / weights.sum(axis=1, keepdims=True)
