"""Probes from the arrays that lie beside embeddings, and the words that describe a probe."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phasescope.core.arrays import Floats
from phasescope.core.errors import InputError
from phasescope.core.probe import Labels, Probe, Retrieval
from phasescope.readers import names
from phasescope.readers.arrays.stored import StoredArray
from phasescope.readers.files import itemize

_LATENT_NAMES = "latent_names"
PROBE_ARRAYS = (
    *names.PLAIN_ID, *names.LABEL, "y", *names.GROUP, *names.LATENTS, _LATENT_NAMES,
    *names.RELEVANT,
)  # fmt: skip

# Degrees as the unit at the end of a name: `tilt_deg`, but not `temp_deg_C`.
_DEGREES = re.compile(r"(?<![a-z])deg(?=\W*$)|(?<=[ _(\[])degrees(?=\W*$)", re.IGNORECASE)
_NO_ANGLE = re.compile(r"temp|node|vertex|graph|freedom|\b(in|out)_deg", re.IGNORECASE)
_FULL_TURN = 2 * np.pi * 1.001  # With room for values that were rounded when they were saved.


def with_latents(probe: Probe, latents: Any) -> Probe:
    """Set the latents. One that is named as an angle and spans a turn at most is an angle."""
    values = {}
    for name, column in Probe.of(latents=latents).latents.items():
        in_radians = name if _NO_ANGLE.search(name) else _DEGREES.sub("rad", name)
        values[in_radians] = column if in_radians == name else np.radians(column)
    angles = [name for name in values if names.is_angle(name) and np.ptp(values[name]) < _FULL_TURN]
    return replace(probe, latents=values, angles=tuple(angles))


def probe_of_arrays(arrays: Mapping[str, StoredArray], rows: int, path: Path | str) -> Probe:
    """Collect the arrays called ids, labels, groups and latents."""
    # An array called `classes` is more often the list of their names than one a row.
    usable = [key for key in arrays if key.lower() != "classes" or arrays[key].shape == (rows,)]
    keys = {
        "labels": names.find(usable, (*names.LABEL, "y")),
        "groups": names.find(usable, names.GROUP),
    }
    values = {role: _once(arrays[key].read(), rows) for role, key in keys.items() if key}
    key = names.find(usable, names.LATENTS)
    latents = latents_of_arrays(arrays, [key], path) if key else {}
    ids = ids_of_arrays(arrays, rows, path)
    with _naming(path):
        probe = Probe.of(labels=values.get("labels"), groups=values.get("groups"))
        probe = with_latents(replace(probe, ids=ids), latents)
        probe.check_rows(rows)
    return probe


def _once(values: NDArray[Any], rows: int) -> NDArray[Any]:
    """A loop that stacks its snapshots often stacks the same labels with each."""
    is_repeated = values.shape[1:] == (rows,) and len(values) > 1 and (values == values[0]).all()
    return values[0] if is_repeated else values


def retrieval_of_arrays(
    arrays: Mapping[str, StoredArray], queries: int, documents: int, path: Path | str
) -> Retrieval:
    """Which documents answer which queries: as `relevant` says, or else document i query i."""
    key = names.find(arrays, names.RELEVANT)
    relevant = arrays[key].read() if key else None
    with _naming(path):
        return Retrieval.of(queries, documents, relevant)


def ids_of_arrays(
    arrays: Mapping[str, StoredArray], rows: int, path: Path | str
) -> tuple[str, ...] | None:
    if (key := names.find(arrays, names.PLAIN_ID)) is None:
        return None
    values = arrays[key].read()
    with _naming(path):
        ids = Labels.of(values, "ids")
        probe = Probe(ids=tuple(ids.names[code] for code in ids.codes))
        probe.check_rows(rows)
    return probe.ids


def latents_of_arrays(
    arrays: Mapping[str, StoredArray], keys: Sequence[str], path: Path | str
) -> Mapping[str, Floats]:
    """One N×m array, whose columns `latent_names` may name, or one array a latent."""
    values: Any = {key: arrays[key].read() for key in keys}
    if (table := values[keys[0]]).ndim != 1:
        values = table
        if _LATENT_NAMES in arrays and table.shape[1:] == arrays[_LATENT_NAMES].shape != ():
            values = dict(zip(arrays[_LATENT_NAMES].read().astype(str), table.T, strict=True))
    with _naming(path):
        return Probe.of(latents=values).latents


def describe_probe(probe: Probe) -> tuple[str, ...]:
    notes = []
    if task := probe.retrieval:
        pairs = f"{len(task.relevant):,} relevant pairs"
        notes.append(f"Retrieval: {task.queries:,} queries, {task.documents:,} documents, {pairs}.")
    if probe.labels is not None:
        classes = probe.labels.names
        notes.append(f"Labels: {len(classes)} classes ({itemize(classes)}).")
        notes += alike_labels(probe.labels)
    if probe.latents:
        angles = f"; as angles: {itemize(probe.angles)}" if probe.angles else ""
        notes.append(f"Latents: {itemize(probe.latents)}{angles}.")
    return tuple(notes)


def alike_labels(labels: Labels) -> list[str]:
    """A sentence on classes whose names differ only in case or punctuation, if there are any."""
    spellings = Counter(map(names.key_of, labels.names))
    alike = [n for n in labels.names if spellings[names.key_of(n)] > 1 and names.words_of(n)]
    return [f"These look alike but count as separate classes: {itemize(alike)}."] if alike else []


@contextmanager
def _naming(path: Path | str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
