"""The scalars in TensorBoard's event files, each record checked against its checksum."""

import re
import struct
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from phasescope.core.errors import InputError, import_extra
from phasescope.core.history import History
from phasescope.readers import names
from phasescope.readers.files import itemize, reading
from phasescope.readers.logs.readings import Readings, history_of_readings, main_curve, on_one_clock

# A record is its length, that length's checksum, the bytes, and their checksum.
_OPENING, _CLOSING = struct.Struct("<QI"), struct.Struct("<I")
_LARGEST_SCALARS_BYTES = 2**16  # Larger records hold images or graphs, and are passed over.
_RECORDS_AT_ONCE = 4096
_FEWEST_WORTH_AN_ARRAY = 16
_CHECKSUM_MASK = 0xA282EAD8
# For each tag: the place, the step and the value of each reading.
_Points = defaultdict[str, list[tuple[float, int, float]]]


class NoScalars(InputError):
    """Event files hold no curves, as when a writer logged only embeddings."""


def is_event_file(path: Path) -> bool:
    return "tfevents" in path.name.lower()


def read_events(files: Sequence[Path], source: Path, run: str | None) -> History:
    """Read the files of one run. Their names hold the time, so a resumed run's sort last.

    `add_scalars` and Keras write to subfolders, which then are a part of a curve's name.
    """
    folder = source if source.is_dir() else source.parent
    notes = [f"{len(files)} TensorBoard event file(s)."]
    by_folder: defaultdict[Path, _Points] = defaultdict(lambda: defaultdict(list))
    others: dict[str, None] = {}
    for file in sorted(files, key=lambda file: names.natural_order(str(file))):
        with reading(file):
            _read_file(file, by_folder[file.parent], others, notes)
    logged = {
        "/".join([*place.relative_to(folder).parts, tag]): Readings(*np.array(points).T.copy())
        for place, tags in by_folder.items()
        for tag, points in tags.items()
        if points
    }
    if not logged:
        raise NoScalars(f"{source} holds no scalars; log some with add_scalar")
    if others:
        notes.append(f"Not used, as they are not single numbers: {itemize(others)}.")
    for name, readings in logged.items():  # Keras logs each validation again, by its iteration.
        twin = logged.get(re.sub(r"evaluation_(.*)_vs_iterations$", r"epoch_\1", name), readings)
        if len(twin.steps) == len(readings.steps):
            logged[name] = readings._replace(steps=twin.steps)
    logged, moved = on_one_clock(logged)
    # Keras calls its curves `epoch_loss` and so on, and counts their steps in epochs.
    of_keras = ("train/epoch_", "epoch_") if "keras" in others else "train/epoch_"
    unit = "epoch" if main_curve(logged).startswith(of_keras) else "step"
    history = history_of_readings(logged, folder.resolve().name, unit, str(source), run)
    return replace(history, notes=(*notes, *moved, *history.notes))


def _read_file(file: Path, points: _Points, others: dict[str, None], notes: list[str]) -> None:
    """A reading's place is its time of day, held back from ever falling within one folder."""
    tensors = import_extra("tensorboard.util.tensor_util", extra="tensorboard")
    messages = import_extra("tensorboard.compat.proto.event_pb2", extra="tensorboard")
    place = max((readings[-1][0] for readings in points.values() if readings), default=0.0)
    for event in map(messages.Event.FromString, _read_records(file, notes)):
        if event.session_log.status == messages.SessionLog.START and _purge(points, event.step):
            notes.append(f"A restart voided what had been logged from step {event.step} on.")
        place = max(event.wall_time, place + 1e-6)
        for value in event.summary.value:
            if (number := _scalar(value, tensors)) is not None:
                points[value.tag].append((place, event.step, number))
            elif not value.tag.startswith("_hparams_"):
                others[value.tag] = None


def _purge(points: _Points, step: int) -> bool:
    """Honour the writer's `purge_step`, as TensorBoard does. Returns whether anything went."""
    before = sum(map(len, points.values()))
    for readings in points.values():
        readings[:] = [point for point in readings if point[1] < step]
    return sum(map(len, points.values())) < before


def _scalar(value: Any, tensors: Any) -> float | None:
    if value.HasField("simple_value"):
        return value.simple_value
    if not value.HasField("tensor") or value.tensor.tensor_shape.dim:
        return None
    array = tensors.make_ndarray(value.tensor)
    return float(array) if array.dtype.kind in "fiu" else None


class _Record(NamedTuple):
    start: int
    content: bytes
    checksum: int


def _read_records(path: Path, notes: list[str]) -> Iterator[bytes]:
    """TensorBoard's own loader takes a damaged record for the end of the file, in silence."""
    records = _unchecked(path, notes)
    while batch := list(islice(records, _RECORDS_AT_ONCE)):
        by_length: defaultdict[int, list[_Record]] = defaultdict(list)
        for record in batch:
            by_length[len(record.content)].append(record)
        for alike in by_length.values():
            for record, found in zip(alike, checksums([r.content for r in alike]), strict=True):
                if found != record.checksum:
                    raise ValueError(f"a wrong checksum at byte {record.start}")
        yield from (record.content for record in batch)


def checksums(contents: list[bytes]) -> list[int]:
    """The masked CRC-32C of equally long texts, all at once: TensorBoard's is plain Python."""
    stub = import_extra("tensorboard.compat.tensorflow_stub.pywrap_tensorflow", extra="tensorboard")
    if len(contents) < _FEWEST_WORTH_AN_ARRAY:
        return [stub.masked_crc32c(content) for content in contents]
    table = np.array(stub.CRC_TABLE, dtype=np.uint32)
    crc = np.full(len(contents), 0xFFFFFFFF, dtype=np.uint32)
    for column in np.frombuffer(b"".join(contents), np.uint8).reshape(len(contents), -1).T:
        crc = table[(crc ^ column) & 0xFF] ^ (crc >> 8)
    return (((~crc >> 15) | (~crc << 17)) + np.uint32(_CHECKSUM_MASK)).tolist()


def _unchecked(path: Path, notes: list[str]) -> Iterator[_Record]:
    size, of_lengths = path.stat().st_size, dict[int, int]()
    with path.open("rb") as file:
        start = _OPENING.size
        while len(opening := file.read(_OPENING.size)) == _OPENING.size:
            length, checksum = _OPENING.unpack(opening)
            if length not in of_lengths:
                of_lengths[length] = checksums([opening[:8]])[0]
            if of_lengths[length] != checksum:
                raise ValueError(f"a wrong checksum at byte {start}")
            if (end := start + length + _CLOSING.size) > size:
                break
            if length > _LARGEST_SCALARS_BYTES:
                file.seek(end)
            else:
                yield _Record(start, file.read(length), *_CLOSING.unpack(file.read(_CLOSING.size)))
            start = end + _OPENING.size
    if opening:
        notes.append(f"The last record of {path.name} is cut off, and is left out.")
