"""The exact zero-one risk of a few thousand rows, from one sort of each row's similarities.

This is `risk.assess` in NumPy alone, so that an analysis need not load a compiler. A similarity,
whether it is a positive's, and its column are packed into one integer. After sorting, the place
of a positive tells how many negatives it beats.
"""

from typing import NamedTuple

import numpy as np

from phasescope.core.arrays import Floats, Ints
from phasescope.risk.estimate import DECIMALS
from phasescope.risk.loss import TIE_TOLERANCE
from phasescope.risk.sample import Classes, unit_rows

PAIRS_AT_ONCE = 2**16  # Small enough for the cache.
LEVELS = 2**18  # Similarities closer than 1/LEVELS of their reach count as tied.
NARROW = 0.1  # Cosines that all lie within this of each other need more digits than float32 has.


class Similarities(NamedTuple):
    """N×N values that order each row's columns by how near they are, and a limit on their size."""

    values: Floats
    reach: float


class RowRisks(NamedTuple):
    """The part that each of N rows plays in the risk.

    Attributes:
        as_anchor: The mean loss of its own tuples; NaN if it has none.
        as_positive: The mean loss of the tuples in which it is the positive.
        as_negative: How much its presence among the negatives adds to the anchors' losses, in sum.
        rivals: The nearest row of another class; −1 if every positive is nearer.
    """

    as_anchor: Floats
    as_positive: Floats
    as_negative: Floats
    rivals: Ints


def similarities(points: Floats) -> Similarities:
    """Cosines in float32, as a plain product where that is precise enough."""
    squares = np.einsum("nd,nd->n", points, points)
    if 1e-30 < squares.min() <= squares.max() < 1e30:
        units = (points * squares[:, None] ** -0.5).astype(np.float32, copy=False)
        if np.ptp(units @ units[0]) > NARROW:
            return Similarities(units @ units.T, 1.0)
    # u·v is u·(v − mean) plus a constant for each row, and centring keeps the digits that differ.
    units = unit_rows(points.astype(np.float64))
    mean = units.mean(axis=0)
    offsets = units - mean
    shifts = offsets @ mean
    reach = float(np.einsum("nd,nd->n", offsets, offsets).max() + np.abs(shifts).max())
    offsets = offsets.astype(np.float32)
    values = offsets @ offsets.T
    values += shifts.astype(np.float32)
    return Similarities(values, max(reach, TIE_TOLERANCE * LEVELS))


def nearness(points: Floats) -> Similarities:
    """u·v − ‖v‖²/2, which orders the columns v as their Euclidean distances from the row u do."""
    scaled = points.astype(np.float64) / (np.abs(points).max() or 1)
    offsets = (scaled - scaled.mean(axis=0)).astype(np.float32)
    squares = np.einsum("nd,nd->n", offsets, offsets)
    values = offsets @ offsets.T
    values -= squares / 2
    return Similarities(values, max(1.5 * float(squares.max()), TIE_TOLERANCE * LEVELS))


def row_risks(similar: Similarities, classes: Classes) -> RowRisks:
    """Average over every tuple of an anchor, a positive and k negatives. Ties are losses."""
    count, k, codes = len(classes), classes.k, classes.codes
    positives = classes.counts[codes] - 1
    negatives = count - 1 - positives
    subsets = np.prod(np.maximum(np.arange(count)[:, None] - np.arange(k), 0.0), axis=1)
    # A positive that beats r negatives wins subsets[r] of its anchor's tuples, each of this weight.
    weights = classes.feasible[codes] / np.maximum(subsets[negatives] * positives, 1)
    bits = (count - 1).bit_length()
    kind = np.int32 if LEVELS << (bits + 1) <= 2**30 else np.int64
    is_member = np.arange(len(classes.counts))[:, None] == codes
    low_bits = is_member.astype(kind) << bits | np.arange(count, dtype=kind)
    won, won_as_positive, spoiled = np.zeros((3, count))
    rivals = np.empty(count, dtype=np.int64)
    at_once = max(1, PAIRS_AT_ONCE // count)
    for start in range(0, count, at_once):
        anchors = np.arange(start, min(start + at_once, count))
        keys = _sorted_keys(similar, low_bits[codes[anchors]], anchors, bits)
        is_own = (keys & (1 << bits)) != 0
        columns = (keys & ((1 << bits) - 1)).astype(np.intp).ravel()

        # Each anchor comes first in its own row, and its positives follow among the negatives.
        places, sizes = np.flatnonzero(is_own), positives[anchors] + 1
        firsts = np.cumsum(sizes) - sizes
        outranked = places - np.arange(len(places))
        beaten = np.repeat(negatives[anchors] + outranked[firsts], sizes) - outranked
        wins = subsets[beaten] * np.repeat(weights[anchors], sizes)
        wins[firsts] = 0
        won[anchors] = np.add.reduceat(wins, firsts)
        won_as_positive += np.bincount(columns[places], wins, count)

        # A negative takes part in the wins of the positives that rank above it.
        above = np.cumsum(wins / np.maximum(beaten, 1))
        above -= np.repeat(above[firsts], sizes)
        shares = np.repeat(above, np.diff(places, append=keys.size))
        shares[places] = 0
        spoiled += np.bincount(columns, shares, count)

        nearest = is_own.argmin(axis=1)
        found = columns[np.arange(len(anchors)) * count + nearest]
        rivals[anchors] = np.where(nearest < sizes, found, -1)

    expected = np.bincount(codes, won / negatives)
    as_negative = k * (expected.sum() - expected[codes] - spoiled)
    missing = np.where(classes.feasible[codes], 0.0, np.nan)
    as_anchor = np.clip(1 - won, 0, 1).round(DECIMALS) + missing
    return RowRisks(as_anchor, 1 - won_as_positive + missing, as_negative, rivals)


def _sorted_keys(similar: Similarities, low_bits: Ints, anchors: Ints, bits: int) -> Ints:
    """Each anchor's columns from nearest to farthest, with negatives first among equals."""
    levels = similar.values[anchors[0] : anchors[-1] + 1] * np.float32(-LEVELS / similar.reach)
    keys = np.rint(levels, out=levels).astype(low_bits.dtype)
    keys[np.arange(len(anchors)), anchors] = -2 * LEVELS
    keys <<= bits + 1
    keys |= low_bits
    keys.sort(axis=1)
    return keys
