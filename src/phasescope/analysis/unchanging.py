"""A guard for snapshots that are loaded again later, by when their source may hold another run."""

import zlib
from collections.abc import Callable

from phasescope.core import wording
from phasescope.core.arrays import Floats
from phasescope.core.errors import InputError
from phasescope.core.history import History

# A snapshot is known by its first column and about this many whole rows. That is cheap.
_ROWS = 16


def unchanging(load: Callable[[], Floats], history: History, step: float) -> Callable[[], Floats]:
    """A loader that refuses to give any other snapshot than the one it gave first."""
    first: int | None = None

    def checked() -> Floats:
        nonlocal first
        z = load()
        checksum = zlib.crc32(z[:, :1].tobytes() + z[:: len(z) // _ROWS + 1].tobytes())
        if first is None:
            first = checksum
        if checksum != first:
            raise InputError(
                f"{history.name} has changed since it was analysed: it now holds other embeddings "
                f"at {history.unit} {wording.step(step)}; analyse it again"
            )
        return z

    return checked
