"""Snapshots among named arrays: one T×N×d stack, or an N×d array for each step."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from phasescope.core import limits
from phasescope.core.arrays import Floats, to_matrix
from phasescope.core.errors import InputError
from phasescope.core.history import Curve, History, LazySnapshots
from phasescope.readers import names
from phasescope.readers.arrays.formats import choose
from phasescope.readers.arrays.stored import Arrays, StoredArray
from phasescope.readers.files import itemize
from phasescope.readers.numbering import checked_steps, one_array_a_step, steps_of
from phasescope.readers.probes.from_arrays import PROBE_ARRAYS, probe_of_arrays, retrieval_of_arrays
from phasescope.readers.request import RUN_OPTION
from phasescope.readers.snapshots.embeddings import single_numbers
from phasescope.readers.snapshots.series import SavedSnapshot, join

_NO_STEPS = "There are no steps, so time counts the snapshots from 0."


def read_stacks(arrays: Arrays, wanted: str | None, path: Path) -> History:
    """The snapshots in a file of arrays, or those in the array that is `wanted`."""
    if wanted is None and (keys := one_array_a_step(arrays)):
        return _read_series(arrays, keys, path)
    if wanted is not None and wanted not in arrays:
        raise InputError(f"{path} has no array {wanted!r}; it has {itemize(arrays)}")
    if wanted is not None:
        keys = [wanted]
    elif names.find(arrays, ["embeddings"]) or not (keys := list(retrieval_keys(arrays))):
        fix = f"choose one with {RUN_OPTION}, or name it 'embeddings'"
        keys = [choose(arrays, names.EMBEDDINGS, path, axes=3, fix=fix)]
    return _read_stack(arrays, keys, path.stem, str(path))


def read_in_memory(source: Any, steps: Any) -> list[History]:
    """A T×N×d array or tensor, a list of N×d ones, or a mapping from names of layers to those."""
    name, given = "embeddings", {} if steps is None else {"steps": steps}
    named = {**(source if isinstance(source, Mapping) else {name: source}), **given}
    arrays = {str(key): StoredArray.held(f"the array {key!r}", one) for key, one in named.items()}
    if not isinstance(source, Mapping):
        return [_read_stack(arrays, [name], name, "the array")]
    # Beside its layers a mapping may hold what an .npz holds: steps, labels and curves.
    matrices = [key for key, array in arrays.items() if len(array.shape) >= 2]
    if not (layers := [key for key in matrices if len(arrays[key].shape) == 3] or matrices):
        raise InputError(
            "the mapping holds no embeddings; map the name of each layer to its T×N×d array"
        )
    if (keys := retrieval_keys(arrays)) and len(layers) == 2:
        return [_read_stack(arrays, list(keys), name, "the mapping")]
    facts = {key: array for key, array in arrays.items() if key not in layers}
    return [
        replace(_read_stack({key: arrays[key], **facts}, [key], name, "the mapping"), layer=key)
        for key in layers
    ]


def retrieval_keys(arrays: Arrays) -> tuple[str, ...]:
    """The names of the queries and the documents, if there are both."""
    queries, documents = names.find(arrays, names.QUERIES), names.find(arrays, names.DOCUMENTS)
    return (queries, documents) if queries and documents else ()


def _read_stack(arrays: Arrays, keys: list[str], name: str, what: str) -> History:
    """`keys` names one stack of embeddings, or else the queries and then the documents."""
    stacks, others = [arrays[k] for k in keys], {k: arrays[k] for k in arrays if k not in keys}
    _check_stacks(stacks, what)
    count, rows = stacks[0].shape[0], [stack.shape[1] for stack in stacks]
    limits.check_snapshots(count, what)
    step_key = names.find(others, names.STEP)
    times = checked_steps(
        others.pop(step_key).read() if step_key else np.arange(count), count, what
    )
    order = np.argsort(times)

    def load(index: int) -> Floats:
        at = int(order[index])
        where = f"{what}, snapshot {at}" + (f" (step {times[at]:.12g})," if step_key else ",")
        parts = [to_matrix(s.read(at), f"the embeddings in {where}", finite=False) for s in stacks]
        for part, stack in zip(parts, stacks, strict=True):
            if part.shape != stack.shape[1:]:
                raise InputError(
                    f"{where} has the shape {part.shape}, but the first has {stack.shape[1:]}; "
                    "embed the same examples at the same width every time"
                )
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    probe = probe_of_arrays(others, sum(rows), what)
    if len(stacks) > 1:
        probe = replace(probe, retrieval=retrieval_of_arrays(others, rows[0], rows[1], what))
    scalars, unused = _curves_beside(others, times)
    notes = [f"The snapshots are the array {' and '.join(map(repr, keys))}."] if others else []
    notes += unused if step_key else [*unused, _NO_STEPS]
    return History(
        name=name,
        unit=names.unit_of(step_key) if step_key else "snapshot",
        steps=times[order],
        snapshots=LazySnapshots(count, load),
        probe=probe,
        scalars=scalars,
        notes=tuple(notes),
    )


def _check_stacks(stacks: list[StoredArray], what: str) -> None:
    for shape in (shapes := [stack.shape for stack in stacks]):
        if len(shape) != 3 or 0 in shape:
            raise InputError(
                f"{what} has the shape {shape}, where (snapshots, rows, width) is expected; "
                "stack the snapshots, or give a folder with one file a step"
            )
    if shapes[0][::2] != shapes[-1][::2]:
        raise InputError(
            f"{what} has queries of the shape {shapes[0]} and documents of the shape {shapes[1]}; "
            "embed both at every step, and at the same width"
        )


def _read_series(arrays: Arrays, keys: list[str], path: Path) -> History:
    """An array for each step, each perhaps in a group with its own step, labels and readings."""
    steps, unit = steps_of(keys, str(path))
    own, shared = _own_and_shared(arrays, keys)
    given, numbers = np.sort(steps), {key: single_numbers(own[key]) for key in keys}
    if step_key := names.find(shared, names.STEP):
        given = checked_steps(shared.pop(step_key).read(), len(keys), str(path))
        steps, unit = given[np.argsort(np.argsort(steps))].tolist(), names.unit_of(step_key)
    elif len(stated := {time: None for _, time in numbers.values() if time}) == len(keys):
        steps, unit = [step for step, _ in stated], next(iter(stated))[1]
        given = np.sort(steps)
    elif keys[0].startswith("arr_"):  # NumPy's own names.
        unit = "snapshot"
    probe, snapshots = probe_of_arrays(shared, arrays[keys[0]].shape[0], path), []
    for key, step in zip(keys, steps, strict=True):
        what, array = f"{path}, array {key!r}", arrays[key]
        has_facts = names.find(own[key], PROBE_ARRAYS) is not None
        facts = probe_of_arrays(shared | own[key], array.shape[0], path) if has_facts else probe
        load = partial(_read_matrix, array)
        snapshots.append(SavedSnapshot(what, step, array.shape, load, facts, (), numbers[key][0]))
    scalars, unused = _curves_beside(shared, given)
    history = join(snapshots, path.stem, unit, [f"One array a step: {itemize(keys)}.", *unused])
    return replace(history, scalars={**history.scalars, **scalars})


def _read_matrix(array: StoredArray) -> Floats:
    return to_matrix(array.read(), f"the embeddings in {array.what}", finite=False)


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


def _curves_beside(arrays: Arrays, steps: Floats) -> tuple[dict[str, Curve], list[str]]:
    """Every array that has one number a step, and a note on those that are of no use."""
    candidates = [name for name in arrays if not names.find([name], PROBE_ARRAYS)]
    order, curves = np.argsort(steps), {}
    for name in candidates:
        if arrays[name].shape == steps.shape and not names.find([name], names.STEP):
            values = arrays[name].read()
            if values.dtype.kind in "fiu" and np.isfinite(values).any():
                curves[name] = Curve(
                    steps[order].astype(np.float64), values[order].astype(np.float64)
                )
    left = [name for name in candidates if name not in curves]
    note = f"Not used, as they are not one number a snapshot: {itemize(left)}."
    return curves, [note] if left else []
