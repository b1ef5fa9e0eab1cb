"""Which rows are copies of one another, such as a document that answers several queries."""

import numpy as np

from phasescope.core.arrays import Floats, Ints

# Copies that were embedded in different batches differ by rounding. This is the largest distance
# between copies, as a share of the cloud's radius.
TOLERANCE = 1e-4
PROJECTIONS = 4


def first_copies(z: Floats) -> Ints:
    """For each of N×d rows, the number of the first row that is identical to it.

    Rows that are all equal show a collapsed encoder and say nothing about its inputs, so each
    then counts as distinct. So do rows that are zero or not finite.
    """
    first = np.arange(len(z))
    usable = np.flatnonzero(np.isfinite(z).all(axis=1) & z.any(axis=1))
    seen: dict[bytes, int] = {}
    for row in usable.tolist():
        first[row] = seen.setdefault(z[row].tobytes(), row)
    if len(seen) < 2:
        return np.arange(len(z))
    distinct = np.array(list(seen.values()))
    merged = np.arange(len(z))
    merged[distinct] = distinct[_first_within_tolerance(z[distinct])]
    return merged[first]


def _first_within_tolerance(z: Floats) -> Ints:
    """Near copies lie close together along any direction, so only neighbours need comparing."""
    points = z.astype(np.float64) / np.abs(z).max()
    points -= points.mean(axis=0)
    limit = TOLERANCE * np.linalg.norm(points) / len(points) ** 0.5
    directions = np.random.default_rng(0).normal(size=(z.shape[1], PROJECTIONS))
    shadows = points @ (directions / np.linalg.norm(directions, axis=0))
    order = np.argsort(shadows[:, 0])
    shadows, first = shadows[order], np.arange(len(z))
    for offset in range(1, len(z)):
        close = np.abs(shadows[offset:] - shadows[:-offset]) <= limit
        if not close[:, 0].any():
            break
        places = np.flatnonzero(close.all(axis=1))
        pairs = np.sort([order[places], order[places + offset]], axis=0)
        same = np.linalg.norm(points[pairs[0]] - points[pairs[1]], axis=1) <= limit
        np.minimum.at(first, pairs[1, same], pairs[0, same])
    while (first[first] != first).any():
        first = first[first]
    return first
