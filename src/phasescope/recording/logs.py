"""What a run notes beside its snapshots, as rows with a step: scalars, epochs and checkpoints."""

import json
import math
import os
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from phasescope.core.arrays import to_numpy
from phasescope.core.atomic import write_atomically, writing
from phasescope.core.checkpoint import fingerprint, has_same_weights
from phasescope.core.errors import InputError, WriteError
from phasescope.core.history import Curve

Row = dict[str, Any]


def make_row(step: float, scalars: Mapping[str, Any]) -> Row:
    """Check a user's scalars. JSON has no NaN, so that becomes null."""
    row: Row = {"step": step}
    for name, value in scalars.items():
        if value is None:
            continue
        number = to_numpy(value, f"the values of {name!r}")
        if number.size != 1 or number.dtype.kind not in "fiub":
            found = f"{number.size} values" if number.size != 1 else repr(value)
            raise InputError(f"the scalar {name!r} at step {step} must be one number, not {found}")
        row[name] = None if math.isnan(number.item()) else float(number.item())
    return row


def readings(row: Row) -> dict[str, float]:
    """A row's scalars as they are read back: NaN in place of null."""
    return {name: math.nan if row[name] is None else row[name] for name in row if name != "step"}


def append_row(path: Path, row: Row) -> None:
    line = _line(row).encode()
    with writing(path), path.open("ab", buffering=0) as file:
        end = file.tell()
        if file.write(line) != len(line):
            file.truncate(end)  # Or the next line would be glued to this fragment.
            raise WriteError(f"cannot write {path}: the disk is full")


def read_rows(path: Path) -> list[Row]:
    """Every whole line. What follows the last newline is still being written, or was cut off."""
    lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    return [_parse(line, path, number) for number, line in enumerate(lines, start=1)]


def write_rows(path: Path, rows: list[Row]) -> None:
    write_atomically(path, "".join(_line(row) for row in rows))


def read_curves(path: Path) -> dict[str, Curve]:
    curves: defaultdict[str, dict[float, float | None]] = defaultdict(dict)
    for row in read_rows(path):
        step = row.pop("step")
        for name, value in row.items():
            curves[name][step] = value
    return {
        name: Curve(*np.array(sorted(by_step.items()), dtype=np.float64).T.copy())
        for name, by_step in curves.items()
    }


def _line(row: Row) -> str:
    """JSON has no word for infinity, but its readers take a number that is too large for it."""
    values = (json.dumps(value).replace("Infinity", "1e999") for value in row.values())
    return "{" + ", ".join(map("{}: {}".format, map(json.dumps, row), values)) + "}\n"


def _parse(line: bytes, path: Path, number: int) -> Row:
    try:
        row = json.loads(line)
    except ValueError:
        row = None
    if (
        not isinstance(row, dict)
        or row.get("step") is None
        or not all(isinstance(value, int | float | None) for value in row.values())
    ):
        raise InputError(f"{path}, line {number}, is damaged; mend or remove that line")
    return row


def checkpoint_note(step: float, checkpoint: str | Path, run: Path) -> Row:
    """Where a step's weights lie, also as seen from the run, and their fingerprint."""
    if "://" in (path := str(checkpoint)):
        return {"step": step, "path": path, "relative": path, "samples": {}}
    # The checkpoint's own name stays, since `last.ckpt` may be a link.
    path = relative = os.path.normpath(Path(checkpoint).parent.resolve() / Path(checkpoint).name)
    with suppress(ValueError):  # On Windows, no relative path leads to another drive.
        relative = os.path.relpath(path, run.resolve())
    return {"step": step, "path": path, "relative": relative, "samples": fingerprint(Path(path))}


def read_notes(file: Path) -> list[Row]:
    try:
        notes = json.loads(file.read_bytes()) if file.exists() else []
        return [
            {key: note[key] for key in ("step", "path", "relative", "samples")} for note in notes
        ]
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise InputError(f"{file} cannot be read ({error}); restore or remove it") from error


def write_notes(file: Path, notes: list[Row]) -> None:
    """A path holds one step's weights, so only its last note is kept."""
    last = {note["path"]: note for note in notes}
    kept = [note for note in notes if note is last[note["path"]]]
    write_atomically(file, json.dumps(kept, indent=1) + "\n")


def surviving_checkpoints(file: Path) -> dict[float, str]:
    """Each step's checkpoint, without those that have since been deleted or overwritten.

    A run that was copied together with its checkpoints names the copies.
    """
    found: dict[float, str] = {}
    for note in read_notes(file):
        path, beside = note["path"], os.path.normpath(file.parent.resolve() / note["relative"])
        for place in [path] if "://" in path else dict.fromkeys([beside, path]):
            if "://" in place or has_same_weights(Path(place), note["samples"]):
                found.setdefault(note["step"], place)
                break
    return found
