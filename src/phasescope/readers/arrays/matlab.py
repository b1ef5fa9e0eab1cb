"""MATLAB's .mat files. Up to version 7 SciPy reads them, and version 7.3 is HDF5."""

import math
import struct
import warnings
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from phasescope.core import limits
from phasescope.readers.arrays import hdf5, matlab_hdf5
from phasescope.readers.arrays.axes import snapshots_first
from phasescope.readers.arrays.nested import Unreadable, flattened, without_unit_axes
from phasescope.readers.arrays.stored import CHUNK_BYTES, StoredArray
from phasescope.readers.arrays.tensors import HeldArray
from phasescope.readers.files import first_bytes

SIGNATURES = (b"MATLAB 5.0 MAT", b"MATLAB 7.3 MAT")
_HEADER_BYTES = 128
_HEADER_BYTES_IN_HDF5 = 512
_COMPRESSED = 15  # The type of an element that zlib packed.


def open_matlab(path: Path) -> dict[str, StoredArray]:
    """Each array has the shape that MATLAB shows, whichever version stored it."""
    is_hdf5 = hdf5.SIGNATURE in first_bytes(path, _HEADER_BYTES_IN_HDF5 + len(hdf5.SIGNATURE))
    variables = matlab_hdf5.load(path) if is_hdf5 else _load(path)
    arrays = dict(pair for name, value in variables.items() for pair in _arrays(value, name, path))
    return snapshots_first(flattened(arrays), usually_pages=True)


def _load(path: Path) -> dict[str, Any]:
    from scipy.io import loadmat, whosmat

    _check_unpacked_size(path)
    for name, shape, kind in whosmat(path):
        if kind != "sparse":
            limits.check_values(math.prod(shape), f"{path}, array {name!r}")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Of MATLAB's objects, which are reported if needed.
        variables = loadmat(path)
    return {name: value for name, value in variables.items() if not name.startswith("__")}


def _check_unpacked_size(path: Path) -> None:
    """The headers do not tell what cells and structs unpack to, so count it without keeping it."""
    size, unpacked = path.stat().st_size, 0
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
        if header[-2:] not in (b"IM", b"MI"):
            return  # Version 4 has no such header, and no compression.
        tag = struct.Struct("<II" if header.endswith(b"IM") else ">II")
        while len(opening := file.read(tag.size)) == tag.size:
            kind, length = tag.unpack(opening)
            end, stream = min(file.tell() + length, size), zlib.decompressobj()
            while kind == _COMPRESSED and not stream.eof:
                packed = stream.unconsumed_tail or file.read(min(CHUNK_BYTES, end - file.tell()))
                if not packed:
                    break
                unpacked += len(stream.decompress(packed, CHUNK_BYTES))
                limits.check_compression(size, unpacked, str(path))
            file.seek(end)


def _arrays(value: Any, name: str, path: Path) -> Iterator[tuple[str, StoredArray]]:
    """Take structs and cells apart. `value` is as SciPy gives it, or a dict for a struct."""
    what = f"{path}, array {name!r}"
    if isinstance(value, hdf5.Dataset | Unreadable):
        yield name, value
    elif isinstance(value, dict):
        for key, member in value.items():
            yield from _arrays(member, f"{name}/{key}", path)
    elif type(value) is not np.ndarray:
        yield name, matlab_hdf5.unreadable_object(path, name)
    elif value.dtype.names:
        records = [{key: one[key] for key in value.dtype.names} for one in value.ravel("F")]
        yield from _members(records, name, path)
    elif value.dtype.hasobject:
        yield from _cells(list(value.ravel("F")), name, path)
    elif value.dtype.kind == "U":  # The rows of a matrix of characters are padded with spaces.
        yield name, HeldArray(what, np.char.rstrip(value))
    else:
        yield name, HeldArray(what, value.reshape(without_unit_axes(value.shape)))


def _members(members: list[Any], name: str, path: Path) -> Iterator[tuple[str, StoredArray]]:
    for number, member in enumerate(members, start=1):
        yield from _arrays(member, f"{name}_{number}" if len(members) > 1 else name, path)


def _cells(cells: list[Any], name: str, path: Path) -> Iterator[tuple[str, StoredArray]]:
    """Cells of one shape are stacked. Others, such as trials of unequal length, stay apart."""
    parts = list(_members(cells, name, path))
    arrays = [array for _, array in parts if not isinstance(array, Unreadable)]
    is_flat = not any("/" in key.removeprefix(name) for key, _ in parts)
    if is_flat and len(arrays) == len(cells) and len({array.shape for array in arrays}) == 1:
        what = f"{path}, array {name!r}"
        limits.check_values(len(arrays) * math.prod(arrays[0].shape), what)
        stack = np.stack([array.read() for array in arrays])
        yield name, HeldArray(what, stack.reshape(without_unit_axes(stack.shape)))
    else:
        yield from parts
