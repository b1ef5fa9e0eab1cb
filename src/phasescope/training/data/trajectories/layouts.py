"""From whatever a user holds to `Trajectories`: arrays, tables, files, and lists of them."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phasescope.core.arrays import Floats, to_matrix, to_numpy
from phasescope.core.errors import InputError
from phasescope.core.probe import Labels
from phasescope.readers import files, names
from phasescope.readers.arrays.formats import is_array_file, read_arrays
from phasescope.readers.files import itemize
from phasescope.readers.tables.formats import read_sheets, read_table
from phasescope.readers.tables.table import Table
from phasescope.training.config.sections import TrajectoryData
from phasescope.training.data.trajectories.collection import Trajectories
from phasescope.training.data.trajectories.column_roles import TIMES, from_table

_SUFFIXES = (*files.ARRAY_SUFFIXES, *files.TABLE_SUFFIXES)
_STATES = ("trajectories", "trajectory", "states", "state", "data", "observations", "x", "y")
_OWNERS = (
    "trajectory_id",
    "trajectory",
    "traj",
    "trial",
    "trials",
    "episode",
    "ids",
    "id",
    "groups",
)
_NUMBER = re.compile(r"\d+")
_COLUMNS = ("columns", "column_names", "feature_names")
_LATENTS = (*names.LATENTS, "params", "parameters")
_ARRAY_NAMES = (*_STATES, *TIMES, *_OWNERS, *_COLUMNS, *_LATENTS)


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
    return _chosen_columns(_from_array(source, what), settings)


def _open_path(path: Path, settings: TrajectoryData) -> Trajectories:
    if path.is_dir():
        found = [file for file in files.visible_files(path) if files.suffix_of(file) in _SUFFIXES]
        if not found:
            raise InputError(f"{path} holds no files of trajectories ({', '.join(_SUFFIXES)})")
        return Trajectories.join({file.name: _open_path(file, settings) for file in found})
    if is_array_file(path):
        return _open_arrays(read_arrays(path, _ARRAY_NAMES), settings, str(path))
    if files.is_workbook(path) and len(sheets := read_sheets(path)) > 1:
        return Trajectories.join({s: from_table(sheets[s].spread(), settings) for s in sheets})
    return from_table(read_table(path).spread(), settings)


def _open_arrays(arrays: Mapping[str, Any], settings: TrajectoryData, what: str) -> Trajectories:
    if not (columns := _columns_of_table(arrays)):
        return _chosen_columns(_from_named_arrays(arrays, what), settings)
    import pandas as pd

    found = from_table(_as_table(pd.DataFrame(columns), what), settings)
    if single := [name for name in arrays if name not in columns]:
        return found.noting(f"Not used, as they are single values: {itemize(single)}.")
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
        raise InputError(f"{what} repeats a name in {itemize(frame.columns)}; rename one")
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
                f"{len(given)} columns {itemize(given, 12)}; give just those, in that order"
            )
        found = replace(found, columns=tuple(map(str, given)))
    latents = found.positions(settings.latents)
    others = [index for index in range(found.states.shape[1]) if index not in latents]
    state = others if settings.columns is None else found.positions(settings.columns)
    return found.with_columns(state, latents)


def _from_array(values: Any, what: str) -> Trajectories:
    """One trajectory as states×columns, or many as trajectories×states×columns.

    Rows of NaN at the end of a trajectory, in the second form, are padding.
    """
    array = to_numpy(values, what)
    if array.ndim not in (2, 3) or 0 in array.shape:
        raise InputError(
            f"{what} has the shape {array.shape}; give (trajectories, states, columns), or "
            "(states, columns) for one recording"
        )
    if array.ndim == 2:
        states = to_matrix(array, f"the states of {what}").astype(np.float64)
        return Trajectories(states, np.zeros(len(states), int), ("0",), shape=array.shape[:1])
    real = ~_padding(array)
    for index, (trajectory, rows) in enumerate(zip(array, real, strict=True)):
        to_matrix(trajectory[rows], f"the states of trajectory {index} of {what}")
    ids = tuple(map(str, range(len(array))))
    owners = np.nonzero(real)[0]
    return Trajectories(array[real].astype(np.float64), owners, ids, shape=array.shape[:2])


def _from_named_arrays(arrays: Mapping[str, NDArray[Any]], what: str) -> Trajectories:
    """The states among a file's arrays, with the times, column names and latents beside them."""
    beside = {names.find(arrays, wanted) for wanted in (TIMES, _COLUMNS, _LATENTS)}
    fitting = {k: a for k, a in arrays.items() if a.ndim in (2, 3) and k not in beside}
    fitting = {k: a for k, a in fitting.items() if a.ndim == 3} or fitting or dict(arrays)
    # "x" beside "y" or "v" is part of a state, not all of it.
    name = next(iter(fitting)) if len(fitting) == 1 else names.find(fitting, _STATES[:-2])
    if name is not None:
        states, note = arrays[name], f"The states are the array {name!r}."
        if name == "y" and _is_from_solve_ivp(arrays):
            states, note = states.T, f"{note[:-1]}, with a column for each time."
        found = _with_facts(_from_array(states, what), arrays, what)
        return found.noting(note) if len(arrays) > 1 else found
    if len({names.words_of(key) for key in fitting}) == 1:  # arr_0, arr_1, ...
        return Trajectories.join({key: _one_of_many(arrays, key, what) for key in fitting})
    held = itemize(f"{key} {array.shape}" for key, array in arrays.items())
    raise InputError(f"{what} holds {held}; save all columns in one array named 'trajectories'")


def _columns_of_table(arrays: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """The arrays, if all but single numbers are lists of one length, like a table's columns."""
    lists = {name: array for name, array in arrays.items() if array.size > 1}
    are_alike = len({array.shape for array in lists.values()}) == 1
    is_table = len(lists) > 1 and are_alike and all(a.ndim == 1 for a in lists.values())
    return lists if is_table else {}


def _is_from_solve_ivp(arrays: Mapping[str, NDArray[Any]]) -> bool:
    shape = arrays["y"].shape
    return "t" in arrays and len(shape) == 2 and arrays["t"].shape == shape[1:] != shape[:1]


def _one_of_many(arrays: Mapping[str, NDArray[Any]], key: str, what: str) -> Trajectories:
    """`trial_3/states` goes with the times `trial_3/t` or `t_3`, or else with those for all."""
    found, number = _from_array(arrays[key], f"{what}, {key}"), _NUMBER.findall(key)
    own = {
        names.words_of(name.rpartition("/")[2]): array
        for name, array in arrays.items()
        if name != key and _NUMBER.findall(name) == number
    }
    for beside in (own, arrays):
        if (name := names.find(beside, TIMES)) is None:
            continue
        if beside[name].shape != found.shape:
            return found.noting(f"The array {name!r} is not used: it is not one time a state.")
        return replace(found, times=_times(beside[name], found, f"the times in {what}"))
    return found


def _padding(array: NDArray[Any]) -> NDArray[np.bool_]:
    if array.dtype.kind != "f":
        return np.zeros(array.shape[:2], bool)
    empty = np.isnan(array).all(axis=2)
    return np.logical_and.accumulate(empty[:, ::-1], axis=1)[:, ::-1]


def _with_facts(found: Trajectories, arrays: Mapping[str, NDArray[Any]], what: str) -> Trajectories:
    if name := names.find(arrays, TIMES):
        found = replace(found, times=_times(arrays[name], found, f"the times in {what}"))
    if (name := names.find(arrays, _COLUMNS)) and arrays[name].shape == found.states.shape[1:]:
        found = replace(found, columns=tuple(arrays[name].astype(str).tolist()))
    if (name := names.find(arrays, _LATENTS)) and arrays[name].shape[:1] == (len(found.ids),):
        table = to_matrix(arrays[name].reshape(len(found.ids), -1), f"the {name} in {what}")
        latents = {f"{name}[{i}]": column[found.owners] for i, column in enumerate(table.T)}
        found = replace(found, latents=latents)
    if (
        (name := names.find(arrays, _OWNERS))
        and len(found.ids) == 1
        and arrays[name].shape == found.shape
    ):
        owners = Labels.of(arrays[name], f"{name} in {what}")
        found = replace(found, owners=owners.codes, ids=owners.names)
        found = found.noting(f"The array {name!r} tells the trajectories apart.")
    return found


def _times(times: NDArray[Any], found: Trajectories, what: str) -> Floats:
    assert found.shape
    if times.shape not in (found.shape, found.shape[-1:]):
        raise InputError(
            f"{what} have the shape {times.shape}; the states need {found.shape}, as their axes "
            "are taken for (trajectories, times, columns), or for (times, columns)"
        )
    grid = np.broadcast_to(times, found.shape).reshape(len(found.ids), -1)
    real = np.arange(grid.shape[1]) < found.lengths[:, None]
    return to_matrix(grid[real][:, None], what)[:, 0].astype(np.float64)
