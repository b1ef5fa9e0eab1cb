"""Writes that a crash or a full disk cannot leave half done."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from phasescope.core.errors import WriteError

# Our own names for a file that is being written, and those that safetensors uses on the way to one.
_PARTIAL = re.compile(r"\..+\.\d+\.partial|\.tmp[A-Za-z0-9]{6}")


def write_atomically(path: Path, content: bytes | str | Callable[[Path], object]) -> None:
    """Write a hidden file, sync it and rename it: readers see the old content or all the new.

    Content that is too large to copy is given as a function that writes it to a path.
    """
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            if callable(content):
                partial.touch()
                usual_mode = partial.stat().st_mode
                content(partial)
                with suppress(OSError):  # Safetensors makes files that only their owner can read.
                    partial.chmod(usual_mode)
            else:
                partial.write_bytes(content.encode() if isinstance(content, str) else content)
            with partial.open("ab") as file:
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def is_partial(path: Path) -> bool:
    """Whether a file is one that `write_atomically` had not finished when its process died."""
    return bool(_PARTIAL.fullmatch(path.name))


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn the system's refusal to write into an error that names the file."""
    try:
        yield
    except OSError as error:
        raise WriteError(f"cannot write {path}: {error.strerror}") from error
