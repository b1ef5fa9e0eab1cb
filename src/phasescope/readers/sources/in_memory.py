"""Embeddings in memory: a T×N×d array or tensor, a list of N×d ones, or a mapping of those."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from phasescope.core.arrays import to_numpy
from phasescope.core.errors import InputError
from phasescope.core.history import History
from phasescope.readers.arrays.stored import StoredArray
from phasescope.readers.arrays.tensors import HeldArray
from phasescope.readers.request import Request, check_no_run
from phasescope.readers.snapshots.stack import history_of_stack
from phasescope.readers.snapshots.stack_with_facts import read_stack, retrieval_keys

_NAME = "embeddings"


def matches(request: Request) -> bool:
    return not isinstance(request.source, Path)


def read(request: Request) -> list[History]:
    check_no_run(request.run, "an array in memory")
    if not isinstance(request.source, Mapping):
        stack = _held(request.source, "the snapshots")
        return [history_of_stack(stack, request.steps, _NAME, "the array")]
    arrays = {str(name): _held(one, f"the array {name!r}") for name, one in request.source.items()}
    layers = [name for name, array in arrays.items() if len(array.shape) >= 2]
    if not layers:
        raise InputError(
            "the mapping holds no embeddings; map the name of each layer to its T×N×d array"
        )
    # Beside its layers a mapping may hold what an .npz holds: steps, labels and curves.
    layers = [name for name in layers if len(arrays[name].shape) == 3] or layers
    facts = {name: array for name, array in arrays.items() if name not in layers}
    if request.steps is not None:
        facts["steps"] = _held(request.steps, "the steps")
    what = "the mapping"
    if (keys := retrieval_keys(arrays)) and len(layers) == 2:
        return [read_stack({key: arrays[key] for key in keys}, facts, _NAME, what)]
    return [
        replace(read_stack({name: arrays[name]}, facts, _NAME, what), layer=name) for name in layers
    ]


def _held(values: Any, what: str) -> StoredArray:
    """Wrap the values without copying them. A list of snapshots is not stacked."""
    if isinstance(values, list | tuple) and values and not isinstance(values[0], str | int | float):
        values = [one if hasattr(one, "shape") else to_numpy(one, what) for one in values]
    elif not hasattr(values, "shape"):
        values = to_numpy(values, what)
    return HeldArray(what, values)
