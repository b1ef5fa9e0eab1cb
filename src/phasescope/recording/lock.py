"""A lock between processes that is freed however its holder ends, on any file system."""

import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, SoftFileLease, Timeout

LEASE_SECONDS = 15.0
_RENEWALS_A_LEASE = 15
_PATIENCE_SECONDS = 1.0  # A reader holds the lock for a moment when it asks `is_held`.


class Lock:
    """The file `NAME.lock`, or on a file system without locks, as on some clusters, `NAME.lease`.

    The holder of a lease keeps renewing it, and a rival takes over one that is no longer renewed.
    """

    def __init__(self, folder: Path, name: str = "") -> None:
        self._file, self._lease = folder / f"{name}.lock", folder / f"{name}.lease"
        self._held: FileLock | SoftFileLease | None = None

    def acquire(self, *, wait: bool = False) -> bool:
        """Take the lock. While its holder lives, wait or give False."""
        lock: FileLock | SoftFileLease
        if _has_locks(self._file.parent):
            lock, patience = FileLock(self._file, thread_local=False), _PATIENCE_SECONDS
        else:
            beat = LEASE_SECONDS / _RENEWALS_A_LEASE
            lock = SoftFileLease(
                self._lease,
                lease_duration=LEASE_SECONDS,
                heartbeat_interval=beat,
                thread_local=False,
            )
            patience = LEASE_SECONDS + 2 * beat
        try:
            lock.acquire(timeout=-1 if wait else patience)
        except Timeout:
            return False
        self._held = lock
        return True

    def release(self) -> None:
        held, self._held = self._held, None
        if held is not None:
            with suppress(OSError):  # A forked child does not hold it. A lock file is empty.
                if held.is_locked and not self._file.stat().st_size:
                    self._file.unlink()
            held.release()

    @property
    def is_lost(self) -> bool:
        """Whether this process was suspended for so long that a rival took the lease over."""
        return isinstance(self._held, SoftFileLease) and self._held.compromise is not None

    @property
    def is_held(self) -> bool:
        """Whether any process has the lock. Nothing is written, so the folder may be read-only."""
        with suppress(OSError):
            return time.time() - self._lease.stat().st_mtime < LEASE_SECONDS
        try:
            with self._file.open("rb") as file:
                if sys.platform == "win32":
                    file.read(1)  # Windows refuses to read the byte that a writer has locked.
                else:
                    import fcntl

                    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            refusal = PermissionError if sys.platform == "win32" else BlockingIOError
            return isinstance(error, refusal)
        return False


def _has_locks(folder: Path) -> bool:
    if sys.platform == "win32":
        return True
    import fcntl

    with tempfile.TemporaryFile(prefix=".", dir=folder) as trial:
        try:
            fcntl.flock(trial, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return False
    return True
