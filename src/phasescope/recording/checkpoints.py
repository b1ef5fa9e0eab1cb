"""Notes of where another trainer keeps the weights of a step."""

import json
import os
import zlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from phasescope.core.atomic import write_atomically
from phasescope.core.errors import InputError

_WEIGHT_SUFFIXES = (".safetensors", ".bin", ".ckpt", ".pt", ".pth", ".distcp")
_SAMPLES, _SAMPLE_BYTES = 64, 256


class Note(NamedTuple):
    """One checkpoint.

    Attributes:
        step: Whose weights it holds.
        path: Its absolute path, or its URL.
        relative: Its path from the run folder, which still holds when both are moved together.
        samples: A checksum of parts of each weight file, to tell when others have taken its place.
    """

    step: float
    path: str
    relative: str
    samples: dict[str, int]


def make_note(step: float, checkpoint: str | Path, run: Path) -> Note:
    if _is_url(str(checkpoint)):
        return Note(step, str(checkpoint), str(checkpoint), {})
    path = relative = os.path.abspath(checkpoint)  # noqa: PTH100
    with suppress(ValueError):  # On Windows, no relative path leads to another drive.
        relative = os.path.relpath(path, run)
    return Note(step, path, relative, _samples(Path(path)))


def read_notes(file: Path) -> list[Note]:
    try:
        return [Note(**note) for note in json.loads(file.read_bytes())]
    except FileNotFoundError:
        return []
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{file} cannot be read ({error}); restore or remove it") from error


def add_note(file: Path, note: Note) -> None:
    """A path holds one step's weights, so an earlier note of the same path is dropped."""
    write_notes(file, [*(old for old in read_notes(file) if old.path != note.path), note])


def write_notes(file: Path, notes: list[Note]) -> None:
    write_atomically(file, json.dumps([note._asdict() for note in notes], indent=1) + "\n")


def surviving(file: Path) -> dict[float, str]:
    """Each step's checkpoint, without those that have since been deleted or overwritten."""
    found: dict[float, str] = {}
    for note in read_notes(file):
        for place in (note.path, os.path.normpath(file.parent / note.relative)):
            if _is_url(place) or _still_holds(Path(place), note):
                found.setdefault(note.step, place)
                break
    return found


def _is_url(path: str) -> bool:
    return "://" in path


def _still_holds(path: Path, note: Note) -> bool:
    """Some files may be gone, since people delete the optimiser's state to save room."""
    if not note.samples:
        return os.path.exists(path)  # noqa: PTH110  Unlike Path.exists, it never raises.
    present = _samples(path)
    shared = present.keys() & note.samples.keys()
    return bool(shared) and all(present[name] == note.samples[name] for name in shared)


def _samples(path: Path) -> dict[str, int]:
    try:
        if not path.is_dir():
            return {"": _sample(path)}
        files = (file for file in sorted(path.iterdir()) if file.suffix in _WEIGHT_SUFFIXES)
        return {file.name: _sample(file) for file in files if file.is_file()}
    except OSError:
        return {}


def _sample(path: Path) -> int:
    size = path.stat().st_size
    crc = zlib.crc32(str(size).encode())
    with path.open("rb", buffering=0) as file:
        for start in range(0, size, max(size // _SAMPLES, _SAMPLE_BYTES)):
            file.seek(start)
            crc = zlib.crc32(file.read(_SAMPLE_BYTES), crc)
    return crc
