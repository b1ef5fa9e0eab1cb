"""Snapshots that were not saved as T×N×d, as the counts of the steps and labels can show."""

from typing import Any

from phasescope.readers import names
from phasescope.readers.arrays.stored import StoredArray

# Which of the saved axes are time, the rows and the coordinates.
_AS_SAVED = (0, 1, 2)
_PAGES = (2, 0, 1)
_REVERSED = (2, 1, 0)  # Julia, R and Fortran write HDF5 like this.
_STACKS = (*names.EMBEDDINGS[:-1], *names.QUERIES, *names.DOCUMENTS)


def snapshots_first(arrays: dict[str, Any], *, usually_pages: bool) -> dict[str, StoredArray]:
    """Turn each stack that fits the counts in only one other order of its axes.

    MATLAB's users stack pages, as N×d×T, and with `usually_pages` that settles a tie.
    """
    beside = (names.find(arrays, names.STEP), names.find(arrays, names.LABEL))
    counts = {axis: arrays[name].shape for axis, name in enumerate(beside) if name}
    for key, array in list(arrays.items()):
        if len(array.shape) != 3 or not names.find([key], _STACKS):
            continue
        fitting = [
            order
            for order in (_AS_SAVED, _PAGES, _REVERSED)
            if all(count == (array.shape[order[axis]],) for axis, count in counts.items())
        ]
        if fitting and fitting[0] != _AS_SAVED and (usually_pages or len(fitting) == 1):
            arrays[key] = array.transposed(fitting[0])
    return arrays
