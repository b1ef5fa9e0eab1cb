"""Snapshots and other tensor files. Each has a checksum, so that damage is never misread."""

import json
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from phasescope.core.arrays import Floats
from phasescope.core.atomic import write_atomically
from phasescope.core.errors import InputError, WriteError

Arrays = dict[str, NDArray[Any]]
Checksum = tuple[int, tuple[int, ...]]  # A layer's CRC-32 and its shape.

# Safetensors writes metadata keys in random order. With a single key, equal runs are equal bytes.
_KEY = "phasescope"
_UNNAMED_ARRAY = "embeddings"


def write_tensors(path: Path, arrays: Mapping[str, NDArray[Any]], **facts: Any) -> None:
    """Write named arrays, and JSON values beside them, atomically."""
    dense = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    header = json.dumps({"facts": facts, "crc32": _checksum(dense, facts)})
    try:
        write_atomically(path, lambda partial: save_file(dense, partial, {_KEY: header}))
    except SafetensorError as error:
        raise WriteError(f"cannot write {path}: {error}") from error


def read_tensors(path: Path) -> tuple[Arrays, dict[str, Any]]:
    """The arrays and the JSON values that `write_tensors` was given."""
    with _opened(path) as (file, facts, crc32):
        arrays = {name: file.get_tensor(name) for name in file.offset_keys()}
    _verify(path, arrays, facts, crc32)
    return arrays, facts


def read_facts(path: Path) -> dict[str, Any]:
    with _opened(path) as (_, facts, _):
        return facts


def write_snapshot(path: Path, layers: Mapping[str, Floats], source: str | None = None) -> None:
    """Named layers get a checksum each, so that one can be read without the others."""
    facts: dict[str, Any] = {} if source is None else {"source": source}
    if "" not in layers:
        facts["layers"] = {name: _checksum({name: layers[name]}, {}) for name in layers}
    write_tensors(path, {name or _UNNAMED_ARRAY: layers[name] for name in layers}, **facts)


def read_layer(path: Path, layer: str) -> tuple[Floats, Checksum]:
    name = layer or _UNNAMED_ARRAY
    with _opened(path) as (file, facts, crc32):
        array, crc32 = file.get_tensor(name), facts["layers"][layer] if layer else crc32
    _verify(path, {name: array}, {} if layer else facts, crc32)
    return array, (crc32, array.shape)


def read_checksums(path: Path) -> dict[str, Checksum]:
    """What identifies each layer of a snapshot, without loading any."""
    with _opened(path) as (file, facts, crc32):
        return {
            layer: (own, tuple(file.get_slice(layer or _UNNAMED_ARRAY).get_shape()))
            for layer, own in dict(facts.get("layers", {"": crc32})).items()
        }


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, dict[str, Any], int]]:
    try:
        # A mapped file would count as memory too, beside the array that is copied from it.
        with safe_open(path, framework="numpy", backend="pread") as file:
            own = json.loads(file.metadata()[_KEY])
            yield file, dict(own["facts"]), own["crc32"]
    except FileNotFoundError as error:
        raise InputError(f"{path} is missing") from error
    except (SafetensorError, OSError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is cut off or damaged ({error}); restore or remove it") from error


def _verify(path: Path, arrays: Arrays, facts: dict[str, Any], expected: int) -> None:
    if _checksum(arrays, facts) != expected:
        raise InputError(f"{path} is damaged (its checksum differs); restore or remove it")


def _checksum(arrays: Arrays, facts: dict[str, Any]) -> int:
    crc = zlib.crc32(json.dumps(facts).encode())
    for name, array in sorted(arrays.items()):
        crc = zlib.crc32(f"{name} {array.dtype.name} {list(array.shape)}".encode(), crc)
        crc = zlib.crc32(array.reshape(-1).view(np.uint8).data, crc)
    return crc
