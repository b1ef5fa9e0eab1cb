"""One file with an N×d array for each step, each perhaps in a group with its own labels."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from phasescope.core.arrays import Floats, to_matrix
from phasescope.core.history import History
from phasescope.core.probe import Probe
from phasescope.readers import names
from phasescope.readers.arrays.stored import StoredArray
from phasescope.readers.files import listing
from phasescope.readers.probes.from_arrays import PROBE_ARRAYS, probe_of_arrays
from phasescope.readers.snapshots.embeddings import single_numbers
from phasescope.readers.snapshots.numbering import steps_of
from phasescope.readers.snapshots.series import SavedSnapshot, check_snapshot_count, join
from phasescope.readers.snapshots.stack import checked_steps
from phasescope.readers.snapshots.stack_with_facts import Arrays, curves_beside


def read_array_series(arrays: Arrays, keys: list[str], path: Path) -> History:
    check_snapshot_count(len(keys), str(path))
    steps, unit = steps_of(keys, str(path))
    own, shared = _own_and_shared(arrays, keys)
    given = np.sort(steps)
    numbers = {key: single_numbers(own[key]) for key in keys}
    if step_key := names.find(shared, names.STEP):
        given = checked_steps(shared.pop(step_key).read(), len(keys), str(path))
        steps, unit = given[np.argsort(np.argsort(steps))].tolist(), names.unit_of(step_key)
    elif len(stated := {time: None for _, time in numbers.values() if time}) == len(keys):
        steps, unit = [step for step, _ in stated], next(iter(stated))[1]
        given = np.sort(steps)
    elif keys[0].startswith("arr_"):  # NumPy's own names.
        unit = "snapshot"
    rows = arrays[keys[0]].shape[0]
    probe, snapshots = probe_of_arrays(shared, rows, path), []
    for key, step in zip(keys, steps, strict=True):
        what, array = f"{path}, array {key!r}", arrays[key]
        has_facts = names.find(own[key], PROBE_ARRAYS) is not None
        facts = probe_of_arrays(shared | own[key], array.shape[0], path) if has_facts else probe
        snapshots.append(_snapshot(array, what, step, facts, numbers[key][0]))
    scalars, unused = curves_beside(shared, given)
    history = join(snapshots, path.stem, unit, [f"One array a step: {listing(keys)}.", *unused])
    return replace(history, scalars={**history.scalars, **scalars})


def _own_and_shared(
    arrays: Arrays, keys: list[str]
) -> tuple[defaultdict[str, dict[str, StoredArray]], dict[str, StoredArray]]:
    """Part the other arrays into those in one snapshot's group, and those that are for all."""
    owners = {key.rpartition("/")[0] or key: key for key in keys}
    if len(owners) < len(keys):
        owners = {key: key for key in keys}
    own: defaultdict[str, dict[str, StoredArray]] = defaultdict(dict)
    shared, series = {}, set(keys)
    for name in (name for name in arrays if name not in series):
        group, _, rest = name.rpartition("/")
        if group in owners:
            own[owners[group]][rest] = arrays[name]
        else:
            shared[name] = arrays[name]
    return own, shared


def _snapshot(
    array: StoredArray, what: str, step: float, probe: Probe, scalars: dict[str, float]
) -> SavedSnapshot:
    def load() -> Floats:
        return to_matrix(array.read(), f"the embeddings in {what},", finite=False)

    return SavedSnapshot(what, step, array.shape, load, probe, scalars=scalars)
