"""Becoming the one writer of a run folder."""

import sys
import tempfile
from pathlib import Path
from typing import BinaryIO

from filelock import BaseFileLock, FileLock, Timeout

from phasescope.core.errors import InputError
from phasescope.recording.folder import RunFolder
from phasescope.recording.lease import Lease, is_renewed
from phasescope.recording.ranks import is_writer

__all__ = ["check_free", "is_held", "is_writer", "lock"]

_PATIENCE_SECONDS = 1.0  # A reader holds the lock for a moment when it asks `is_held`.


def check_free(folder: RunFolder, *, may_hold_run: bool) -> None:
    """Refuse a folder that holds other work, without touching it."""
    try:
        if folder.path.exists() and not folder.path.is_dir():
            raise InputError(f"{folder.path} is a file; choose a folder for the run")
        if folder.is_empty():
            return
    except OSError as error:
        raise InputError(f"cannot write to {folder.path}: {error.strerror}") from error
    if not folder.manifest.exists():
        raise InputError(f"{folder.path} holds other files; choose a new or empty folder")
    if not may_hold_run:
        raise InputError(
            f"{folder.path} already holds a run; choose another folder, "
            "or ask to resume or overwrite it"
        )
    folder.read_manifest()


def lock(folder: RunFolder) -> BaseFileLock | Lease:
    """Create the folder and lock it. The lock is freed however this process ends."""
    try:
        folder.path.mkdir(parents=True, exist_ok=True)
        if _has_locks(folder.path):
            held = FileLock(folder.lock, timeout=_PATIENCE_SECONDS, thread_local=False)
            held.acquire()
            return held
        if (lease := Lease(folder.lease)).acquire():
            return lease
    except Timeout:
        pass
    except OSError as error:
        raise InputError(f"cannot write to {folder.path}: {error.strerror}") from error
    raise InputError(
        f"another writer is recording to {folder.path}; wait for it, or choose another folder"
    )


def is_held(folder: RunFolder) -> bool:
    """Whether a live writer has the folder. Nothing is written, so it may be read-only."""
    if is_renewed(folder.lease):
        return True
    try:
        with folder.lock.open("rb") as file:
            if sys.platform == "win32":
                return _is_unreadable(file)
            import fcntl

            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _is_unreadable(file: BinaryIO) -> bool:
    """Windows refuses to read the byte that a writer has locked."""
    try:
        file.read(1)
    except PermissionError:
        return True
    return False


def _has_locks(path: Path) -> bool:
    if sys.platform == "win32":
        return True
    import fcntl

    with tempfile.TemporaryFile(prefix=".", dir=path) as trial:
        try:
            fcntl.flock(trial, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return False
    return True
