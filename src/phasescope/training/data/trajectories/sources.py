"""From whatever a user holds to `Trajectories`."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from phasescope.core.arrays import to_numpy
from phasescope.core.errors import InputError
from phasescope.readers import files
from phasescope.readers.arrays.formats import is_array_file, read_arrays
from phasescope.readers.tables.formats import read_sheets, read_table
from phasescope.readers.tables.table import Table
from phasescope.training.config.sections import TrajectoryData
from phasescope.training.data.trajectories.arrays import (
    ARRAY_NAMES,
    columns_of_table,
    from_array,
    from_named_arrays,
)
from phasescope.training.data.trajectories.collection import Trajectories
from phasescope.training.data.trajectories.tables import from_table

_SUFFIXES = (*files.ARRAY_SUFFIXES, *files.TABLE_SUFFIXES)


def open_trajectories(source: Any, settings: TrajectoryData) -> Trajectories:
    """Read an array, a DataFrame, a file, a list of any of them, or a folder of files.

    The rows keep the source's order.
    """
    return _open(source, settings, "the data")


def _open(source: Any, settings: TrajectoryData, what: str) -> Trajectories:
    if isinstance(source, str | os.PathLike):
        return _open_path(Path(source), settings)
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        return from_table(_as_table(source, what), settings)
    if isinstance(source, Mapping):
        arrays = {str(name): to_numpy(values, what) for name, values in source.items()}
        return _open_arrays(arrays, settings, what)
    if is_list_of_trajectories(source):
        named = {f"trajectory {index}": part for index, part in enumerate(source)}
        return Trajectories.join({name: _open(p, settings, name) for name, p in named.items()})
    return _chosen_columns(from_array(source, what), settings)


def _open_path(path: Path, settings: TrajectoryData) -> Trajectories:
    if path.is_dir():
        found = [file for file in files.visible_files(path) if files.suffix_of(file) in _SUFFIXES]
        if not found:
            raise InputError(f"{path} holds no files of trajectories ({', '.join(_SUFFIXES)})")
        return Trajectories.join({file.name: _open_path(file, settings) for file in found})
    if is_array_file(path):
        return _open_arrays(read_arrays(path, ARRAY_NAMES), settings, str(path))
    if files.is_workbook(path) and len(sheets := read_sheets(path)) > 1:
        return Trajectories.join({s: from_table(sheets[s].spread(), settings) for s in sheets})
    return from_table(read_table(path).spread(), settings)


def _open_arrays(arrays: Mapping[str, Any], settings: TrajectoryData, what: str) -> Trajectories:
    if not (columns := columns_of_table(arrays)):
        return _chosen_columns(from_named_arrays(arrays, what), settings)
    import pandas as pd

    found = from_table(_as_table(pd.DataFrame(columns), what), settings)
    if single := [name for name in arrays if name not in columns]:
        return found.noting(f"Not used, as they are single values: {files.listing(single)}.")
    return found


def is_list_of_trajectories(source: Any) -> bool:
    """Whether this is a sequence of whole trajectories, as opposed to one of rows."""
    listed = isinstance(source, list | tuple) or getattr(source, "dtype", None) == "O"
    if not listed or getattr(source, "ndim", 1) != 1 or not len(source):
        return False
    return isinstance(source[0], str | os.PathLike) or to_numpy(source[0], "the states").ndim > 1


def _as_table(frame: Any, what: str) -> Table:
    if not len(frame):
        raise InputError(f"{what} has no rows")
    if frame.index.dtype.kind in "mM" and frame.index.name is None:
        frame = frame.rename_axis("time")
    has_meaning = any(frame.index.names) and frame.columns.intersection(frame.index.names).empty
    frame = frame.reset_index(drop=not has_meaning).rename(columns=str)
    if frame.columns.has_duplicates:
        raise InputError(f"{what} repeats a name in {files.listing(frame.columns)}; rename one")
    return Table(Path(what), frame.rename_axis("row"))


def _chosen_columns(found: Trajectories, settings: TrajectoryData) -> Trajectories:
    if settings.time_column or any(key != "" for key in settings.trajectory_column or ()):
        raise InputError(
            "time_column and trajectory_column name a table's columns, and this is an array; "
            "give a table, or arrays named 'states', 'time' and 'trajectory'"
        )
    given = settings.columns or ()
    if found.columns is None and any(isinstance(column, str) for column in given):
        if len(given) != found.states.shape[1]:
            raise InputError(
                f"the array has {found.states.shape[1]} columns, but a state has the "
                f"{len(given)} columns {files.listing(given, 12)}; give just those, in that order"
            )
        found = replace(found, columns=tuple(map(str, given)))
    latents = found.positions(settings.latents)
    others = [index for index in range(found.states.shape[1]) if index not in latents]
    state = others if settings.columns is None else found.positions(settings.columns)
    return found.with_columns(state, latents)
