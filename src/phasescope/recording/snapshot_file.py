"""One step's snapshot, as one file with an array for each layer."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from phasescope.core.arrays import Floats
from phasescope.recording.layers import UNNAMED
from phasescope.recording.tensor_file import Header, checksum, opened, verify, write_tensors

_UNNAMED_ARRAY = "embeddings"


class Stamp(NamedTuple):
    """Identifies a layer's content, and is read without loading it."""

    crc32: int
    shape: tuple[int, ...]


def write_snapshot(path: Path, layers: Mapping[str, Floats], source: str | None = None) -> None:
    """Named layers get a checksum each, so that one can be read without the others."""
    facts: dict[str, Any] = {} if source is None else {"source": source}
    if UNNAMED not in layers:
        facts["layers"] = {name: checksum({name: layers[name]}, {}) for name in layers}
    write_tensors(path, {name or _UNNAMED_ARRAY: layers[name] for name in layers}, **facts)


def read_layer(path: Path, layer: str) -> tuple[Floats, Stamp]:
    name = layer or _UNNAMED_ARRAY
    with opened(path) as (file, header):
        array, stamp = file.get_tensor(name), _stamps(header)[layer]
    verify(path, checksum({name: array}, {} if layer else header.facts), stamp.crc32)
    return array, stamp


def read_stamps(path: Path) -> dict[str, Stamp]:
    with opened(path) as (_, header):
        return _stamps(header)


def read_source(path: Path) -> str | None:
    with opened(path) as (_, header):
        return header.facts.get("source")


def _stamps(header: Header) -> dict[str, Stamp]:
    if "layers" not in header.facts:
        return {UNNAMED: Stamp(header.crc32, header.shapes[_UNNAMED_ARRAY])}
    checksums = dict(header.facts["layers"])
    return {name: Stamp(crc, header.shapes[name]) for name, crc in checksums.items()}
