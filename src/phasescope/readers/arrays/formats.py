"""Files of named arrays: NumPy's, torch's, safetensors, HDF5 and MATLAB's. None runs code."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from phasescope.core.errors import InputError
from phasescope.readers import names
from phasescope.readers.arrays import hdf5, matlab
from phasescope.readers.arrays.nested import Unreadable
from phasescope.readers.arrays.npy import open_npy, open_npz
from phasescope.readers.arrays.stored import StoredArray
from phasescope.readers.arrays.tensors import open_pt, open_safetensors
from phasescope.readers.files import (
    ARRAY_SUFFIXES,
    existing_file,
    first_bytes,
    listing,
    reading,
    suffix_of,
)

_OPENERS: dict[str, Callable[[Path], dict[str, StoredArray]]] = {
    ".npy": open_npy,
    ".npz": open_npz,
    ".safetensors": open_safetensors,
    ".pt": open_pt,
    ".pth": open_pt,
    ".h5": hdf5.open_hdf5,
    ".hdf5": hdf5.open_hdf5,
    ".mat": matlab.open_matlab,
}
# How a file begins tells more than its name.
_SIGNATURES = {
    b"\x93NUMPY": ".npy",
    hdf5.SIGNATURE: ".h5",
    **dict.fromkeys(matlab.SIGNATURES, ".mat"),
}


def is_array_file(path: str | Path) -> bool:
    return _format_of(Path(path)) in _OPENERS


def _format_of(path: Path) -> str:
    start = first_bytes(path, 16)
    return next(
        (_SIGNATURES[mark] for mark in _SIGNATURES if start.startswith(mark)), suffix_of(path)
    )


def open_arrays(path: str | Path) -> dict[str, StoredArray]:
    """Check a file's headers and list its arrays. A lone array has the name of its file."""
    path = existing_file(path)
    if not is_array_file(path):
        raise InputError(f"{path} is not a file of arrays; use one of {', '.join(ARRAY_SUFFIXES)}")
    with reading(path):
        arrays = _OPENERS[_format_of(path)](path)
    if not arrays:
        raise InputError(f"{path} holds no arrays; save an array, or a dictionary of arrays")
    return arrays


def read_arrays(path: str | Path, needed: Iterable[str] = ()) -> dict[str, NDArray[Any]]:
    """Load every array of a file, in order. An entry that is none is refused if it is `needed`."""
    needed = tuple(needed)
    return {
        name: array.read()
        for name, array in open_arrays(path).items()
        if not isinstance(array, Unreadable) or names.find([name], needed)
    }


def read_array(path: str | Path, *wanted: str) -> NDArray[Any]:
    """Load the first of the wanted arrays that the file has, or else its only array."""
    arrays = open_arrays(path)
    return arrays[choose(arrays, wanted, Path(path))].read()


def choose(
    arrays: Mapping[str, StoredArray],
    wanted: tuple[str, ...],
    path: Path,
    axes: int | None = None,
    fix: str = "",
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
    fix = fix or (f"name the one to use {wanted[0]!r}" if wanted else "save the one to use alone")
    raise InputError(f"{path} holds the arrays {held}; {fix}")
