"""Labels and latents: from files of their own, or from the arrays and columns beside embeddings."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from phasescope.arrays import Floats, Ints
from phasescope.errors import InputError
from phasescope.probe import Labels, Probe
from phasescope.readers import names
from phasescope.readers.array_files import choose, is_array_file, open_arrays
from phasescope.readers.files import listing
from phasescope.readers.stored import StoredArray
from phasescope.readers.tables import Table, read_table

Ids = Sequence[str] | None
_DEGREES = re.compile(r"(?<![a-z])deg(?![a-z])|(?<=[ _(\[])degrees(?![a-z])", re.IGNORECASE)
_FULL_TURN = 2 * np.pi * 1.001  # With room for values that were rounded when they were saved.


def annotate(probe: Probe, rows: int, labels: Any, latents: Any) -> tuple[Probe, tuple[str, ...]]:
    """Give a probe labels and latents, each as values, a file or None. Returns notes too."""
    notes: tuple[str, ...] = ()
    if isinstance(labels, str | os.PathLike):
        labels, notes = _labels_of_file(Path(labels), rows, probe.ids)
    if labels is not None:
        probe = replace(probe, labels=Labels.of(labels))
    if isinstance(latents, str | os.PathLike):
        latents, more = _latents_of_file(Path(latents), rows, probe.ids)
        notes += more
    if latents is not None:
        probe = with_latents(replace(probe, order_parameter=None, phase_names=None), latents)
    probe.check_rows(rows)
    return probe, notes


def read_labels(path: str | Path, rows: int, ids: Ids = None) -> Labels:
    """Read one label for each of `rows` rows, matched by id if the file and the rows have ids."""
    return _labels_of_file(Path(path), rows, ids)[0]


def with_latents(probe: Probe, latents: Any) -> Probe:
    """Set the latents. One that is named as an angle and spans a turn at most is an angle."""
    values = {}
    for name, column in Probe.of(latents=latents).latents.items():
        in_radians = _DEGREES.sub("rad", name)
        values[in_radians] = column if in_radians == name else np.radians(column)
    angles = [name for name in values if names.is_angle(name) and np.ptp(values[name]) < _FULL_TURN]
    return replace(probe, latents=values, angles=tuple(angles))


def probe_of_arrays(arrays: Mapping[str, StoredArray], rows: int, path: Path) -> Probe:
    """Collect the arrays called ids, labels, groups and latents."""
    wanted = {"ids": names.ID[:2], "labels": (*names.LABEL, "y"), "groups": names.GROUP}
    keys = {role: names.find(arrays, spellings) for role, spellings in wanted.items()}
    if (key := keys["labels"]) and key.lower() == "classes" and arrays[key].shape != (rows,):
        keys["labels"] = None  # The names of the classes, not one a row.
    values = {role: arrays[key].read() for role, key in keys.items() if key}
    latents = _latents_of_arrays(arrays, key) if (key := names.find(arrays, names.LATENTS)) else {}
    try:
        if "ids" in values:
            ids = Labels.of(values["ids"], "ids")
            values["ids"] = np.array(ids.names, dtype=object)[ids.codes]
        probe = with_latents(Probe.of(**values), latents)
        probe.check_rows(rows)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    return probe


def describe_probe(probe: Probe) -> tuple[str, ...]:
    notes = []
    if probe.labels is not None:
        classes = probe.labels.names
        notes.append(f"Labels: {len(classes)} classes ({listing(classes)}).")
        spellings = Counter(map(names.key_of, classes))
        if alike := [n for n in classes if spellings[names.key_of(n)] > 1 and names.words_of(n)]:
            notes.append(f"These look alike but count as separate classes: {listing(alike)}.")
    if probe.latents:
        angles = f"; as angles: {listing(probe.angles)}" if probe.angles else ""
        notes.append(f"Latents: {listing(probe.latents)}{angles}.")
    return tuple(notes)


def _labels_of_file(path: Path, rows: int, ids: Ids) -> tuple[Labels, tuple[str, ...]]:
    if is_array_file(path):
        arrays = open_arrays(path)
        values = arrays[choose(arrays, ("labels", *names.LABEL, "y"), path, axes=1)].read()
        labels = Labels.of(values, f"labels in {path}")
        _check_count(len(labels), rows, "labels", path)
        order, how = _order_of_arrays(arrays, rows, ids, path)
        return Labels(labels.codes[order], labels.names), (f"Labels are from {path.name}, {how}.",)
    table, id_column = _table_of_facts(path, rows, ids, "labels")
    others = [c for c in table.columns if c != id_column and not names.find([c], names.INDEX)]
    column = table.find(*names.LABEL, "y") or (others[0] if len(others) == 1 else None)
    if column is None:
        raise InputError(
            f"{path} has the columns {listing(table.columns)}; name the one to use 'label'"
        )
    order, how = _order_of_table(table, id_column, rows, ids, "labels")
    labels = Labels.of(table.take(order).texts(column), f"labels in {path}")
    return labels, (f"Labels are from {column!r} of {path.name}, {how}.",)


def _latents_of_file(path: Path, rows: int, ids: Ids) -> tuple[dict[str, Floats], tuple[str, ...]]:
    latents: Mapping[str, Floats]
    if is_array_file(path):
        arrays = open_arrays(path)
        keys = [key for key in arrays if not names.find([key], (*names.ID, *names.LABEL))]
        if not names.find(keys, names.LATENTS) and all(len(arrays[k].shape) == 1 for k in keys):
            values = {key: arrays[key].read() for key in keys}
        else:
            values = _latents_of_arrays(arrays, choose(arrays, names.LATENTS, path, axes=2))
        latents = Probe.of(latents=values).latents
        for column in latents.values():
            _check_count(len(column), rows, "rows of latents", path)
        order, how = _order_of_arrays(arrays, rows, ids, path)
        latents = {name: column[order] for name, column in latents.items()}
    else:
        table, id_column = _table_of_facts(path, rows, ids, "latents")
        reserved = (*names.ID, *names.INDEX, *names.LABEL, *names.GROUP)
        columns = [c for c in table.columns if c != id_column and not names.find([c], reserved)]
        columns = [column for column in columns if table.is_numeric(column)]
        order, how = _order_of_table(table, id_column, rows, ids, "rows of latents")
        latents = dict(zip(columns, table.take(order).numbers(columns).T, strict=True))
    if not latents:
        raise InputError(f"{path} holds no numbers to use as latents; give one column a quantity")
    return dict(latents), (f"Latents are from {path.name}, {how}.",)


def _latents_of_arrays(arrays: Mapping[str, StoredArray], key: str) -> Any:
    values = arrays[key].read()
    if "latent_names" in arrays and values.shape[1:] == arrays["latent_names"].shape:
        return dict(zip(arrays["latent_names"].read().astype(str), values.T, strict=True))
    return values


def _table_of_facts(path: Path, rows: int, ids: Ids, what: str) -> tuple[Table, str | None]:
    """Read the table and find its ids. In a table of words, only the count shows a header."""
    table = read_table(path)
    first = table.frame.iloc[0]
    if not table.has_header and len(table) == rows + 1:
        is_name = [isinstance(cell, str) and not table.is_numeric(c) for c, cell in first.items()]
        if all(is_name) and (table.frame == first).sum().max() == 1:
            frame = table.frame.iloc[1:].set_axis(first.tolist(), axis="columns")
            table = replace(table, frame=frame, has_header=True) if first.is_unique else table
    id_column = table.find(*names.ID) if len(table.columns) > 1 else None
    if id_column is None and len(table.columns) > 1:
        column = table.find(*names.INDEX) if table.has_header else table.columns[0]
        if column is not None and table.frame[column].notna().all():
            values = table.texts(column)
            counts = values in ([str(i + start) for i in range(len(values))] for start in (0, 1))
            if ids is not None and set(ids) <= set(values):
                id_column = column
            elif counts or (what == "labels" and len(set(values)) == len(values)):
                table = replace(table, frame=table.frame.drop(columns=column))
    return table, id_column


def _order_of_table(
    table: Table, id_column: str | None, rows: int, ids: Ids, what: str
) -> tuple[Ints, str]:
    if id_column is None or ids is None:
        _check_count(len(table), rows, what, table.path)
    return _order(None if id_column is None else table.texts(id_column), rows, ids, table.path)


def _order_of_arrays(
    arrays: Mapping[str, StoredArray], rows: int, ids: Ids, path: Path
) -> tuple[Ints, str]:
    own = {key: arrays[key] for key in arrays if names.find([key], names.ID[:2])}
    return _order(
        probe_of_arrays(own, rows, path).ids if len(arrays) > 1 else None, rows, ids, path
    )


def _order(own: Ids, rows: int, ids: Ids, path: Path) -> tuple[Ints, str]:
    """For each row of the embeddings, the row of the file that describes it."""
    if own is not None and ids is not None:
        return positions_of(ids, own, str(path)), "matched by id"
    counting = [str(row) for row in range(rows)]
    if own is not None and list(own) != counting and set(own) == set(counting):
        raise InputError(
            f"the ids in {path} are row numbers out of order, and the embeddings have no ids; "
            "sort the file by id, or remove its ids if its rows are already in order"
        )
    return np.arange(rows), "matched by row order"


def positions_of(wanted: Sequence[str], held: Sequence[str], what: str) -> Ints:
    """Where each wanted id is among the held ones, which must be distinct."""
    position = {name: index for index, name in enumerate(held)}
    if len(position) < len(held):
        name, count = Counter(held).most_common(1)[0]
        raise InputError(f"{what} has the id {name!r} {count} times; give each example one row")
    if absent := [name for name in wanted if name not in position]:
        raise InputError(
            f"{what} lacks {len(absent)} of the {len(wanted)} ids of the embeddings "
            f"({listing(absent, 3)}); its own {len(held)} ids are {listing(held, 3)}"
        )
    return np.array([position[name] for name in wanted], dtype=np.int64)


def _check_count(count: int, rows: int, what: str, path: Path) -> None:
    if count != rows:
        fix = "if its first line is a header, write a word there" if count == rows + 1 else ""
        raise InputError(
            f"{path} has {count} {what} for {rows} rows of embeddings; "
            f"{fix or 'give exactly one a row, in the same order'}"
        )
