"""One file of arrays: a T×N×d stack, one array a step, or curves alone."""

from dataclasses import replace
from pathlib import Path

from phasescope.core.errors import InputError
from phasescope.core.history import History
from phasescope.readers import names
from phasescope.readers.arrays.formats import choose, is_array_file, open_arrays
from phasescope.readers.arrays.nested import in_group
from phasescope.readers.files import listing
from phasescope.readers.logs.arrays import read_curve_arrays
from phasescope.readers.request import RUN_OPTION, Request, check_no_run
from phasescope.readers.snapshots.array_series import read_array_series
from phasescope.readers.snapshots.numbering import one_array_a_step
from phasescope.readers.snapshots.stack_with_facts import Arrays, read_stack, retrieval_keys


def matches(request: Request) -> bool:
    return request.is_file and is_array_file(request.path)


def read(request: Request) -> list[History]:
    path, arrays = request.path, open_arrays(request.path)
    wanted = request.run or request.layer
    if wanted is not None and wanted not in arrays and (members := in_group(arrays, wanted)):
        shared = {name: array for name, array in arrays.items() if "/" not in name}
        arrays, wanted = shared | members, None
    history = _read_arrays(arrays, wanted, path)
    return [replace(history, layer=request.layer or "")]


def _read_arrays(arrays: Arrays, wanted: str | None, path: Path) -> History:
    if all(len(array.shape) <= 1 for array in arrays.values()):
        check_no_run(wanted, path)
        return read_curve_arrays(arrays, path)
    if wanted is None and (keys := one_array_a_step(arrays)):
        return read_array_series(arrays, keys, path)
    if wanted is not None and wanted not in arrays:
        raise InputError(f"{path} has no array {wanted!r}; it has {listing(arrays)}")
    if wanted is not None:
        keys = [wanted]
    elif names.find(arrays, names.EMBEDDINGS[:1]) or not (keys := list(retrieval_keys(arrays))):
        fix = f"choose one with {RUN_OPTION}, or name it 'embeddings'"
        keys = [choose(arrays, names.EMBEDDINGS, path, axes=3, fix=fix)]
    others = {name: array for name, array in arrays.items() if name not in keys}
    return read_stack({key: arrays[key] for key in keys}, others, path.stem, str(path))
