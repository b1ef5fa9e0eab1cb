"""Snapshots that load on demand, and are sure to be those that the folder held at one moment."""

from collections.abc import Sequence

from phasescope.core.arrays import Floats
from phasescope.core.errors import InputError
from phasescope.core.history import LazySnapshots, Store
from phasescope.recording.folder import RunFolder
from phasescope.recording.snapshot_file import Stamp, read_layer, read_stamps


class StampedSnapshots:
    """Notes each file's checksums when it is made, and refuses a file that differs later."""

    def __init__(self, folder: RunFolder, steps: Sequence[float]) -> None:
        self._folder, self._steps = folder, tuple(steps)
        self._stamps = [self._current(index) for index in range(len(steps))]

    def of(self, layer: str) -> LazySnapshots:
        return LazySnapshots(len(self._steps), lambda index: self._load(index, layer))

    def store(self, layer: str) -> Store:
        return Store(self._folder.derived_for(layer), lambda index: self._fingerprint(index, layer))

    def check_unchanged(self) -> None:
        """A writer drops snapshots from the last one back, so that one tells of all."""
        if self._steps and self._current(-1) != self._stamps[-1]:
            raise self._changed(-1)

    def _current(self, index: int) -> dict[str, Stamp]:
        try:
            return read_stamps(self._folder.snapshots.at(self._steps[index]))
        except InputError:
            return {}  # The damage is reported if that snapshot is asked for.

    def _load(self, index: int, layer: str) -> Floats:
        file = self._folder.snapshots.at(self._steps[index])
        try:
            snapshot, stamp = read_layer(file, layer)
        except InputError as error:
            whole = self._current(index)
            if not file.exists() or (whole and layer not in whole):
                raise self._changed(index) from error
            raise
        if stamp != self._stamps[index].get(layer):
            raise self._changed(index)
        return snapshot

    def _fingerprint(self, index: int, layer: str) -> str:
        if layer not in self._stamps[index]:
            self._load(index, layer)  # Raises, and names the cause.
        crc32, shape = self._stamps[index][layer]
        return f"{self._steps[index]} {'x'.join(map(str, shape))} {crc32}"

    def _changed(self, index: int) -> InputError:
        return InputError(
            f"{self._folder.path} has changed since it was opened: its snapshot at "
            f"{self._steps[index]:g} was replaced or removed; open or analyse the run again"
        )
