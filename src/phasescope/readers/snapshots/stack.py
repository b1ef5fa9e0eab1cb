"""All snapshots in one T×N×d array, of which one is loaded at a time."""

from typing import Any

import numpy as np

from phasescope.core.arrays import Floats, to_matrix, to_numpy
from phasescope.core.errors import InputError
from phasescope.core.history import History, LazySnapshots
from phasescope.readers.arrays.stored import StoredArray
from phasescope.readers.snapshots.series import check_snapshot_count


def history_of_stack(stored: StoredArray, steps: Any, name: str, what: str) -> History:
    """Put the snapshots in the order of their steps. Without steps, count them from 0."""
    check_is_stack(stored, what)
    count = stored.shape[0]
    check_snapshot_count(count, what)
    times = checked_steps(np.arange(count) if steps is None else steps, count, what)
    order = np.argsort(times)

    def load(index: int) -> Floats:
        at = int(order[index])
        where = f"snapshot {at}" + ("" if steps is None else f" (step {times[at]:.12g})")
        values = to_matrix(
            stored.read_slice(at), f"the embeddings in {what}, {where},", finite=False
        )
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


def check_is_stack(stored: StoredArray, what: str) -> None:
    if len(stored.shape) != 3 or 0 in stored.shape:
        raise InputError(
            f"{what} has the shape {stored.shape}, where (snapshots, rows, width) is expected; "
            "stack the snapshots, or give a folder with one file a step"
        )


def checked_steps(steps: Any, count: int, what: str) -> Floats:
    """One distinct, finite step for each of `count` snapshots."""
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
