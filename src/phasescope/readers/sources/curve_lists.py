"""A JSON document with a list for each curve, where the lists do not form one table."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from phasescope.core import limits
from phasescope.core.history import History
from phasescope.readers.arrays.tensors import HeldArray
from phasescope.readers.files import encoding_of, first_text, reading, suffix_of
from phasescope.readers.logs.arrays import read_curve_arrays
from phasescope.readers.request import Request, check_no_run


def matches(request: Request) -> bool:
    if not request.is_file or suffix_of(request.path) != ".json":
        return False
    lists = _lists(request)
    return len({len(values) for values in lists.values()}) > 1 or any("/" in key for key in lists)


def read(request: Request) -> list[History]:
    check_no_run(request.run, request.path)
    arrays = {
        name: HeldArray(f"{request.path}, list {name!r}", np.array(values, dtype=np.float64))
        for name, values in _lists(request).items()
    }
    return [read_curve_arrays(arrays, request.path)]


def _lists(request: Request) -> dict[str, list[Any]]:
    """The document's lists of numbers, unless it also has a list of records, which is its log."""
    path = request.path
    if not first_text(path).lstrip().startswith("{") or path.stat().st_size > limits.MAX_JSON_BYTES:
        return {}
    with reading(path), suppress(json.JSONDecodeError):
        lists = dict(_named_lists(json.loads(path.read_text(encoding=encoding_of(path)))))
        if not any(isinstance(item, dict) for values in lists.values() for item in values):
            return {name: values for name, values in lists.items() if _are_numbers(values)}
    return {}


def _named_lists(document: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    for key, value in document.items():
        if isinstance(value, dict):
            yield from _named_lists(value, f"{prefix}{key}/")
        elif isinstance(value, list):
            yield f"{prefix}{key}", value


def _are_numbers(values: list[Any]) -> bool:
    return all(value is None or type(value) in (int, float) for value in values)
