"""The exact zero-one risk, from one sort of each anchor's similarities, in NumPy alone.

A positive that beats r of its anchor's m negatives wins binom(r, k) of the binom(m, k) tuples. A
similarity, whether it is a positive's, and its column are packed into one integer, so that after
sorting, the place of a positive tells r. The cost is O(N² log N) at any k.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from phasescope.core.arrays import Floats, Ints
from phasescope.geometry.sphere import unit_rows
from phasescope.risk.estimate import DECIMALS, Progress, RowRisks
from phasescope.risk.loss import TIE_TOLERANCE
from phasescope.risk.sample import Classes, Sample

PAIRS_AT_ONCE = 2**16  # Small enough for the cache.
FEWEST_ANCHORS = 32  # With fewer, a matrix product waits on memory.
COARSE = 2**18  # As many levels as float32 tells apart. For 2,048 rows, keys then fit in 32 bits.
AS_FLOAT = 2**62 + 2**53  # Added to any 64-bit key, it gives the bits of a positive, normal float.
NARROW = 0.1  # Cosines that all lie within this of each other need more digits than float32 has.


class Similarities(NamedTuple):
    """How near each of N columns is to each of N anchors.

    Attributes:
        of: For a slice of anchors and a factor, their similarities in −1…1 times that factor.
        levels: Similarities are rounded to multiples of 1/levels, and equal ones are tied.
        allowance: By how many more levels a positive must lead.
        reach: The product of two rows of length 1 that a similarity of 1 stands for.
    """

    of: Callable[[slice, float], Floats]
    levels: int = COARSE
    allowance: int = 0
    reach: float = 1.0


def precise(sample: Sample) -> Similarities:
    """Dot products in float64, to TIE_TOLERANCE of the anchor's length times the longest key's."""
    queries = unit_rows(sample.queries)
    keys = np.ascontiguousarray(sample.keys.T / (sample.norms[1].max() or 1))
    levels = min(round(1 / TIE_TOLERANCE), 2**59 // len(queries))
    return Similarities(lambda rows, factor: (queries[rows] * factor) @ keys, levels, allowance=1)


def cosines(points: Floats) -> Similarities:
    """Cosines in float32, as a plain product where that is precise enough."""
    units = unit_rows(points).astype(np.float32, copy=False)
    if np.ptp(units @ units[0]) > NARROW:
        return _coarse(units @ units.T, 1.0)
    return products(unit_rows(points.astype(np.float64)))


def products(points: Floats) -> Similarities:
    """Dot products in float32. u·v is u·(v − mean) plus a constant for each anchor u, and centring
    keeps the digits in which the columns v differ."""
    scaled = points.astype(np.float64) / (np.linalg.norm(points, axis=1).max() or 1)
    mean = scaled.mean(axis=0)
    offsets = scaled - mean
    shifts = offsets @ mean
    reach = float(np.einsum("nd,nd->n", offsets, offsets).max() + np.abs(shifts).max())
    offsets = offsets.astype(np.float32)
    values = offsets @ offsets.T
    values += shifts.astype(np.float32)
    return _coarse(values, reach)


def nearness(points: Floats) -> Similarities:
    """u·v − ‖v‖²/2, which orders the columns v as their Euclidean distances from the row u do."""
    scaled = points.astype(np.float64) / (np.abs(points).max() or 1)
    offsets = (scaled - scaled.mean(axis=0)).astype(np.float32)
    squares = np.einsum("nd,nd->n", offsets, offsets)
    values = offsets @ offsets.T
    values -= squares / 2
    return _coarse(values, 1.5 * float(squares.max()))


def _coarse(values: Floats, reach: float) -> Similarities:
    reach = max(reach, TIE_TOLERANCE * COARSE)
    return Similarities(lambda rows, factor: values[rows] * np.float32(factor / reach), reach=reach)


def row_risks(
    similar: Similarities,
    classes: Classes,
    progress: Progress | None = None,
    *,
    influence: bool = True,
) -> RowRisks:
    """Average over every tuple of an anchor, a positive and k negatives. Ties are losses.

    Without `influence`, the negatives' part is not computed: `as_negative` and `rivals`.
    """
    count, codes = len(classes), classes.codes
    members = classes.counts[codes]
    positives = np.ones_like(members) if classes.paired else np.maximum(members - 1, 1)
    negatives = count - members
    win_table, share_table, tops = _tables(negatives, positives, classes.k)
    won, won_as_positive, spoiled = np.zeros((3, count))
    rivals = np.full(count, -1)
    flag = 1 << _column_bits(classes)
    for anchors, keys in _sorted_keys(similar, classes):
        is_own = np.bitwise_and(keys, flag, out=np.empty(keys.shape, bool), casting="unsafe")

        # A row begins with its class's columns that are no positives. The rest follow by rank.
        places, sizes = np.flatnonzero(is_own), members[anchors]
        firsts, turns = np.cumsum(sizes) - sizes, np.arange(len(places))
        outranked = places - turns
        cells = np.repeat(tops[anchors] + np.arange(len(sizes)) * count - firsts, sizes) - outranked
        idle = turns < np.repeat(firsts + sizes - 1, sizes) if classes.paired else firsts
        cells[idle] = 0
        wins = win_table[cells]
        won[anchors] = np.add.reduceat(wins, firsts)
        won_as_positive += np.bincount(keys.ravel()[places] & (flag - 1), wins, count)
        if progress:
            progress(anchors.stop, count)
        if not influence:
            continue
        columns = np.bitwise_and(keys.ravel(), flag - 1, dtype=np.intp)

        # A negative takes part in the wins of the positives that rank above it.
        shares = share_table[cells]
        above = np.cumsum(shares)
        above -= np.repeat(above[firsts] - shares[firsts], sizes)
        if classes.paired:  # A row may begin with negatives, which no positive ranks above.
            starts = np.arange(len(sizes)) * count
            above, edges = np.insert(above, firsts, 0), np.insert(places, firsts, starts)
        else:
            edges = places
        shares = np.repeat(above, np.diff(edges, append=keys.size))
        shares[places] = 0
        spoiled += np.bincount(columns, shares, count)

        nearest = is_own.argmin(axis=1)
        found = columns[np.arange(len(sizes)) * count + nearest]
        rivals[anchors] = np.where(nearest < sizes, found, -1)

    expected = np.bincount(codes, won / np.maximum(negatives, 1))
    as_negative = classes.k * (expected.sum() - expected[codes] - spoiled)
    missing = np.where(classes.feasible[codes], 0.0, np.nan)
    as_anchor = np.clip(1 - won, 0, 1).round(DECIMALS) + missing
    return RowRisks(classes, as_anchor, 1 - won_as_positive + missing, as_negative, rivals)


def _tables(negatives: Ints, positives: Ints, k: int) -> tuple[Floats, Floats, Ints]:
    """What a positive that beats r negatives adds to its anchor's wins, and that divided by r.

    Anchors with m negatives share a stretch of each table, for r = 0…m, whose last place is the
    third result. The ratio of binomials is a running product, which cannot overflow.
    """
    sizes, examples, stretches = np.unique(negatives, return_index=True, return_inverse=True)
    wins = []
    for m, anchor in zip(sizes.tolist(), examples, strict=True):
        r = np.arange(m, 0, -1)
        wins.append(np.cumprod(np.r_[(m >= k) / positives[anchor], np.maximum(r - k, 0) / r])[::-1])
    shares = [table / np.maximum(np.arange(len(table)), 1) for table in wins]
    return np.concatenate(wins), np.concatenate(shares), (np.cumsum(sizes + 1) - 1)[stretches]


def _sorted_keys(similar: Similarities, classes: Classes) -> Iterator[tuple[slice, Ints]]:
    """Blocks of anchors, each with its columns from nearest to farthest; negatives first if equal.

    From its highest bit down, a key holds the level, the flag of a classmate, and the column.
    """
    count, bits = len(classes), _column_bits(classes)
    kind: Any = np.int32 if similar.levels << (bits + 1) <= 2**30 else np.int64
    codes = classes.codes.astype(np.min_scalar_type(len(classes.counts)))
    columns = np.arange(count, dtype=kind)
    # Many processors sort 64-bit floats faster than such integers, and positive ones sort alike.
    low_bits, sorted_as = (columns, kind) if kind is np.int32 else (columns + AS_FLOAT, np.float64)
    flag = kind((2 * similar.allowance + 1) << bits)
    at_once = max(FEWEST_ANCHORS, PAIRS_AT_ONCE // count)
    for start in range(0, count, at_once):
        anchors = slice(start, min(start + at_once, count))
        levels = similar.of(anchors, -similar.levels)
        keys: Ints = np.rint(levels, out=levels).astype(kind)
        idle: Any = np.arange(len(keys)), columns[anchors]
        if classes.paired:  # There the diagonal is the positive, and its copies play no part.
            idle = (codes[anchors, None] == codes) & (columns[anchors, None] != columns)
        keys[idle] = -2 * similar.levels
        keys <<= bits + 1
        keys += low_bits
        keys += (codes[anchors, None] == codes) * flag
        keys.view(sorted_as).sort(axis=1)
        yield anchors, keys


def _column_bits(classes: Classes) -> int:
    return (len(classes) - 1).bit_length()
