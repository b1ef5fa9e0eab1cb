"""One file of arrays: a T×N×d stack, one array a step, or curves alone."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from phasescope.arrays import Floats, to_matrix
from phasescope.errors import InputError
from phasescope.history import History
from phasescope.readers import names
from phasescope.readers.arrays.formats import choose, is_array_file, open_arrays
from phasescope.readers.files import listing
from phasescope.readers.logs.arrays import read_curve_arrays
from phasescope.readers.probes.from_arrays import probe_of_arrays
from phasescope.readers.request import Request, check_no_run
from phasescope.readers.snapshots.numbering import series_of, steps_of
from phasescope.readers.snapshots.series import SavedSnapshot, check_snapshot_count, join
from phasescope.readers.snapshots.stack import checked_steps
from phasescope.readers.snapshots.stack_with_facts import (
    Arrays,
    curves_beside,
    read_stack,
    retrieval_keys,
)


def matches(request: Request) -> bool:
    return request.is_file and is_array_file(request.path)


def read(request: Request) -> list[History]:
    path, arrays = request.path, open_arrays(request.path)
    if all(len(array.shape) <= 1 for array in arrays.values()):
        check_no_run(request.run, path)
        return [read_curve_arrays(arrays, path)]
    wanted = request.run or request.layer
    if wanted is None and (keys := _one_array_a_step(arrays)):
        return [_read_one_array_a_step(arrays, keys, path)]
    if wanted is not None and wanted not in arrays:
        raise InputError(f"{path} has no array {wanted!r}; it has {listing(arrays)}")
    if wanted is not None:
        keys = [wanted]
    elif names.find(arrays, names.EMBEDDINGS[:1]) or not (keys := list(retrieval_keys(arrays))):
        keys = [choose(arrays, names.EMBEDDINGS, path, axes=3)]
    others = {name: array for name, array in arrays.items() if name not in keys}
    history = read_stack({key: arrays[key] for key in keys}, others, path.stem, str(path))
    return [replace(history, layer=keys[0]) if request.layer else history]


def _one_array_a_step(arrays: Arrays) -> list[str]:
    """The names of the arrays `step_0`, `step_100` and so on, if that is what the file holds."""
    if any(len(array.shape) == 3 for array in arrays.values()):
        return []
    series = list(series_of(key for key in arrays if len(arrays[key].shape) == 2).values())
    return series[0] if len(series) == 1 and len(series[0]) > 1 else []


def _read_one_array_a_step(arrays: Arrays, keys: list[str], path: Path) -> History:
    check_snapshot_count(len(keys), str(path))
    steps, unit = steps_of(keys, str(path))
    others = {name: array for name, array in arrays.items() if name not in keys}
    given = np.sort(steps)
    if step_key := names.find(others, names.STEP):
        given = checked_steps(others.pop(step_key).read(), len(keys), str(path))
        steps, unit = given[np.argsort(np.argsort(steps))].tolist(), names.unit_of(step_key)
    elif keys[0].startswith("arr_"):  # NumPy's own names.
        unit = "snapshot"
    probe = probe_of_arrays(others, arrays[keys[0]].shape[0], path)

    def load(key: str) -> Floats:
        return to_matrix(
            arrays[key].read(), f"the embeddings in {path}, array {key!r},", finite=False
        )

    snapshots = [
        SavedSnapshot(f"{path}, array {key!r}", step, arrays[key].shape, partial(load, key), probe)
        for key, step in zip(keys, steps, strict=True)
    ]
    scalars, unused = curves_beside(others, given)
    history = join(snapshots, path.stem, unit, [f"One array a step: {listing(keys)}.", *unused])
    return replace(history, scalars=scalars)
