"""IDX files, the format of MNIST and Fashion-MNIST, plain or gzipped."""

import gzip
import math
import zlib
from io import BufferedIOBase
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from phasescope.core.arrays import Ints
from phasescope.core.errors import InputError
from phasescope.core.limits import check_compression

_GZIP_MAGIC = b"\x1f\x8b"
_ELEMENT_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
# Reading in pieces means that a header which lies about its size allocates nothing.
_PIECE_BYTES = 1 << 24


def read_idx(path: Path) -> NDArray[Any]:
    """Read one IDX file into an array of the shape and type that its header declares."""
    try:
        with Path(path).open("rb") as file:
            if file.peek(2).startswith(_GZIP_MAGIC):
                return _read_array(gzip.GzipFile(fileobj=file), path)
            return _read_array(file, path)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot read the IDX file {path}: {error}") from error


def read_idx_folder(
    folder: Path, split: Literal["train", "t10k"] = "train"
) -> tuple[NDArray[np.uint8], Ints]:
    """Read N×height×width images and their N labels from a folder laid out as MNIST is."""
    images = read_idx(_find(Path(folder), f"{split}-images"))
    labels = read_idx(_find(Path(folder), f"{split}-labels"))
    if images.ndim != 3 or images.dtype != np.uint8 or labels.shape != images.shape[:1]:
        raise InputError(
            f"{folder} holds {images.dtype} images of shape {images.shape} and labels of shape "
            f"{labels.shape}; expected N×height×width bytes and N labels"
        )
    return images, labels.astype(np.int64)


def is_idx_folder(folder: Path) -> bool:
    """Whether the folder holds training images in the IDX format."""
    return bool(_matches(folder, "train-images"))


def _matches(folder: Path, stem: str) -> list[Path]:
    return sorted(path for path in folder.glob(f"{stem}[-.]idx?-ubyte*") if path.is_file())


def _find(folder: Path, stem: str) -> Path:
    if not (matches := _matches(folder, stem)):
        raise InputError(f"{folder} has no IDX file named {stem}-idx*-ubyte or *.gz; put it there")
    return matches[0]


def _read_array(file: BufferedIOBase, path: Path) -> NDArray[Any]:
    magic = file.read(4)
    if len(magic) < 4 or magic[:2] != b"\0\0" or magic[2] not in _ELEMENT_TYPES:
        raise InputError(f"{path} is not an IDX file: it starts with {magic!r}")
    dtype = np.dtype(_ELEMENT_TYPES[magic[2]])
    shape = np.frombuffer(_read_exactly(file, 4 * magic[3], path), ">u4").tolist()
    size = math.prod(shape) * dtype.itemsize
    if isinstance(file, gzip.GzipFile):
        check_compression(Path(path).stat().st_size, size, str(path))
    content = _read_exactly(file, size, path)
    if file.read(1):
        raise InputError(f"{path} is longer than the shape {tuple(shape)} in its header allows")
    return np.frombuffer(content, dtype).reshape(shape).astype(dtype.newbyteorder("="), copy=False)


def _read_exactly(file: BufferedIOBase, count: int, path: Path) -> bytearray:
    content = bytearray()
    while len(content) < count:
        if not (piece := file.read(min(_PIECE_BYTES, count - len(content)))):
            raise InputError(
                f"{path} is cut off: {len(content):,} of {count:,} bytes are there; copy it again"
            )
        content += piece
    return content
