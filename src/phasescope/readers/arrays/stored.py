"""An array whose shape is known and whose values are read only when they are asked for."""

import math
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phasescope.core import limits
from phasescope.core.arrays import to_numpy
from phasescope.core.errors import InputError
from phasescope.readers.files import reading

IN_MEMORY_BYTES = 2**26
Index = tuple[slice | int, ...]


@dataclass(frozen=True)
class StoredArray:
    """`load(index)` gives `array[index]`, for `()` or an index that fixes one axis.

    An entry with a `fault` is no array that may be read, which matters only if it is needed.
    """

    what: str
    shape: tuple[int, ...]
    load: Callable[[Index], Any]
    fault: str = ""

    @classmethod
    def held(cls, what: str, values: Any) -> "StoredArray":
        """An array or tensor in memory, or a list that stands for their stack. None is copied."""
        if not isinstance(values, list | tuple) or not values or np.isscalar(values[0]):
            array: Any = values if hasattr(values, "shape") else to_numpy(values, what)
            return cls(what, tuple(array.shape), lambda index: array[index] if index else array)
        items = [item if hasattr(item, "shape") else to_numpy(item, what) for item in values]

        def load(index: Any) -> Any:
            return items[index[0]] if index else [to_numpy(item, what) for item in items]

        return cls(what, (len(items), *items[0].shape), load)

    @classmethod
    def unreadable(cls, what: str, fault: str, shape: tuple[int, ...] = (0,)) -> "StoredArray":
        return cls(what, shape, np.empty, fault)

    def read(self, *index: int) -> NDArray[Any]:
        """Load all of it, or `array[index]` alone."""
        if self.fault:
            raise InputError(f"{self.what} {self.fault}")
        limits.check_values(math.prod(self.shape[len(index) :]), self.what)
        with reading(self.what):
            values = to_numpy(self.load(index), self.what)
        return values if values.dtype.isnative else values.astype(values.dtype.newbyteorder("="))


Arrays = Mapping[str, StoredArray]


class Spool:
    """Keeps arrays that were slow to parse. They move to a temporary file when they grow large."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(IN_MEMORY_BYTES)  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def keep(self, array: NDArray[Any]) -> Callable[[], NDArray[Any]]:
        """Store an array, and return the function that fetches it."""
        dtype, shape = array.dtype, array.shape
        with self._lock, unpacking():
            start = self._file.seek(0, 2)
            self._file.write(array.tobytes())

        def fetch() -> NDArray[Any]:
            values = np.empty(shape, dtype)
            with self._lock:
                self._file.seek(start)
                self._file.readinto(values.data)
            return values

        return fetch


@contextmanager
def unpacking() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"cannot unpack the input into {tempfile.gettempdir()}: {error.strerror}; "
            "set TMPDIR to a folder with room for it"
        ) from error
