"""Look into a torch checkpoint by listing its pickle's instructions, none of which is run."""

import io
import pickletools
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

_MOST_BYTES = 2**22  # The pickle holds the names of the tensors, and none of their values.
_PICKLES_IN_AN_OLD_FILE = 4  # A magic number, a version, the machine, and then the content.
_ONLY_BOOKKEEPING = ("BINPUT", "LONG_BINPUT", "MEMOIZE", "FRAME")
_BEGIN_A_TENSOR = ("GLOBAL", "BINGET", "LONG_BINGET")


class Outline(NamedTuple):
    """The keys at any depth that hold a tensor, each key's first whole number, and all texts."""

    tensors: list[str]
    numbers: dict[str, int]
    texts: list[str]


def outline_of(path: Path) -> Outline:
    """Outline as much of the file as can be read, which is nothing if torch did not write it."""
    outline = Outline([], {}, [])
    # On other bytes the parsers raise almost anything, and then there is nothing more to list.
    with suppress(Exception):
        for (_, key), (instruction, value) in pairwise(_instructions(path)):
            if "UNICODE" in instruction:
                outline.texts.append(value)
            elif isinstance(key, str) and instruction in _BEGIN_A_TENSOR:
                outline.tensors.append(key)
            elif isinstance(key, str) and instruction.startswith("BININT"):
                outline.numbers.setdefault(key, value)
    return outline


def _instructions(path: Path) -> Iterator[tuple[str, Any]]:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            member = next(one for one in archive.infolist() if one.filename.endswith("data.pkl"))
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                return
            with archive.open(member) as packed:
                content, count = packed.read(_MOST_BYTES), 1
    else:
        with path.open("rb") as file:
            content, count = file.read(_MOST_BYTES), _PICKLES_IN_AN_OLD_FILE
    stream = io.BytesIO(content)
    for _ in range(count):
        for opcode, argument, _ in pickletools.genops(stream):
            if opcode.name not in _ONLY_BOOKKEEPING:
                yield opcode.name, argument
