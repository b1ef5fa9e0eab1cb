"""A run's snapshots: one file a step, with an array and a checksum for each layer."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from phasescope.core.arrays import Floats
from phasescope.core.errors import InputError
from phasescope.core.history import LazySnapshots, Store
from phasescope.recording.examples import UNNAMED
from phasescope.recording.folder import RunFolder
from phasescope.recording.tensor_file import Header, checksum, opened, verify, write_tensors

_UNNAMED_ARRAY = "embeddings"


class Checksum(NamedTuple):
    """Identifies a layer's content, and is read without loading it."""

    crc32: int
    shape: tuple[int, ...]


def write_snapshot(path: Path, layers: Mapping[str, Floats], source: str | None = None) -> None:
    """Named layers get a checksum each, so that one can be read without the others."""
    facts: dict[str, Any] = {} if source is None else {"source": source}
    if UNNAMED not in layers:
        facts["layers"] = {name: checksum({name: layers[name]}, {}) for name in layers}
    write_tensors(path, {name or _UNNAMED_ARRAY: layers[name] for name in layers}, **facts)


def read_layer(path: Path, layer: str) -> tuple[Floats, Checksum]:
    name = layer or _UNNAMED_ARRAY
    with opened(path) as (file, header):
        array, expected = file.get_tensor(name), _checksums(header)[layer]
    verify(path, checksum({name: array}, {} if layer else header.facts), expected.crc32)
    return array, expected


def read_checksums(path: Path) -> dict[str, Checksum]:
    with opened(path) as (_, header):
        return _checksums(header)


def read_source(path: Path) -> str | None:
    with opened(path) as (_, header):
        return header.facts.get("source")


def _checksums(header: Header) -> dict[str, Checksum]:
    if "layers" not in header.facts:
        return {UNNAMED: Checksum(header.crc32, header.shapes[_UNNAMED_ARRAY])}
    named = dict(header.facts["layers"])
    return {name: Checksum(crc, header.shapes[name]) for name, crc in named.items()}


class PinnedSnapshots:
    """Snapshots that load on demand, and are sure to be those that the folder held at one moment.

    Each file's checksums are noted at once, and a file that differs later is refused.
    """

    def __init__(self, folder: RunFolder, steps: Sequence[float]) -> None:
        self._folder, self._steps = folder, tuple(steps)
        self._checksums = [self._current(index) for index in range(len(steps))]

    def of(self, layer: str) -> LazySnapshots:
        return LazySnapshots(len(self._steps), lambda index: self._load(index, layer))

    def store(self, layer: str) -> Store:
        return Store(self._folder.derived_for(layer), lambda index: self._fingerprint(index, layer))

    def check_unchanged(self) -> None:
        """A writer drops snapshots from the last one back, so that one tells of all."""
        if self._steps and self._current(-1) != self._checksums[-1]:
            raise self._changed(-1)

    def _current(self, index: int) -> dict[str, Checksum]:
        try:
            return read_checksums(self._folder.snapshots.at(self._steps[index]))
        except InputError:
            return {}  # The damage is reported if that snapshot is asked for.

    def _load(self, index: int, layer: str) -> Floats:
        file = self._folder.snapshots.at(self._steps[index])
        try:
            snapshot, found = read_layer(file, layer)
        except InputError as error:
            whole = self._current(index)
            if not file.exists() or (whole and layer not in whole):
                raise self._changed(index) from error
            raise
        if found != self._checksums[index].get(layer):
            raise self._changed(index)
        return snapshot

    def _fingerprint(self, index: int, layer: str) -> str:
        if layer not in self._checksums[index]:
            self._load(index, layer)  # Raises, and names the cause.
        crc32, shape = self._checksums[index][layer]
        return f"{self._steps[index]} {'x'.join(map(str, shape))} {crc32}"

    def _changed(self, index: int) -> InputError:
        return InputError(
            f"{self._folder.path} has changed since it was opened: its snapshot at "
            f"{self._steps[index]:g} was replaced or removed; open or analyse the run again"
        )
