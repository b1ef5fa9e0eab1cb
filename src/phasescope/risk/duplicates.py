"""Which rows are copies of one another, such as a document that answers several queries."""

from collections.abc import Callable

import numpy as np

from phasescope.core.arrays import Bools, Floats, Ints, spaced_rows

# Copies that were embedded in different batches differ by rounding. This is the largest distance
# between copies, as a share of the cloud's radius.
TOLERANCE = 1e-4
PROJECTIONS = 8
ROWS_AT_ONCE = 2_048


def first_copies(z: Floats) -> Ints:
    """For each of N×d rows, the number of the first row that is identical to it.

    Rows that are all equal show a collapsed encoder and say nothing about its inputs, so each
    then counts as distinct. So do rows that are zero or not finite. `z` is never copied whole.
    """
    first = np.arange(len(z))
    sample = spaced_rows(z).astype(np.float64)
    if not len(sample := sample[np.isfinite(sample).all(axis=1)]):
        return first
    scale, origin = np.abs(sample).max() or 1.0, sample[0].astype(z.dtype)
    limit = TOLERANCE * np.sqrt((sample / scale).var(axis=0).sum())
    directions = np.random.default_rng(0).normal(size=(z.shape[1], PROJECTIONS))
    directions = (directions / np.linalg.norm(directions, axis=0)).astype(np.result_type(z, "f4"))
    with np.errstate(invalid="ignore", over="ignore"):
        parts = (z[start : start + ROWS_AT_ONCE] for start in range(0, len(z), ROWS_AT_ONCE))
        shadows = np.concatenate([(part - origin) @ directions for part in parts]) / scale
    usable = np.isfinite(shadows).all(axis=1)
    maybe_zero = np.flatnonzero(z[:, 0] == 0)
    usable[maybe_zero] &= z[maybe_zero].any(axis=1)
    rows = np.flatnonzero(usable)
    rows = rows[np.argsort(shadows[rows, 0])]
    # Along a random direction, copies lie within their distance over √d, give or take 6 times that.
    reach = limit * min(1, 6 / z.shape[1] ** 0.5) + 1e-12

    def are_same(left: Ints, right: Ints) -> Bools:
        return np.asarray(np.linalg.norm((z[left] - z[right]) / scale, axis=1) <= limit)

    leaders = _leaders(rows, shadows[rows].T.copy(), reach, are_same)
    if len(np.unique(leaders)) < 2:
        return first
    lowest = np.full(len(rows), len(z))
    np.minimum.at(lowest, leaders, rows)
    first[rows] = lowest[leaders]
    return first


def _leaders(
    rows: Ints, shadows: Floats, reach: float, are_same: Callable[[Ints, Ints], Bools]
) -> Ints:
    """For rows in order of their first shadow, the place of the last one that is a copy of each.

    Copies lie close together along any direction, so only neighbours in that order are compared.
    """
    leaders, seeking, offset = np.arange(len(rows)), np.arange(len(rows)), 0
    while len(seeking):
        offset += 1
        seeking = seeking[seeking + offset < len(rows)]
        seeking = close = seeking[shadows[0, seeking + offset] - shadows[0, seeking] <= reach]
        for shadow in shadows[1:]:
            close = close[np.abs(shadow[close + offset] - shadow[close]) <= reach]
        for start in range(0, len(close), ROWS_AT_ONCE):
            some = close[start : start + ROWS_AT_ONCE]
            leaders[some] += offset * are_same(rows[some], rows[some + offset])
        seeking = seeking[leaders[seeking] == seeking]
    while (leaders[leaders] != leaders).any():
        leaders = leaders[leaders]
    return leaders
