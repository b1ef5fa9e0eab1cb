"""Trajectories from arrays, and from files of named arrays."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phasescope.arrays import Floats, to_matrix, to_numpy
from phasescope.data.trajectories.collection import Trajectories
from phasescope.errors import InputError
from phasescope.probe import Labels
from phasescope.readers import names
from phasescope.readers.files import listing

STATES = ("trajectories", "trajectory", "states", "state", "data", "observations", "x", "y")
TIMES = ("time", "times", "t", "ts", "timestamp", "timestamps")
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
_COLUMNS = ("columns", "column_names", "feature_names")
_LATENTS = (*names.LATENTS, "params", "parameters")
ARRAY_NAMES = (*STATES, *TIMES, *_OWNERS, *_COLUMNS, *_LATENTS)


def from_array(values: Any, what: str) -> Trajectories:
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


def from_named_arrays(arrays: Mapping[str, NDArray[Any]], what: str) -> Trajectories:
    """The states among a file's arrays, with the times, column names and latents beside them."""
    beside = {names.find(arrays, wanted) for wanted in (TIMES, _COLUMNS, _LATENTS)}
    fitting = {k: a for k, a in arrays.items() if a.ndim in (2, 3) and k not in beside}
    fitting = {k: a for k, a in fitting.items() if a.ndim == 3} or fitting or dict(arrays)
    # "x" beside "y" or "v" is part of a state, not all of it.
    name = next(iter(fitting)) if len(fitting) == 1 else names.find(fitting, STATES[:-2])
    if name is not None:
        found = _with_facts(from_array(arrays[name], what), arrays, what)
        return found.noting(f"The states are the array {name!r}.") if len(arrays) > 1 else found
    if len({names.words_of(key) for key in fitting}) == 1:  # arr_0, arr_1, ...
        return Trajectories.join({k: from_array(a, f"{what}, {k}") for k, a in fitting.items()})
    held = listing(f"{key} {array.shape}" for key, array in arrays.items())
    raise InputError(f"{what} holds {held}; save all columns in one array named 'trajectories'")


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
        raise InputError(f"{what} have the shape {times.shape}; the states need {found.shape}")
    grid = np.broadcast_to(times, found.shape).reshape(len(found.ids), -1)
    real = np.arange(grid.shape[1]) < found.lengths[:, None]
    return to_matrix(grid[real][:, None], what)[:, 0].astype(np.float64)
