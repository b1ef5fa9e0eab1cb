"""Curves that were saved as arrays, such as a dictionary of lists of losses."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from phasescope.errors import InputError
from phasescope.history import Curve, History
from phasescope.readers import names
from phasescope.readers.arrays.stored import StoredArray
from phasescope.readers.files import listing
from phasescope.readers.logs.curves import history_of_readings
from phasescope.readers.probes.from_arrays import PROBE_ARRAYS
from phasescope.readers.snapshots.stack import checked_steps


def read_curve_arrays(arrays: Mapping[str, StoredArray], path: Path) -> History:
    step_key = names.find(arrays, names.STEP)
    count = max((array.shape[0] for array in arrays.values() if array.shape), default=0)
    steps = arrays[step_key].read() if step_key else np.arange(count)
    steps = checked_steps(steps, steps.size, str(path)) if count else steps
    readings = {
        name: Curve(steps, values.astype(np.float64))
        for name, array in arrays.items()
        if array.shape == steps.shape
        and not names.find([name], (*PROBE_ARRAYS, *names.STEP))
        and (values := array.read()).dtype.kind in "fiu"
    }
    if not readings:
        raise InputError(
            f"{path} holds neither snapshots nor curves; save an array of the shape "
            "(snapshots, rows, width) under the name 'embeddings'"
        )
    unit = names.unit_of(step_key) if step_key else "row"
    history = history_of_readings(readings, path.stem, unit, str(path), None)
    unused = [name for name in arrays if name not in readings and name != step_key]
    notes = [f"Not used: {listing(unused)}."] if unused else []
    return replace(history, notes=(*history.notes, *notes))
