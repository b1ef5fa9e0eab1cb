"""Whether row i is the same example in every snapshot."""

import numpy as np

from phasescope.arrays import Floats
from phasescope.geometry import cka
from phasescope.history import Snapshots

_PAIRS = 7
_ROWS = 500
_COLUMNS = 256
_SHUFFLES = 20
# With fewer rows, shuffles agree with the next snapshot too often for a verdict.
_FEWEST_ROWS = 20
# Rows that correspond beat their shuffles by tens of standard deviations.
_MARGIN = 4.0


def rows_correspond(snapshots: Snapshots) -> bool:
    """False if most neighbouring snapshots are no more alike than with their rows shuffled."""
    if len(snapshots) < 2:
        return True
    starts = np.unique(np.linspace(0, len(snapshots) - 2, _PAIRS).astype(int)).tolist()
    unrelated = sum(_unrelated(snapshots[start], snapshots[start + 1]) for start in starts)
    return 2 * unrelated <= len(starts)


def _unrelated(first: Floats, second: Floats) -> bool:
    if len(first) < _FEWEST_ROWS:
        return False
    random = np.random.default_rng(0)
    rows = random.permutation(len(first))[:_ROWS]
    a, b = first[rows], second[rows]
    if a.shape[1] > _COLUMNS:
        sketch = random.normal(size=(a.shape[1], _COLUMNS))
        a, b = a @ sketch, b @ sketch
    shuffled = [cka(random.permutation(a), b) for _ in range(_SHUFFLES)]
    return bool(cka(a, b) <= np.mean(shuffled) + _MARGIN * np.std(shuffled))
