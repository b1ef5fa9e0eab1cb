"""NumPy's .npy and .npz, read lazily: `np.load` cannot take a part of an archive's member."""

import math
import struct
import zipfile
from functools import cache
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy_format

from phasescope.core.errors import InputError
from phasescope.readers.arrays.spool import Spool
from phasescope.readers.arrays.stored import (
    CHUNK_BYTES,
    ByteSource,
    RawArray,
    StoredArray,
    bytes_of_file,
)
from phasescope.readers.files import check_archive

# A zip member's local header: 26 fixed bytes, then the lengths of its name and its extra field.
_LOCAL_HEADER = struct.Struct("<26xHH")


def open_npy(path: Path) -> dict[str, StoredArray]:
    with path.open("rb") as file:
        shape, fortran_order, dtype = _header(file, path.stat().st_size, str(path))
        source = bytes_of_file(path, file.tell())
    return {path.stem: RawArray(str(path), shape, dtype, source, fortran_order)}


def open_npz(path: Path) -> dict[str, StoredArray]:
    arrays: dict[str, StoredArray] = {}
    with zipfile.ZipFile(path) as archive:
        check_archive(path)
        for member in archive.infolist():
            if not member.filename.endswith(".npy"):
                continue
            name = member.filename.removesuffix(".npy")
            what = f"{path}, array {name!r}"
            with archive.open(member) as file:
                shape, fortran_order, dtype = _header(file, member.file_size, what)
                source = _bytes_of_member(path.absolute(), member, file.tell())
            arrays[name] = RawArray(what, shape, dtype, source, fortran_order)
    return arrays


def _header(file: IO[bytes], size: int, what: str) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    if npy_format.read_magic(file) == (1, 0):
        shape, fortran_order, dtype = npy_format.read_array_header_1_0(file)
    else:
        shape, fortran_order, dtype = npy_format.read_array_header_2_0(file)
    claimed, held = math.prod(shape) * dtype.itemsize, size - file.tell()
    if not dtype.hasobject and (claimed > held or min(shape, default=0) < 0 or not dtype.itemsize):
        raise InputError(
            f"{what} claims the shape {shape}, or {claimed:,} bytes, but holds {held:,}; "
            "it is cut off or damaged, so save or copy it again"
        )
    if not dtype.hasobject and claimed < held:
        raise InputError(
            f"{what} holds {held - claimed:,} bytes after its array of shape {shape}; "
            "if arrays were appended to it, stack them and save once"
        )
    return shape, fortran_order, dtype


def _bytes_of_member(path: Path, member: zipfile.ZipInfo, start: int) -> ByteSource:
    @cache
    def verified() -> ByteSource:
        """Read the member through once, which checks its CRC, and keep it if it is compressed."""
        spool = None if member.compress_type == zipfile.ZIP_STORED else Spool()
        with zipfile.ZipFile(path) as archive, archive.open(member) as file:
            file.read(start)
            while chunk := file.read(CHUNK_BYTES):
                if spool is not None:
                    spool.write(spool.size, chunk)
        if spool is not None:
            return spool.read
        header = bytes_of_file(path, member.header_offset)(0, _LOCAL_HEADER.size).tobytes()
        data = member.header_offset + _LOCAL_HEADER.size + sum(_LOCAL_HEADER.unpack(header))
        return bytes_of_file(path, data + start)

    return lambda offset, count: verified()(offset, count)
