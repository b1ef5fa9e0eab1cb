"""Files of named arrays: NumPy's, torch's, safetensors, HDF5 and MATLAB's. None runs code."""

import math
import pickle
import shutil
import struct
import tempfile
import weakref
import zipfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy_format
from numpy.typing import NDArray
from safetensors import safe_open

from phasescope.core import limits
from phasescope.core.errors import InputError
from phasescope.readers import files, names
from phasescope.readers.arrays.nested import HDF5_SIGNATURE, open_hdf5, open_matlab
from phasescope.readers.arrays.stored import Arrays, Index, StoredArray, unpacking

# How a file begins tells more than its name.
_SIGNATURES = {
    b"\x93NUMPY": ".npy",
    HDF5_SIGNATURE: ".h5",
    b"MATLAB 5.0 MAT": ".mat",
    b"MATLAB 7.3 MAT": ".mat",
}
# A zip member's local header: 26 fixed bytes, then the lengths of its name and its extra field.
_LOCAL_HEADER = struct.Struct("<26xHH")
_PICKLED = "holds pickled Python objects, which could run code and are never loaded"


def is_array_file(path: str | Path) -> bool:
    return _format_of(Path(path)) in files.ARRAY_SUFFIXES


def open_arrays(path: str | Path) -> dict[str, StoredArray]:
    """Check a file's headers and list its arrays. A lone array has the name of its file."""
    path = files.existing_file(path)
    if not is_array_file(path):
        known = ", ".join(files.ARRAY_SUFFIXES)
        raise InputError(f"{path} is not a file of arrays; use one of {known}")
    with files.reading(path):
        arrays = _OPENERS[_format_of(path)](path.absolute())
    if not arrays:
        raise InputError(f"{path} holds no arrays; save an array, or a dictionary of arrays")
    return arrays


def read_arrays(path: str | Path, needed: Iterable[str] = ()) -> dict[str, NDArray[Any]]:
    """Load every array of a file, in order. An entry that is none is refused if it is `needed`."""
    arrays, needed = open_arrays(path), tuple(needed)
    wanted = [name for name in arrays if not arrays[name].fault or names.find([name], needed)]
    return {name: arrays[name].read() for name in wanted or arrays}


def choose(
    arrays: Arrays, wanted: tuple[str, ...], path: Path, axes: int | None = None, fix: str = ""
) -> str:
    """Name the wanted array, or else the only one (with that many axes)."""
    fitting = [name for name, array in arrays.items() if axes in (None, len(array.shape))]
    if len(arrays) == 1:
        return next(iter(arrays))
    if (name := names.find(fitting, wanted) or names.find(arrays, wanted[:1])) is not None:
        return name
    if len(fitting) == 1:
        return fitting[0]
    held = files.itemize(f"{name} {array.shape}" for name, array in arrays.items())
    fix = fix or f"name the one to use {wanted[0]!r}"
    raise InputError(f"{path} holds the arrays {held}; {fix}")


def _format_of(path: Path) -> str:
    start = files.first_bytes(path, 16)
    marked = (suffix for mark, suffix in _SIGNATURES.items() if start.startswith(mark))
    return next(marked, files.suffix_of(path))


def _open_npy(path: Path) -> dict[str, StoredArray]:
    def load(index: Index) -> Any:
        # Mapped anew each time, since a map keeps every page that it touched in memory.
        return np.array(np.load(path, mmap_mode="r")[index])

    with path.open("rb") as file:
        return {path.stem: _checked_npy(file, path.stat().st_size, str(path), load)}


def _open_npz(path: Path) -> dict[str, StoredArray]:
    files.check_archive(path)
    arrays = {}
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            if (name := member.filename.removesuffix(".npy")) != member.filename:
                what, load = f"{path}, array {name!r}", _Member(path, member).load
                with archive.open(member) as file:
                    arrays[name] = _checked_npy(file, member.file_size, what, load)
    return arrays


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    if npy_format.read_magic(file) == (1, 0):
        return npy_format.read_array_header_1_0(file)
    return npy_format.read_array_header_2_0(file)


def _checked_npy(
    file: IO[bytes], size: int, what: str, load: Callable[[Index], Any]
) -> StoredArray:
    shape, _, dtype = _header(file)
    if dtype.hasobject:
        fault = f"{_PICKLED}; save it with .astype(float) or .astype(str)"
        return StoredArray.unreadable(what, fault, shape)
    if (claimed := math.prod(shape) * dtype.itemsize) != (held := size - file.tell()):
        raise InputError(
            f"{what} claims the shape {shape}, or {claimed:,} bytes, but holds {held:,}; save or "
            "copy it again, and if arrays were appended to it, stack them and save once"
        )
    return StoredArray(what, shape, load)


@dataclass(eq=False)
class _Member:
    """An array in an .npz, of which `np.load` can neither map nor load a part."""

    path: Path
    member: zipfile.ZipInfo

    def load(self, index: Index) -> Any:
        if index:
            return np.array(self._mapping()[index])
        with zipfile.ZipFile(self.path) as archive, archive.open(self.member) as file:
            return npy_format.read_array(file)

    @cached_property
    def _mapping(self) -> Callable[[], NDArray[Any]]:
        """Read it through once, which checks its CRC, and unpack it if it is compressed."""
        with zipfile.ZipFile(self.path) as archive, archive.open(self.member) as file:
            shape, fortran_order, dtype = _header(file)
            mapped = partial(
                np.memmap, dtype=dtype, shape=shape, order="F" if fortran_order else "C"
            )
            if self.member.compress_type != zipfile.ZIP_STORED:
                with unpacking():
                    unpacked = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
                    weakref.finalize(self, unpacked.close)
                    shutil.copyfileobj(file, unpacked)
                return partial(mapped, unpacked, mode="r")
            start = self.member.header_offset + _LOCAL_HEADER.size + file.tell()
            while file.read(2**22):
                pass
        local = files.first_bytes(self.path, _LOCAL_HEADER.size, start=self.member.header_offset)
        return partial(mapped, self.path, mode="r", offset=start + sum(_LOCAL_HEADER.unpack(local)))


def _open_safetensors(path: Path) -> dict[str, StoredArray]:
    def load(key: str, dtype: str, index: Index) -> Any:
        # NumPy has neither bfloat16 nor float8, and torch is slow to import.
        with safe_open(path, "pt" if dtype.startswith(("BF", "F8")) else "numpy") as file:
            return file.get_slice(key)[index] if index else file.get_tensor(key)

    with safe_open(path, "numpy") as file:
        parts = {key: file.get_slice(key) for key in list(file.keys())}
        return {
            key: StoredArray(
                f"{path}, array {key!r}", (*part.get_shape(),), partial(load, key, part.get_dtype())
            )
            for key, part in parts.items()
        }


def _open_torch(path: Path) -> dict[str, StoredArray]:
    """Load a tensor, a list of tensors, or a dictionary of those and of plain values."""
    if is_archive := zipfile.is_zipfile(path):
        files.check_archive(path)
    import torch

    try:
        content = torch.load(path, map_location="cpu", weights_only=True, mmap=is_archive)
    except pickle.UnpicklingError as error:
        raise InputError(
            f"{path} is damaged, or {_PICKLED}; save only tensors, numbers and strings "
            "(torch.as_tensor converts an array)"
        ) from error
    arrays = {
        str(key): StoredArray.held(f"{path}, array {key!r}", value)
        for key, value in (
            content if isinstance(content, Mapping) else {path.stem: content}
        ).items()
        if hasattr(value, "shape") or isinstance(value, int | float) or _is_flat_list(value)
    }
    # A tensor can repeat one stored value along any axis.
    claimed = sum(math.prod(array.shape) for array in arrays.values())
    limits.check_compression(path.stat().st_size, claimed, str(path))
    return arrays


def _is_flat_list(value: Any) -> bool:
    is_list = isinstance(value, list | tuple) and bool(value)
    return is_list and not any(isinstance(item, list | tuple | dict) for item in value)


_OPENERS: dict[str, Callable[[Path], dict[str, StoredArray]]] = {
    ".npy": _open_npy,
    ".npz": _open_npz,
    ".safetensors": _open_safetensors,
    ".pt": _open_torch,
    ".pth": _open_torch,
    ".h5": open_hdf5,
    ".hdf5": open_hdf5,
    ".mat": open_matlab,
}
