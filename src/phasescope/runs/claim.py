"""Becoming the one writer of a run folder."""

import sys
import tempfile
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from phasescope.errors import InputError
from phasescope.runs.folder import RunFolder
from phasescope.runs.lease import Lease
from phasescope.runs.ranks import is_writer

__all__ = ["check_free", "is_writer", "lock"]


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
            held = FileLock(folder.lock, timeout=0, thread_local=False)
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
