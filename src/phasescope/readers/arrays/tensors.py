"""Tensors: .safetensors without torch, .pt as weights only, and arrays already in memory."""

import json
import math
import pickle
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

from phasescope.core import limits
from phasescope.core.arrays import to_numpy
from phasescope.core.errors import InputError
from phasescope.readers.arrays.stored import RawArray, StoredArray, bytes_of_file
from phasescope.readers.files import check_archive

_SAFETENSORS_TYPES = {
    "F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2", "I64": "<i8", "I32": "<i4",
    "I16": "<i2", "I8": "i1", "U64": "<u8", "U32": "<u4", "U16": "<u2", "U8": "u1", "BOOL": "?",
}  # fmt: skip
_HEADER_LENGTH_BYTES = 8


@dataclass(frozen=True)
class HeldArray:
    """An array or tensor, or a list of them that stands for their stack."""

    what: str
    values: Any

    @property
    def shape(self) -> tuple[int, ...]:
        if isinstance(self.values, list | tuple):
            return (len(self.values), *np.shape(self.values[0]))
        return tuple(self.values.shape)

    def transposed(self, order: tuple[int, ...]) -> "HeldArray":
        return replace(self, values=np.transpose(self.values, order))

    def read(self) -> NDArray[Any]:
        limits.check_values(math.prod(self.shape), self.what)
        if isinstance(self.values, list | tuple):
            return to_numpy([to_numpy(item, self.what) for item in self.values], self.what)
        return to_numpy(self.values, self.what)

    def read_slice(self, index: int) -> NDArray[Any]:
        limits.check_values(math.prod(np.shape(self.values[index])), self.what)
        return to_numpy(self.values[index], self.what)


def open_safetensors(path: Path) -> dict[str, StoredArray]:
    """The library checks the header. It cannot hand bfloat16 to NumPy, so values are read raw."""
    with safe_open(path, framework="numpy") as checked:
        keys = checked.keys()
    with path.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(_HEADER_LENGTH_BYTES), "little")))
        start = file.tell()
    arrays: dict[str, StoredArray] = {}
    for key in keys:
        entry, what = header[key], f"{path}, array {key!r}"
        if entry["dtype"] not in _SAFETENSORS_TYPES:
            raise InputError(f"{what} is of the type {entry['dtype']}; save it as float32")
        arrays[key] = RawArray(
            what,
            tuple(entry["shape"]),
            np.dtype(_SAFETENSORS_TYPES[entry["dtype"]]),
            bytes_of_file(path, start + entry["data_offsets"][0]),
            decode=_from_bfloat16 if entry["dtype"] == "BF16" else np.asarray,
        )
    return arrays


def _from_bfloat16(bits: NDArray[np.uint16]) -> NDArray[np.float32]:
    """bfloat16 is the upper half of a float32."""
    return (bits.astype(np.uint32) << 16).view(np.float32)


def open_pt(path: Path) -> dict[str, StoredArray]:
    """Load a tensor, a list of tensors, or a dictionary of those and of plain values."""
    if is_archive := zipfile.is_zipfile(path):
        check_archive(path)
    import torch

    try:
        content = torch.load(path, map_location="cpu", weights_only=True, mmap=is_archive)
    except pickle.UnpicklingError as error:
        raise InputError(
            f"{path} is damaged, or holds Python objects, which could run code and are never "
            "loaded; save only tensors, numbers and strings (torch.as_tensor converts an array)"
        ) from error
    named = content if isinstance(content, Mapping) else {path.stem: content}
    arrays: dict[str, StoredArray] = {
        name: HeldArray(f"{path}, array {name!r}", values) for name, values in _leaves(named)
    }
    # A tensor can repeat one stored value along any axis.
    claimed = sum(math.prod(array.shape) for array in arrays.values())
    limits.check_compression(path.stat().st_size, claimed, str(path))
    return arrays


def _leaves(content: Mapping[Any, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in content.items():
        if hasattr(value, "shape") or (isinstance(value, list | tuple) and _is_flat(value)):
            yield str(key), value
        elif isinstance(value, int | float):
            yield str(key), np.asarray(value)


def _is_flat(items: list[Any] | tuple[Any, ...]) -> bool:
    return bool(items) and not any(isinstance(item, list | tuple | dict) for item in items)
