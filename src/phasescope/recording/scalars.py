"""The log of scalars: one JSON object a line, each with its step."""

import json
import math
import os
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from phasescope.core.arrays import to_numpy
from phasescope.core.atomic import write_atomically, writing
from phasescope.core.errors import InputError, WriteError
from phasescope.core.history import Curve

Row = dict[str, Any]


def make_row(step: float, scalars: Mapping[str, Any]) -> Row:
    """Check a user's scalars. JSON has no NaN, so a value that is not finite becomes null."""
    row: Row = {"step": step}
    for name, value in scalars.items():
        if value is None:
            continue
        number = to_numpy(value, f"the values of {name!r}")
        if number.size != 1 or number.dtype.kind not in "fiub":
            found = f"{number.size} values" if number.size != 1 else repr(value)
            raise InputError(f"the scalar {name!r} at step {step} must be one number, not {found}")
        row[name] = float(number.item()) if math.isfinite(number.item()) else None
    return row


def readings(row: Row) -> dict[str, float]:
    """A row's scalars as they are read back: NaN where they were not finite."""
    return {name: math.nan if row[name] is None else row[name] for name in row if name != "step"}


def append_row(path: Path, row: Row) -> None:
    line = (json.dumps(row) + "\n").encode()
    with writing(path), path.open("ab", buffering=0) as file:
        end = file.tell()
        if file.write(line) != len(line):
            file.truncate(end)  # Or the next line would be glued to this fragment.
            raise WriteError(f"cannot write {path}: the disk is full")


def sync(path: Path) -> None:
    """Force the log to disk. Lines are not synced one by one, as loops may log every step."""
    with writing(path), path.open("ab") as file:
        os.fsync(file.fileno())


def read_rows(path: Path) -> list[Row]:
    """Every whole line. What follows the last newline is still being written, or was cut off."""
    lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    return [_parse(line, path, number) for number, line in enumerate(lines, start=1)]


def write_rows(path: Path, rows: list[Row]) -> None:
    write_atomically(path, "".join(json.dumps(row) + "\n" for row in rows))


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
