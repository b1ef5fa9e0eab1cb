"""An array whose shape is known and whose values are read only when they are asked for."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from phasescope.core import limits
from phasescope.core.errors import InputError
from phasescope.readers.arrays.spool import Spool
from phasescope.readers.files import reading

CHUNK_BYTES = 2**24

# Returns `count` bytes from an offset. A memory map would keep every page it touched resident.
ByteSource = Callable[[int, int], NDArray[np.uint8]]


class StoredArray(Protocol):
    @property
    def shape(self) -> tuple[int, ...]: ...

    def read(self) -> NDArray[Any]:
        """Load all of it."""

    def read_slice(self, index: int) -> NDArray[Any]:
        """Load `array[index]` alone."""


@dataclass(frozen=True)
class RawArray:
    """Values that lie end to end in a file. `decode` converts a type that NumPy lacks."""

    what: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    source: ByteSource
    fortran_order: bool = False
    decode: Callable[[NDArray[Any]], NDArray[Any]] = np.asarray

    def read(self) -> NDArray[Any]:
        return self._load(self.source, 0, self.shape)

    def read_slice(self, index: int) -> NDArray[Any]:
        limits.check_values(math.prod(self.shape[1:]), self.what)
        source = self._regrouped.read if self.fortran_order else self.source
        return self._load(source, index, self.shape[1:])

    def _load(self, source: ByteSource, index: int, shape: tuple[int, ...]) -> NDArray[Any]:
        if self.dtype.hasobject:
            raise InputError(
                f"{self.what} holds pickled Python objects, which could run code and are never "
                "loaded; save it with .astype(float) or .astype(str)"
            )
        limits.check_values(math.prod(shape), self.what)
        size = math.prod(shape) * self.dtype.itemsize
        with reading(self.what):
            values = source(index * size, size).view(self.dtype)
            values = values.astype(self.dtype.newbyteorder("="), copy=False)
            return self.decode(values.reshape(shape, order="F" if self.fortran_order else "C"))

    @cached_property
    def _regrouped(self) -> Spool:
        """In Fortran order a slice is spread over the whole file: gather all in one pass."""
        spool, item = Spool(), self.dtype.itemsize
        count, each = self.shape[0], math.prod(self.shape[1:])
        stride = max(1, CHUNK_BYTES // (count * item))
        for start in range(0, each, stride):
            length = min(stride, each - start)
            with reading(self.what):
                chunk = self.source(start * count * item, length * count * item)
                chunk = chunk.reshape(length, count, item)
            for index in range(count):
                spool.write((index * each + start) * item, chunk[:, index].tobytes())
        return spool


def bytes_of_file(path: Path, start: int) -> ByteSource:
    path = path.absolute()
    return lambda offset, count: np.fromfile(path, np.uint8, count, offset=start + offset)
