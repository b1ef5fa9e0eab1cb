"""The noise of a run: how its size varies over time, and the ways it may be correlated."""

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d, median_filter

from phasescope.arrays import Floats

WINDOW = 31  # Readings over which the size of the noise is taken to be steady.
OUTLIER = 3.5  # Times the local median: rougher than this is a step or a spike, not noise.
OPENING = 0.5  # Of the move from one reading to the next.
CHANCE_VARIANCE = 0.02  # Of the log of the noise's estimated size, when that is really steady.
MEMORIES = (0.5, 0.75, 0.9, 0.97)
CORRELATED_SHARES = (1.0, 0.3, 0.05)


def roughness(times: Floats, points: Floats) -> Floats:
    """The local size of the noise in T×k points: how far they lie off their neighbours' line."""
    gaps = np.diff(times)
    share = (gaps[:-1] / (gaps[:-1] + gaps[1:]))[:, None]
    off_line = points[1:-1] - (1 - share) * points[:-2] - share * points[2:]
    rough = np.pad(np.linalg.norm(off_line, axis=1), 1, mode="edge")
    rough = np.minimum(rough, OUTLIER * median_filter(rough, WINDOW, mode="mirror"))
    level = np.log(gaussian_filter1d(rough**2, WINDOW / 2, mode="mirror") + 1e-30) / 2
    # Chance ups and downs of the estimate would make quiet stretches look eventful.
    trust = 1 - CHANCE_VARIANCE / max(level.var(), CHANCE_VARIANCE)
    return np.exp(level.mean() + trust * (level - level.mean()))


def opening_tolerance(points: Floats) -> Floats:
    """How much may go unexplained while the run is still slowing down from its start."""
    moves = np.pad(np.linalg.norm(np.diff(points, axis=0), axis=1), (0, 1), mode="edge")
    # Five moves at a time, so that a chance lull does not end the opening. In one dimension their
    # median is enough, which an early step does not raise.
    if points.shape[1] == 1:
        return OPENING * np.minimum.accumulate(median_filter(moves, 5, mode="nearest"))
    return OPENING * np.minimum.accumulate(maximum_filter1d(moves, 5))


def noise_spectra(count: int) -> Floats:
    """H×T variances of the cosine coefficients, one row for each kind of noise.

    The kinds are white noise, AR(1) noise alone or under white noise, and AR(1) noise smoothed
    once more. Each is scaled to unit roughness, as `roughness` measures it.
    """
    cosine = np.cos(np.pi * np.arange(count) / count)
    spectra = [np.ones(count)]
    for memory in MEMORIES:
        correlated = 1 / (1 - 2 * memory * cosine + memory**2)
        spectra += [share * correlated + 1 - share for share in CORRELATED_SHARES]
        spectra += [correlated**2]
    stacked = np.array(spectra)
    return stacked / (stacked * (1 - cosine) ** 2).mean(axis=1, keepdims=True)
