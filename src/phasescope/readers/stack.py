"""All snapshots in one place: a T×N×d array, in memory or in a file with its steps and labels."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from phasescope.arrays import Floats, to_matrix, to_numpy
from phasescope.errors import InputError
from phasescope.history import Curve, History, LazySnapshots, rate_jumps
from phasescope.readers import names
from phasescope.readers.array_files import choose, open_arrays
from phasescope.readers.curves import history_of_readings
from phasescope.readers.files import listing
from phasescope.readers.numbering import series_of, steps_of
from phasescope.readers.probes import PROBE_ARRAYS, probe_of_arrays
from phasescope.readers.series import Snapshot, check_snapshot_count, join
from phasescope.readers.stored import StoredArray
from phasescope.readers.tensors import HeldArray


def history_in_memory(snapshots: Any, steps: Any, name: str) -> History:
    if isinstance(snapshots, list | tuple) and snapshots:
        snapshots = [s if hasattr(s, "shape") else to_numpy(s, "the snapshots") for s in snapshots]
    elif not hasattr(snapshots, "shape"):
        snapshots = to_numpy(snapshots, "the snapshots")
    return _history(HeldArray("the snapshots", snapshots), steps, name, "the array")


def read_array_file(path: Path, column: str | None, run: str | None) -> History:
    arrays = open_arrays(path)
    if all(len(array.shape) <= 1 for array in arrays.values()):
        return _curves_alone(arrays, path, column)
    if run is None and all(len(array.shape) != 3 for array in arrays.values()):
        series = series_of(key for key, array in arrays.items() if len(array.shape) == 2)
        if len(series) == 1 and len(keys := next(iter(series.values()))) > 1:
            return _one_array_a_step(arrays, keys, path)
    if run is not None and run not in arrays:
        raise InputError(f"{path} has no array {run!r}; it has {listing(arrays)}")
    key = run or choose(arrays, names.EMBEDDINGS, path, axes=3)
    others = {name: array for name, array in arrays.items() if name != key}
    step_key = names.find(others, names.STEP)
    steps = others.pop(step_key).read() if step_key else None
    history = _history(arrays[key], steps, path.stem, str(path))
    scalars = _curves(others, history.steps if steps is None else steps)
    notes = [f"The snapshots are the array {key!r}."] if len(arrays) > 1 else []
    return replace(
        history,
        unit=names.unit_of(step_key) if step_key else history.unit,
        probe=probe_of_arrays(others, arrays[key].shape[1], path),
        scalars=scalars,
        rate_changes=rate_jumps(scalars),
        notes=(*notes, *_unused(others, scalars), *history.notes),
    )


def _history(stored: StoredArray, steps: Any, name: str, what: str) -> History:
    if len(stored.shape) != 3 or 0 in stored.shape:
        raise InputError(
            f"{what} has the shape {stored.shape}, where (snapshots, rows, width) is expected; "
            "stack the snapshots, or give a folder with one file a step"
        )
    count = stored.shape[0]
    check_snapshot_count(count, what)
    times = _checked_steps(np.arange(count) if steps is None else steps, count, what)
    order = np.argsort(times)

    def load(index: int) -> Floats:
        at = int(order[index])
        where = f"snapshot {at}" + ("" if steps is None else f" (step {times[at]:.12g})")
        values = to_matrix(stored.read_slice(at), f"the embeddings in {what}, {where},")
        if values.shape != stored.shape[1:]:
            raise InputError(
                f"{what}, {where}, has the shape {values.shape}, but the first has "
                f"{stored.shape[1:]}; embed the same examples at the same width every time"
            )
        return values

    return History(
        name=name,
        unit="snapshot" if steps is None else "step",
        steps=times[order],
        snapshots=LazySnapshots(count, load),
        notes=("There are no steps, so time counts the snapshots from 0.",) * (steps is None),
    )


def _checked_steps(steps: Any, count: int, what: str) -> Floats:
    steps = to_numpy(steps, "the steps")
    if steps.shape != (count,):
        raise InputError(
            f"{what} has {count} snapshots, but its steps have the shape {steps.shape}; "
            "give one step a snapshot"
        )
    times = to_matrix(steps[:, None], f"the steps of {what}")[:, 0].astype(np.float64)
    distinct, counts = np.unique(times, return_counts=True)
    if len(distinct) < count:
        raise InputError(
            f"{what} has the step {distinct[counts.argmax()]:.12g} {counts.max()} times; "
            "keep one snapshot a step"
        )
    return times


def _readings(arrays: Mapping[str, StoredArray], steps: Floats) -> dict[str, Curve]:
    """Every array that has one number a step."""
    fitting = {
        name: array.read()
        for name, array in arrays.items()
        if array.shape == steps.shape and not names.find([name], (*PROBE_ARRAYS, *names.STEP))
    }
    return {
        name: Curve(steps.astype(np.float64), values.astype(np.float64))
        for name, values in fitting.items()
        if values.dtype.kind in "fiu"
    }


def _curves(arrays: Mapping[str, StoredArray], steps: Floats) -> dict[str, Curve]:
    return {
        name: _finite_in_order(curve)
        for name, curve in _readings(arrays, steps).items()
        if np.isfinite(curve.values).any()
    }


def _unused(arrays: Mapping[str, StoredArray], curves: Mapping[str, Curve]) -> list[str]:
    left = [name for name in arrays if name not in curves and not names.find([name], PROBE_ARRAYS)]
    return [f"Not used, as they are not one number a snapshot: {listing(left)}."] if left else []


def _finite_in_order(curve: Curve) -> Curve:
    order = np.argsort(curve.steps)
    kept = order[np.isfinite(curve.values[order])]
    return Curve(curve.steps[kept], curve.values[kept])


def _curves_alone(arrays: dict[str, StoredArray], path: Path, column: str | None) -> History:
    step_key = names.find(arrays, names.STEP)
    count = max((array.shape[0] for array in arrays.values() if array.shape), default=0)
    steps = arrays[step_key].read() if step_key else np.arange(count)
    readings = _readings(arrays, _checked_steps(steps, steps.size, str(path))) if count else {}
    if not readings:
        raise InputError(
            f"{path} holds neither snapshots nor curves; save an array of the shape "
            "(snapshots, rows, width) under the name 'embeddings'"
        )
    unit = names.unit_of(step_key) if step_key else "row"
    return history_of_readings(readings, path.stem, unit, str(path), column)


def _one_array_a_step(arrays: dict[str, StoredArray], keys: list[str], path: Path) -> History:
    check_snapshot_count(len(keys), str(path))
    steps, unit = steps_of(keys, str(path))
    others = {name: array for name, array in arrays.items() if name not in keys}
    given = np.sort(steps)
    if step_key := names.find(others, names.STEP):
        given = _checked_steps(others.pop(step_key).read(), len(keys), str(path))
        steps, unit = given[np.argsort(np.argsort(steps))].tolist(), names.unit_of(step_key)
    elif keys[0].startswith("arr_"):  # NumPy's own names.
        unit = "snapshot"
    probe = probe_of_arrays(others, arrays[keys[0]].shape[0], path)

    def load(key: str) -> Floats:
        return to_matrix(arrays[key].read(), f"the embeddings in {path}, array {key!r},")

    snapshots = [
        Snapshot(f"{path}, array {key!r}", step, arrays[key].shape, partial(load, key), probe)
        for key, step in zip(keys, steps, strict=True)
    ]
    scalars = _curves(others, given)
    notes = [f"One array a step: {listing(keys)}.", *_unused(others, scalars)]
    history = join(snapshots, path.stem, unit, notes)
    return replace(history, scalars=scalars, rate_changes=rate_jumps(scalars))
