"""Training rows that contradict each other, found from their hashes alone."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np

from phasescope.core.arrays import Ints
from phasescope.core.training_set import Duplicate

MOST_GROUPS, MOST_ROWS = 200, 20


def duplicates_of(
    kind: Literal["labels", "document"],
    table: Ints,
    names: Mapping[int, str],
    labels: Sequence[str],
) -> tuple[list[Duplicate], int]:
    """The largest groups of rows that share a key and differ otherwise, and the rows in all such.

    Args:
        table: N×3 of a row's number, its key, and what may differ: its label's place in `labels`,
            or for a document the row's number again.
        names: For some keys, what to call them.
    """
    rows, keys, others = table[np.argsort(table[:, 1], kind="stable")].T
    starts = np.flatnonzero(np.r_[True, keys[1:] != keys[:-1]])
    differ = np.minimum.reduceat(others, starts) < np.maximum.reduceat(others, starts)
    sizes = np.diff(starts, append=len(keys))
    count = len(np.unique(rows[np.repeat(differ, sizes)]))  # A row may have several documents.
    starts, sizes = starts[differ], sizes[differ]
    groups = []
    for group in np.lexsort((rows[starts], -sizes))[:MOST_GROUPS]:
        own = slice(starts[group], starts[group] + sizes[group])
        given = [labels[code] for code in np.unique(others[own])] if kind == "labels" else []
        name, first = names.get(int(keys[own.start]), ""), rows[own][:MOST_ROWS].tolist()
        groups.append(Duplicate(kind, first, int(sizes[group]), name, given))
    return groups, count
