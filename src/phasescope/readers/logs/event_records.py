"""The records of a TensorBoard event file, each checked against its checksum."""

import struct
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from phasescope.core.errors import import_extra

# A record is its length, that length's checksum, the bytes, and their checksum.
_OPENING, _CLOSING = struct.Struct("<QI"), struct.Struct("<I")
_LARGEST_SCALARS_BYTES = 2**16  # Larger records hold images or graphs, and are passed over.
_RECORDS_AT_ONCE = 4096
_FEWEST_WORTH_AN_ARRAY = 16
_CHECKSUM_MASK = 0xA282EAD8


class _Record(NamedTuple):
    start: int
    content: bytes
    checksum: int


def read_records(path: Path, notes: list[str]) -> Iterator[bytes]:
    """TensorBoard's own loader takes a damaged record for the end of the file, in silence."""
    records = _unchecked(path, notes)
    while batch := list(islice(records, _RECORDS_AT_ONCE)):
        by_length: defaultdict[int, list[_Record]] = defaultdict(list)
        for record in batch:
            by_length[len(record.content)].append(record)
        for alike in by_length.values():
            for record, found in zip(alike, checksums([r.content for r in alike]), strict=True):
                if found != record.checksum:
                    raise ValueError(f"a wrong checksum at byte {record.start}")
        yield from (record.content for record in batch)


def checksums(contents: list[bytes]) -> list[int]:
    """The masked CRC-32C of equally long texts, all at once: TensorBoard's is plain Python."""
    stub = import_extra("tensorboard.compat.tensorflow_stub.pywrap_tensorflow", extra="tensorboard")
    if len(contents) < _FEWEST_WORTH_AN_ARRAY:
        return [stub.masked_crc32c(content) for content in contents]
    table = np.array(stub.CRC_TABLE, dtype=np.uint32)
    crc = np.full(len(contents), 0xFFFFFFFF, dtype=np.uint32)
    for column in np.frombuffer(b"".join(contents), np.uint8).reshape(len(contents), -1).T:
        crc = table[(crc ^ column) & 0xFF] ^ (crc >> 8)
    return (((~crc >> 15) | (~crc << 17)) + np.uint32(_CHECKSUM_MASK)).tolist()


def _unchecked(path: Path, notes: list[str]) -> Iterator[_Record]:
    size, of_lengths = path.stat().st_size, dict[int, int]()
    with path.open("rb") as file:
        start = _OPENING.size
        while len(opening := file.read(_OPENING.size)) == _OPENING.size:
            length, checksum = _OPENING.unpack(opening)
            if length not in of_lengths:
                of_lengths[length] = checksums([opening[:8]])[0]
            if of_lengths[length] != checksum:
                raise ValueError(f"a wrong checksum at byte {start}")
            if (end := start + length + _CLOSING.size) > size:
                break
            if length > _LARGEST_SCALARS_BYTES:
                file.seek(end)
            else:
                yield _Record(start, file.read(length), *_CLOSING.unpack(file.read(_CLOSING.size)))
            start = end + _OPENING.size
    if opening:
        notes.append(f"The last record of {path.name} is cut off, and is left out.")
