"""Notes of where another trainer keeps the weights of a step."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from phasescope.core.atomic import write_atomically
from phasescope.core.checkpoint import Fingerprint, fingerprint, has_same_weights
from phasescope.core.errors import InputError


class Note(NamedTuple):
    """One checkpoint.

    Attributes:
        step: Whose weights it holds.
        path: Its absolute path, or its URL.
        relative: Its path from the run folder, which still holds when both are moved together.
        samples: Its fingerprint, to tell when other weights have taken its place.
    """

    step: float
    path: str
    relative: str
    samples: Fingerprint


def make_note(step: float, checkpoint: str | Path, run: Path) -> Note:
    if _is_url(str(checkpoint)):
        return Note(step, str(checkpoint), str(checkpoint), {})
    # The checkpoint's own name stays, since `last.ckpt` may be a link.
    path = relative = os.path.normpath(Path(checkpoint).parent.resolve() / Path(checkpoint).name)
    with suppress(ValueError):  # On Windows, no relative path leads to another drive.
        relative = os.path.relpath(path, run.resolve())
    return Note(step, path, relative, fingerprint(Path(path)))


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
    """Each step's checkpoint, without those that have since been deleted or overwritten.

    A run that was copied together with its checkpoints names the copies.
    """
    found: dict[float, str] = {}
    for note in read_notes(file):
        beside = os.path.normpath(file.parent.resolve() / note.relative)
        for place in [note.path] if _is_url(note.path) else dict.fromkeys([beside, note.path]):
            if _is_url(place) or has_same_weights(Path(place), note.samples):
                found.setdefault(note.step, place)
                break
    return found


def _is_url(path: str) -> bool:
    return "://" in path
