"""The scalars in TensorBoard's event files."""

import struct
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from phasescope.errors import InputError, import_extra
from phasescope.history import Curve, History
from phasescope.readers.files import reading
from phasescope.readers.logs.curves import history_of_readings

# A record is its length, that length's checksum, the bytes, and their checksum.
_OPENING, _CLOSING = struct.Struct("<QI"), struct.Struct("<I")
_LARGEST_SCALARS_BYTES = 2**16  # Larger records hold images or graphs, and are passed over.


def is_event_file(path: Path) -> bool:
    return "tfevents" in path.name.lower()


def read_events(files: Sequence[Path], source: Path, column: str | None) -> History:
    """Read the files of one run. Their names hold the time, so a resumed run's sort last.

    `add_scalars` writes each curve to a subfolder, which then is a part of the curve's name.
    """
    tensors = import_extra("tensorboard.util.tensor_util", extra="tensorboard")
    messages = import_extra("tensorboard.compat.proto.event_pb2", extra="tensorboard")
    readings: defaultdict[str, list[tuple[int, float]]] = defaultdict(list)
    notes = [f"{len(files)} TensorBoard event file(s)."]
    folder = source if source.is_dir() else source.parent
    for file in sorted(files):
        place = file.parent.relative_to(folder).parts
        with reading(file):
            for event in map(messages.Event.FromString, _records(file, notes)):
                for value in event.summary.value:
                    if (number := _scalar(value, tensors)) is not None:
                        readings["/".join([*place, value.tag])].append((event.step, number))
    if not readings:
        raise InputError(f"{source} holds no scalars; log some with add_scalar")
    curves = {tag: Curve(*np.array(points).T.copy()) for tag, points in readings.items()}
    history = history_of_readings(curves, folder.resolve().name, "step", str(source), column)
    return replace(history, notes=(*notes, *history.notes))


def _scalar(value: Any, tensors: Any) -> float | None:
    if value.HasField("simple_value"):
        return value.simple_value
    if not value.HasField("tensor") or value.tensor.tensor_shape.dim:
        return None
    array = tensors.make_ndarray(value.tensor)
    return float(array) if array.dtype.kind in "fiu" else None


def _records(path: Path, notes: list[str]) -> Iterator[bytes]:
    """TensorBoard's own loader takes a damaged record for the end of the file, in silence."""
    stub = import_extra("tensorboard.compat.tensorflow_stub.pywrap_tensorflow", extra="tensorboard")
    size = path.stat().st_size
    with path.open("rb") as file:
        while len(opening := file.read(_OPENING.size)) == _OPENING.size:
            start, (length, checksum) = file.tell(), _OPENING.unpack(opening)
            if stub.masked_crc32c(opening[:8]) != checksum:
                raise ValueError(f"a wrong checksum at byte {start}")
            if start + length + _CLOSING.size > size:
                break
            if length > _LARGEST_SCALARS_BYTES:
                file.seek(start + length + _CLOSING.size)
                continue
            record = file.read(length)
            if stub.masked_crc32c(record) != _CLOSING.unpack(file.read(_CLOSING.size))[0]:
                raise ValueError(f"a wrong checksum at byte {start}")
            yield record
    if opening:
        notes.append(f"The last record of {path.name} is cut off, and is left out.")
