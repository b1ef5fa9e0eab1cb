"""Which examples of a probe are in the training data."""

import numpy as np

from phasescope.core.arrays import Bools, Ints
from phasescope.core.training_set import Leak
from phasescope.readers.training.contents import Contents
from phasescope.recording.examples import Examples

_MIXER = 0x2545F4914F6CDD1D  # Odd, so that multiplying by it loses nothing of a hash.


class LeakSearch:
    """Hears the training data in parts, and marks the probe's examples that it holds.

    - A single example has leaked if it is anywhere in the data.
    - A query has leaked if it is a training query, or is paired with its document the other way
      round. A document that other queries share is no leak.
    - A scored pair has leaked if the two are paired there, in either order.
    """

    def __init__(self, probe: Examples, contents: Contents) -> None:
        self._probe, self._form = probe, contents.forms[0]
        self._firsts, self._pairs = _keys(probe.records, contents)
        self._found: Bools | None = None

    def look_in(self, part: Examples, contents: Contents) -> None:
        firsts, pairs = _keys(part.records, contents)
        are_pairs = part.records[0, 2] >= 0
        if self._form not in contents.forms or (self._probe.probe.pairs and not are_pairs):
            return
        if self._probe.records[0, 2] < 0:
            found = np.isin(self._firsts, contents.keys)
        else:
            found = np.isin(self._pairs, pairs) & are_pairs
            found |= np.isin(self._firsts, firsts) & self._probe.is_retrieval
        self._found = found if self._found is None else self._found | found

    @property
    def leak(self) -> Leak | None:
        """None if no part of the data could be compared with the probe."""
        if self._found is None:
            return None
        records = self._probe.records
        owners = np.arange(len(records)) if self._probe.probe.pairs else records[:, 1]
        leaked = np.unique(owners[self._found])
        rows = np.unique(records[np.isin(owners, leaked), 0])
        return Leak(leaked.tolist(), rows.tolist(), len(np.unique(owners)))


def _keys(records: Ints, contents: Contents) -> tuple[Ints, Ints]:
    """For each record, the key of its first input, and one of both that ignores their order."""
    firsts, seconds = contents.keys[records[:, 1:]].T
    return firsts, np.minimum(firsts, seconds) * _MIXER + np.maximum(firsts, seconds)
