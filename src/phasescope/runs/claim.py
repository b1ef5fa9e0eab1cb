"""Becoming the one writer of a run folder."""

import os
import sys

from filelock import BaseFileLock, FileLock, Timeout

from phasescope.errors import InputError
from phasescope.runs.folder import RunFolder


def is_writer() -> bool:
    """Whether this process is rank 0, or alone."""
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank() == 0
    return os.environ.get("RANK", os.environ.get("LOCAL_RANK", "0")) in ("0", "-1")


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


def lock(folder: RunFolder) -> BaseFileLock:
    """Create the folder and lock it. The system frees the lock however this process ends."""
    held = FileLock(folder.lock, timeout=0, thread_local=False)
    try:
        folder.path.mkdir(parents=True, exist_ok=True)
        held.acquire()
    except Timeout as error:
        raise InputError(
            f"another writer is recording to {folder.path}; wait for it, or choose another folder"
        ) from error
    except OSError as error:
        raise InputError(f"cannot write to {folder.path}: {error.strerror}") from error
    return held
