"""Curves that were saved as arrays or lists, which need not be equally long."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from phasescope.core.curve_names import is_measure
from phasescope.core.errors import InputError
from phasescope.core.history import History
from phasescope.readers import names
from phasescope.readers.arrays.stored import StoredArray
from phasescope.readers.files import listing
from phasescope.readers.logs.curves import history_of_readings
from phasescope.readers.logs.epochs import EPOCH_OF_ROWS
from phasescope.readers.logs.readings import Readings
from phasescope.readers.probes.from_arrays import PROBE_ARRAYS
from phasescope.readers.snapshots.stack import checked_steps


def read_curve_arrays(arrays: Mapping[str, StoredArray], path: Path) -> History:
    """Each array goes with the steps that are as long as it is, such as `eval_steps`."""
    lengths = {name: array.shape[0] for name, array in arrays.items() if len(array.shape) == 1}
    clocks = [name for name in lengths if _is_clock(name)]
    main = names.find(clocks, names.STEP) or next(iter(clocks), None)
    unit = names.unit_of(main) if main else "row"
    steps = {
        lengths[name]: checked_steps(arrays[name].read(), lengths[name], str(path))
        for name in [*clocks, *filter(None, [main])]
        if lengths[name] and names.unit_of(name) == unit and _rises(arrays[name], name == main)
    }
    logged = {}
    for name, length in lengths.items():
        is_epoch = unit == "step" and names.find([name], names.EPOCH) is not None
        if not length or (name in clocks and not is_epoch) or names.find([name], PROBE_ARRAYS):
            continue
        if (length in steps or not main) and (values := arrays[name].read()).dtype.kind in "fiu":
            times = steps.get(length, np.arange(length, dtype=np.float64))
            logged[EPOCH_OF_ROWS if is_epoch else name] = Readings(
                times, times, values.astype(float)
            )
    if not any(len(readings.steps) for readings in logged.values()):
        raise InputError(
            f"{path} holds neither snapshots nor curves; save an array of the shape "
            "(snapshots, rows, width) under the name 'embeddings'"
        )
    notes = []
    if not main and len({len(readings.steps) for readings in logged.values()}) > 1:
        notes.append(
            "There are no steps and the curves differ in length, so each counts its own readings "
            "from 0, and the times of two curves cannot be compared."
        )
    if unused := [name for name in arrays if name not in logged and name not in clocks]:
        notes.append(f"Not used, as they are not one number a step: {listing(unused)}.")
    history = history_of_readings(logged, path.stem, unit, str(path))
    return replace(history, notes=(*notes, *history.notes))


def _is_clock(name: str) -> bool:
    """`steps` and `eval_steps` are clocks, but `train_loss_step` is Lightning's loss."""
    last_word = names.words_of(name).split()[-1:]
    return not is_measure(name) and names.find([name, *last_word], names.STEP) is not None


def _rises(array: StoredArray, is_main: bool) -> bool:
    """The main clock is refused if it is faulty. Another, such as `episode_steps`, is ignored."""
    values = array.read()
    return is_main or (values.dtype.kind in "fiu" and bool((np.diff(values) > 0).all()))
