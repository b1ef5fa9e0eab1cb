"""A lock for file systems that have none, as on some clusters.

Its holder rewrites a file every few seconds. A rival watches that file, and takes it over if it
stays the same for long enough. That needs no common clock, and works across machines.
"""

import os
import socket
import threading
import time
import uuid
import weakref
from contextlib import suppress
from itertools import count
from pathlib import Path

RENEWAL_SECONDS = 1.0
MISSED_RENEWALS = 15


class Lease:
    """Held from a successful `acquire` until `release`, or until the process ends."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._owner = f"{socket.gethostname()} {os.getpid()} {uuid.uuid4().hex} "

    @property
    def is_locked(self) -> bool:
        """False also when this process was suspended for so long that a rival took over."""
        return _read(self._file).startswith(self._owner)

    def acquire(self) -> bool:
        """Take the lease, unless its holder shows signs of life."""
        if self._file.exists():
            if not _is_abandoned(self._file):
                return False
            self._file.unlink(missing_ok=True)
        try:
            with self._file.open("x", encoding="utf-8") as file:
                file.write(self._owner)
        except FileExistsError:
            return False
        stop = threading.Event()
        threading.Thread(target=_renew, args=(self._file, self._owner, stop), daemon=True).start()
        self._finish = weakref.finalize(self, _give_up, self._file, self._owner, stop, os.getpid())
        return True

    def release(self) -> None:
        self._finish()


def is_renewed(file: Path) -> bool:
    """Whether a lease looks held, judged at once by its age and so by this machine's clock."""
    try:
        age = time.time() - file.stat().st_mtime
        return age < MISSED_RENEWALS * RENEWAL_SECONDS and not _has_ended_here(_read(file))
    except OSError:
        return False


def _is_abandoned(file: Path) -> bool:
    seen = _read(file)
    if _has_ended_here(seen):
        return True
    for _ in range(MISSED_RENEWALS):
        time.sleep(RENEWAL_SECONDS)
        if (current := _read(file)) != seen:
            return not current
    return True


def _has_ended_here(owner: str) -> bool:
    """Whether the holder ran on this machine, and its process is gone. Signal 0 only asks."""
    host, _, rest = owner.partition(" ")
    try:
        if host == socket.gethostname():
            os.kill(int(rest.partition(" ")[0]), 0)
    except (OSError, ValueError) as error:
        return isinstance(error, ProcessLookupError)
    return False


def _renew(file: Path, owner: str, stop: threading.Event) -> None:
    for renewal in count():
        if stop.wait(RENEWAL_SECONDS):
            return
        # In place and without truncating, so that a reader always sees the owner.
        with suppress(OSError), file.open("r+", encoding="utf-8") as opened:
            if not opened.read().startswith(owner):
                return
            opened.seek(0)
            opened.write(f"{owner}{renewal}")


def _give_up(file: Path, owner: str, stop: threading.Event, pid: int) -> None:
    stop.set()
    if os.getpid() == pid and _read(file).startswith(owner):  # A forked child must leave it be.
        file.unlink(missing_ok=True)


def _read(file: Path) -> str:
    try:
        return file.read_text("utf-8", errors="replace")
    except FileNotFoundError:
        return ""
