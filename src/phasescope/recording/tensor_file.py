"""Safetensors files that carry a checksum, so that damage is an error and never a misread."""

import json
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from phasescope.core.atomic import write_atomically
from phasescope.core.errors import InputError

Arrays = dict[str, NDArray[Any]]

# Safetensors writes metadata keys in random order. With a single key, equal runs are equal bytes.
_KEY = "phasescope"


class Header(NamedTuple):
    """What a file says of itself."""

    facts: dict[str, Any]
    crc32: int
    shapes: dict[str, tuple[int, ...]]


def write_tensors(path: Path, arrays: Mapping[str, NDArray[Any]], **facts: Any) -> None:
    """Write named arrays, and JSON values beside them, atomically."""
    dense = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    header = json.dumps({"facts": facts, "crc32": checksum(dense, facts)})
    write_atomically(path, save(dense, metadata={_KEY: header}))


def read_tensors(path: Path) -> tuple[Arrays, dict[str, Any]]:
    """The arrays and the JSON values that `write_tensors` was given."""
    with opened(path) as (file, header):
        arrays = {name: file.get_tensor(name) for name in header.shapes}
    verify(path, checksum(arrays, header.facts), header.crc32)
    return arrays, header.facts


@contextmanager
def opened(path: Path) -> Iterator[tuple[Any, Header]]:
    """The open file and its header. No array is loaded, and so none is verified."""
    try:
        with safe_open(path, framework="numpy") as file:
            own = json.loads(file.metadata()[_KEY])
            shapes = {name: tuple(file.get_slice(name).get_shape()) for name in file.offset_keys()}
            yield file, Header(own["facts"], own["crc32"], shapes)
    except FileNotFoundError as error:
        raise InputError(f"{path} is missing") from error
    except (SafetensorError, OSError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is cut off or damaged ({error}); restore or remove it") from error


def verify(path: Path, found: int, expected: int) -> None:
    if found != expected:
        raise InputError(f"{path} is damaged (its checksum differs); restore or remove it")


def checksum(arrays: Arrays, facts: dict[str, Any]) -> int:
    crc = zlib.crc32(json.dumps(facts).encode())
    for name, array in sorted(arrays.items()):
        crc = zlib.crc32(f"{name} {array.dtype.name} {list(array.shape)}".encode(), crc)
        crc = zlib.crc32(array.reshape(-1).view(np.uint8).data, crc)
    return crc
