"""Whether row i is the same example in every snapshot."""

from dataclasses import replace

import numpy as np

from phasescope.core.arrays import Floats
from phasescope.core.history import History, Snapshots
from phasescope.core.probe import Probe
from phasescope.geometry.procrustes import unit_cloud

_PAIRS = 7
_FEWEST_PAIRS = 3
_ROWS = 500
_COLUMNS = 64
_SHUFFLES = 20
# With fewer rows, shuffles agree with the next snapshot too often for a verdict.
_FEWEST_ROWS = 20
# Rows that correspond beat their shuffles by tens of standard deviations, and others by a few.
_MARGIN = 8.0
# A cloud that has shrunk to less than this share of its size may hold nothing but noise.
_SHRUNK = 0.05
_UNPAIRED = (
    "Rows do not correspond from one snapshot to the next, so only metrics that need no pairing "
    "are used, and transitions are sought in the singular values. Embedding the same examples in "
    "the same order each time shows much more."
)


def with_pairing_checked(history: History) -> History:
    """The history, marked as unpaired if its rows change from one snapshot to the next."""
    if history.paired and rows_correspond(history.snapshots):
        return history
    # Labels and latents belong to rows, so they mean nothing once the rows change.
    return replace(history, paired=False, probe=Probe(), notes=(*history.notes, _UNPAIRED))


def rows_correspond(snapshots: Snapshots) -> bool:
    """False if, throughout the run, a snapshot is no more like the next than its shuffles are.

    Damage to a model can make two snapshots unrelated too, so it takes several such pairs and no
    pair that is clearly alike. Snapshots that have collapsed or are not finite say nothing.
    """
    if len(snapshots) < 2:
        return True
    starts = np.unique(np.linspace(0, len(snapshots) - 2, _PAIRS).astype(int)).tolist()
    pairs = [(_excerpt(snapshots[start]), _excerpt(snapshots[start + 1])) for start in starts]
    pairs = [pair for pair in pairs if all(np.isfinite(z).all() for z in pair)]
    sizes = [min(np.ptp(z, axis=0).max() for z in pair) for pair in pairs]
    least = _SHRUNK * max(sizes, default=0)
    telling = [pair for pair, size in zip(pairs, sizes, strict=True) if size > least]
    return len(telling) < _FEWEST_PAIRS or any(_alike(*pair) for pair in telling)


def _excerpt(z: Floats) -> Floats:
    """The same few rows and columns of every snapshot."""
    random = np.random.default_rng(0)
    return z[np.ix_(random.permutation(len(z))[:_ROWS], random.permutation(z.shape[1])[:_COLUMNS])]


def _alike(first: Floats, second: Floats) -> bool:
    if len(first) != len(second) or len(first) < _FEWEST_ROWS:
        return len(first) == len(second)
    random = np.random.default_rng(0)
    a, b = unit_cloud(first), unit_cloud(second)
    shuffled = [np.sum((random.permutation(a).T @ b) ** 2) for _ in range(_SHUFFLES)]
    return bool(np.sum((a.T @ b) ** 2) > np.mean(shuffled) + _MARGIN * np.std(shuffled))
