"""Files of named arrays: .npy, .npz, .safetensors and .pt. None is ever unpickled freely."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from phasescope.errors import InputError
from phasescope.readers import names
from phasescope.readers.arrays.npy import open_npy, open_npz
from phasescope.readers.arrays.stored import StoredArray
from phasescope.readers.arrays.tensors import open_pt, open_safetensors
from phasescope.readers.files import ARRAY_SUFFIXES, existing_file, listing, reading, suffix_of

_OPENERS = {
    ".npy": open_npy,
    ".npz": open_npz,
    ".safetensors": open_safetensors,
    ".pt": open_pt,
    ".pth": open_pt,
}


def is_array_file(path: str | Path) -> bool:
    return suffix_of(Path(path)) in ARRAY_SUFFIXES


def open_arrays(path: str | Path) -> dict[str, StoredArray]:
    """Check a file's headers and list its arrays. A lone array has the name of its file."""
    path = existing_file(path)
    if not is_array_file(path):
        raise InputError(f"{path} is not a file of arrays; use one of {', '.join(ARRAY_SUFFIXES)}")
    with reading(path):
        arrays = _OPENERS[suffix_of(path)](path)
    if not arrays:
        raise InputError(f"{path} holds no arrays; save an array, or a dictionary of arrays")
    return arrays


def read_arrays(path: str | Path) -> dict[str, NDArray[Any]]:
    """Load every array of a file, in the order in which they were saved."""
    return {name: array.read() for name, array in open_arrays(path).items()}


def read_array(path: str | Path, *wanted: str) -> NDArray[Any]:
    """Load the first of the wanted arrays that the file has, or else its only array."""
    arrays = open_arrays(path)
    return arrays[choose(arrays, wanted, Path(path))].read()


def choose(
    arrays: Mapping[str, StoredArray], wanted: tuple[str, ...], path: Path, axes: int | None = None
) -> str:
    """Name the wanted array, or else the only one (with that many axes)."""
    fitting = [name for name, array in arrays.items() if axes in (None, len(array.shape))]
    if len(arrays) == 1:
        return next(iter(arrays))
    if (name := names.find(fitting, wanted) or names.find(arrays, wanted[:1])) is not None:
        return name
    if len(fitting) == 1:
        return fitting[0]
    held = listing(f"{name} {array.shape}" for name, array in arrays.items())
    fix = f"name the one to use {wanted[0]!r}" if wanted else "save the one to use alone"
    raise InputError(f"{path} holds the arrays {held}; {fix}")
