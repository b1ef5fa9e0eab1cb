"""A temporary file for what is slow to parse or unpack, and too large to keep in memory."""

import tempfile
import threading
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phasescope.core.errors import InputError

IN_MEMORY_BYTES = 2**26


class Spool:
    """Bytes by position. They move to disk when they grow large, and vanish with this object."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(IN_MEMORY_BYTES)  # noqa: SIM115
        self._lock = threading.Lock()
        self.size = 0
        weakref.finalize(self, self._file.close)

    def write(self, offset: int, data: bytes) -> None:
        try:
            with self._lock:
                if offset + len(data) > IN_MEMORY_BYTES:
                    self._file.rollover()
                self._file.seek(offset)
                self._file.write(data)
                self._file.flush()
                self.size = max(self.size, offset + len(data))
        except OSError as error:
            raise InputError(
                f"cannot unpack the input into {tempfile.gettempdir()}: {error.strerror}; "
                "set TMPDIR to a folder with room for it"
            ) from error

    def read(self, offset: int, count: int) -> NDArray[np.uint8]:
        buffer = np.empty(count, np.uint8)
        with self._lock:
            self._file.seek(offset)
            return buffer[: self._file.readinto(buffer.data)]

    def keep(self, array: NDArray[Any]) -> Callable[[], NDArray[Any]]:
        """Store an array, and return the function that fetches it."""
        offset, count, dtype, shape = self.size, array.nbytes, array.dtype, array.shape
        self.write(offset, array.tobytes())
        return lambda: self.read(offset, count).view(dtype).reshape(shape)
