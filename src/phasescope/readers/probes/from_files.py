"""Labels and latents in files of their own, as tables or as arrays."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from phasescope.core.arrays import Floats
from phasescope.core.errors import InputError
from phasescope.core.probe import Labels, Probe
from phasescope.readers import names
from phasescope.readers.arrays.formats import choose, is_array_file, open_arrays
from phasescope.readers.files import itemize
from phasescope.readers.probes.from_arrays import ids_of_arrays, latents_of_arrays, with_latents
from phasescope.readers.probes.matching import Ids, match_rows, row_numbers
from phasescope.readers.tables.formats import read_table
from phasescope.readers.tables.table import Table


def annotate(probe: Probe, rows: int, labels: Any, latents: Any) -> tuple[Probe, tuple[str, ...]]:
    """Give a probe labels and latents, each as values, a file or None. Returns notes too."""
    notes = []
    if isinstance(labels, str | os.PathLike):
        labels, note = _labels_of_file(Path(labels), rows, probe.ids)
        notes.append(note)
    if labels is not None:
        probe = replace(probe, labels=Labels.of(labels))
    if isinstance(latents, str | os.PathLike):
        latents, note = _latents_of_file(Path(latents), rows, probe.ids)
        notes.append(note)
    if latents is not None:
        probe = with_latents(replace(probe, extras={}), latents)
    probe.check_rows(rows)
    return probe, tuple(notes)


def _labels_of_file(path: Path, rows: int, ids: Ids) -> tuple[Labels, str]:
    what = f"labels in {path}"
    if is_array_file(path):
        arrays = open_arrays(path)
        values = arrays[choose(arrays, ("labels", *names.LABEL, "y"), path, axes=1)].read()
        count = len(Labels.of(values, what))
        order, note = match_rows(
            ids_of_arrays(arrays, count, path), count, ids, rows, "labels", path
        )
        return Labels.of(values[order], what), note
    table, own_ids = _table_and_ids(path, rows, ids)
    columns = table.columns
    if len(columns) == 2 and table.frame[columns[0]].is_unique:
        columns = columns[1:]  # Names of the examples, which the embeddings do not have.
    column = table.find(*names.LABEL, "y") or (columns[0] if len(columns) == 1 else None)
    if column is None or names.find([column], names.PLAIN_ID):
        raise InputError(
            f"{path} has the columns {itemize(table.columns)}; name the one to use 'label'"
        )
    order, note = match_rows(own_ids, len(table), ids, rows, "labels", path)
    return Labels.of(table.take(order).texts(column), what), note


def _latents_of_file(path: Path, rows: int, ids: Ids) -> tuple[dict[str, Floats], str]:
    what, reserved = "rows of latents", (*names.ID, *names.INDEX, *names.LABEL, *names.GROUP)
    if not is_array_file(path):
        table, own_ids = _table_and_ids(path, rows, ids)
        columns = [
            c for c in table.columns if not names.find([c], reserved) and table.is_numeric(c)
        ]
        if not columns:
            raise InputError(f"{path} has no numbers to use as latents; give a column a quantity")
        order, note = match_rows(own_ids, len(table), ids, rows, what, path)
        return dict(zip(columns, table.take(order).numbers(columns).T, strict=True)), note
    arrays = open_arrays(path)
    keys = [key for key in arrays if not names.find([key], reserved)]
    if not names.find(keys, names.LATENTS) and len({arrays[key].shape for key in keys}) == 1:
        keys = [key for key in keys if len(arrays[key].shape) == 1]
    else:
        keys = []
    latents = latents_of_arrays(arrays, keys or [choose(arrays, names.LATENTS, path, axes=2)], path)
    count = len(next(iter(latents.values())))
    order, note = match_rows(ids_of_arrays(arrays, count, path), count, ids, rows, what, path)
    return {name: values[order] for name, values in latents.items()}, note


def _table_and_ids(path: Path, rows: int, ids: Ids) -> tuple[Table, Ids]:
    """Read the table, and take its column of ids or row numbers out of it."""
    table = _with_header_shown_by_count(read_table(path).spread(), rows)
    if len(table.columns) == 1:
        return table, None
    named = table.find(*names.ID)
    column = named or table.find(*names.INDEX) or table.columns[0]
    if not named and (table.frame[column].isna().any() or not table.frame[column].is_unique):
        return table, None
    values, rest = table.texts(column), replace(table, frame=table.frame.drop(columns=column))
    counts = values in (row_numbers(len(values), first) for first in (0, 1))
    shared = len(set(values).intersection(ids or ()))
    if named or shared == rows or (shared > rows / 2 and not counts):
        return rest, values
    is_index = names.find([column], names.INDEX) or (counts and not table.has_header)
    return rest if is_index else table, None


def _with_header_shown_by_count(table: Table, rows: int) -> Table:
    """In a table of words, a header shows only as one row too many whose words never recur."""
    first = table.frame.iloc[0]
    if table.has_header or len(table) != rows + 1 or any(map(table.is_numeric, table.columns)):
        return table
    if first.isna().any() or not first.is_unique or (table.frame.iloc[1:] == first).any(axis=None):
        return table
    frame = table.frame.iloc[1:].set_axis(first.astype(str).tolist(), axis="columns")
    return replace(table, frame=frame, has_header=True)
