"""The fixed sample of rows that stands in for a large probe, the same in every snapshot."""

import numpy as np

from phasescope.arrays import Ints
from phasescope.probe import Probe


def example_rows(probe: Probe, count: int) -> Ints:
    """All `count` rows but those that only trace the outline, which would bias every metric."""
    rows = np.arange(count)
    if probe.outline is None or len(probe.outline) >= count:
        return rows
    return np.setdiff1d(rows, probe.outline)


def sample_rows(probe: Probe, rows: Ints, limit: int) -> Ints:
    """At most `limit` of `rows`, in order, chosen with a fixed seed.

    Each class keeps its share, and at least one row while there is room. Rows of one group are
    drawn two at a time, so that metrics of views still find pairs.
    """
    if len(rows) <= limit:
        return rows
    random = np.random.default_rng(0)
    shuffled = random.permutation(rows)
    classes = np.zeros_like(rows) if probe.labels is None else probe.labels.codes[shuffled]
    groups = np.zeros_like(rows) if probe.groups is None else probe.groups[shuffled]
    ordered = shuffled[np.lexsort((groups, classes))]
    together = 1 if probe.groups is None else 2
    turns = []
    for size in np.unique(classes, return_counts=True)[1]:
        draws = np.arange(size) // together
        turns.append(random.permutation(draws[-1] + 1)[draws] / (draws[-1] + 1))
    return np.sort(ordered[np.argsort(np.concatenate(turns), kind="stable")[:limit]])
