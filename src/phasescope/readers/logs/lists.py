"""Curves that were saved as arrays or lists, which need not be equally long."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from phasescope.core.curve_names import held_out_metrics, is_measure, training_loss
from phasescope.core.errors import InputError
from phasescope.core.history import History
from phasescope.readers import names
from phasescope.readers.arrays.stored import Arrays, StoredArray
from phasescope.readers.files import first_text, listing, read_text, reading, suffix_of
from phasescope.readers.logs.curves import history_of_readings
from phasescope.readers.logs.readings import EPOCH_OF_ROWS, Readings
from phasescope.readers.probes.from_arrays import PROBE_ARRAYS
from phasescope.readers.request import Request, check_no_run
from phasescope.readers.snapshots.numbering import checked_steps


def read_curve_arrays(arrays: Arrays, path: Path) -> History:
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


def read_json_lists(request: Request) -> list[History]:
    """A JSON document with a list for each curve, where the lists do not form one table."""
    path, lists = request.path, {}
    if suffix_of(path) == ".json" and first_text(path).lstrip().startswith("{"):
        with reading(path), suppress(json.JSONDecodeError):
            lists = dict(_named_lists(json.loads(read_text(path))))
    if any(isinstance(item, dict) for values in lists.values() for item in values):
        return []  # A list of records is the document's log.
    arrays = {
        name: StoredArray.held(f"{path}, list {name!r}", np.array(values, dtype=np.float64))
        for name, values in lists.items()
        if all(value is None or type(value) in (int, float) for value in values)
    }
    if len({array.shape for array in arrays.values()}) < 2 and "/" not in "".join(arrays):
        return []
    check_no_run(request.run, path)
    return [read_curve_arrays(arrays, path)]


def curves_among_weights(arrays: Arrays) -> Arrays:
    """The lists that were saved beside a model's weights, if a loss or a metric is among them."""
    # A parameter is named after its module, as `head.bias` is.
    lists = {k: a for k, a in arrays.items() if len(a.shape) == 1 < a.shape[0] and "." not in k}
    return lists if training_loss(lists) or held_out_metrics(lists) else {}


def _named_lists(document: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    for key, value in document.items():
        if isinstance(value, dict):
            yield from _named_lists(value, f"{prefix}{key}/")
        elif isinstance(value, list):
            yield f"{prefix}{key}", value


def _is_clock(name: str) -> bool:
    """`steps` and `eval_steps` are clocks, but `train_loss_step` is Lightning's loss."""
    last_word = names.words_of(name).split()[-1:]
    return not is_measure(name) and names.find([name, *last_word], names.STEP) is not None


def _rises(array: StoredArray, is_main: bool) -> bool:
    """The main clock is refused if it is faulty. Another, such as `episode_steps`, is ignored."""
    values = array.read()
    return is_main or (values.dtype.kind in "fiu" and bool((np.diff(values) > 0).all()))
