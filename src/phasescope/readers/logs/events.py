"""The scalars in TensorBoard's event files."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from phasescope.core.errors import InputError, import_extra
from phasescope.core.history import History
from phasescope.readers import names
from phasescope.readers.files import listing, reading
from phasescope.readers.logs.curves import history_of_readings
from phasescope.readers.logs.event_records import read_records
from phasescope.readers.logs.readings import Readings, main_curve
from phasescope.readers.logs.two_clocks import on_one_clock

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
        notes.append(f"Not used, as they are not single numbers: {listing(others)}.")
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
    for event in map(messages.Event.FromString, read_records(file, notes)):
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
