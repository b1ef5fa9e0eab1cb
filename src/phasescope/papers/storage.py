"""Measurements on disk: one .npz of arrays, whose entry `json` holds all that is not an array."""

import io
import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from phasescope.core.atomic import write_atomically
from phasescope.core.errors import InputError

Data = dict[str, Any]
"""Arrays, numbers, strings and None, nested at will in lists and in dicts with string keys."""

_TREE = "json"
_REFERENCE = "$array"


def save_data(path: Path, data: Data) -> None:
    """Write atomically. An array is stored under its path in the tree, such as `data/runs/0`."""
    arrays: dict[str, Any] = {}

    def strip(value: Any, place: str) -> Any:
        if isinstance(value, np.ndarray):
            arrays[place] = value
            return {_REFERENCE: place}
        if isinstance(value, Mapping):
            return {str(key): strip(item, f"{place}/{key}") for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [strip(item, f"{place}/{index}") for index, item in enumerate(value)]
        return value.item() if isinstance(value, np.generic) else value

    arrays[_TREE] = json.dumps(strip(data, "data"))
    content = io.BytesIO()
    np.savez_compressed(content, **arrays)
    write_atomically(path, content.getvalue())


def load_data(path: Path) -> Data:
    """Read what `save_data` wrote. Tuples come back as lists, and keys as strings."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            return json.loads(
                arrays[_TREE].item(),
                object_hook=lambda node: arrays[node[_REFERENCE]] if _REFERENCE in node else node,
            )
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"cannot read {path} ({error}); delete it to measure again") from error
