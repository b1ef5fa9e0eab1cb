"""CIFAR-10's training set, in its binary or its Python layout, unpacked or as the archive."""

import pickle
import re
import tarfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import numpy as np

from phasescope.core.arrays import Ints
from phasescope.core.errors import InputError
from phasescope.core.probe import Labels
from phasescope.training.data.images.imageset import ImageSet, Pixels
from phasescope.training.data.images.unpickle import unpickle_table

_CLASS_NAMES = "airplane automobile bird cat deer dog frog horse ship truck"
CLASSES = tuple(_CLASS_NAMES.split())
_SHAPE = (3, 32, 32)
_IMAGE_BYTES = 3 * 32 * 32
_BATCH_NAME = re.compile(r"data_batch_[1-5](\.bin)?")
_USUAL_NAMES = (
    "cifar-10-batches-bin",
    "cifar-10-batches-py",
    "cifar-10-binary.tar.gz",
    "cifar-10-python.tar.gz",
)
# The whole training set is 154 MB, so a larger batch is something else.
_MAX_BATCH_BYTES = 1 << 28


def find_cifar(path: Path) -> Path | None:
    """The folder of batches or the archive that is at this path, or in it under its usual name."""
    for place in (path, *(path / name for name in _USUAL_NAMES)):
        is_archive = place.is_file() and place.name.endswith(".tar.gz")
        if is_archive or any(_BATCH_NAME.fullmatch(file.name) for file in place.glob("data_b*")):
            return place
    return None


def read_cifar(place: Path) -> ImageSet:
    """Read every training batch in a folder or an archive, in the order of their numbers."""
    try:
        # Keyed by the stem, so that a folder with both layouts gives each image once.
        batches = {
            name.removesuffix(".bin"): _parse(content, place / name)
            for name, content in _batch_files(place)
        }
    except (OSError, EOFError, tarfile.TarError, zlib.error) as error:
        raise InputError(f"cannot read {place}: {' '.join(str(error).split())}") from error
    if not batches:
        raise InputError(f"{place} holds no CIFAR-10 batch (data_batch_1); unpack other archives")
    rows, codes = map(np.concatenate, zip(*map(batches.get, sorted(batches)), strict=True))
    pixels = np.ascontiguousarray(rows.reshape(-1, *_SHAPE).transpose(0, 2, 3, 1))
    return ImageSet.of(pixels, Labels.of(np.array(CLASSES)[codes]))


def _batch_files(place: Path) -> Iterator[tuple[str, bytes]]:
    if place.is_dir():
        for file in sorted(place.iterdir()):
            if _BATCH_NAME.fullmatch(file.name):
                _check_size(file.stat().st_size, file)
                yield file.name, file.read_bytes()
        return
    with tarfile.open(place, "r:gz") as archive:
        for member in archive:
            name = PurePosixPath(member.name).name
            _check_size(member.size, place / name)
            if member.isfile() and _BATCH_NAME.fullmatch(name):
                yield name, archive.extractfile(member).read()  # type: ignore[union-attr]


def _check_size(size: int, path: Path) -> None:
    if size > _MAX_BATCH_BYTES:
        raise InputError(f"{path} has {size:,} bytes; a CIFAR-10 batch has about 31,000,000")


def _parse(content: bytes, path: Path) -> tuple[Pixels, Ints]:
    try:
        if path.suffix == ".bin":
            if not content or len(content) % (1 + _IMAGE_BYTES):
                raise ValueError(f"{len(content):,} bytes are not whole records of 3,073")
            records = np.frombuffer(content, np.uint8).reshape(-1, 1 + _IMAGE_BYTES)
            rows, codes = records[:, 1:], records[:, 0]
        else:
            table = unpickle_table(content)
            rows, codes = np.asarray(table.get("data")), np.asarray(table.get("labels"))
        if rows.dtype != np.uint8 or codes.ndim != 1 or rows.shape != (len(codes), _IMAGE_BYTES):
            raise ValueError("expected 'data' of N×3072 bytes, and N 'labels'")
        if codes.dtype.kind not in "iu" or not 0 <= codes.min() <= codes.max() < len(CLASSES):
            raise ValueError("its labels are not all from 0 to 9")
    except (ValueError, pickle.UnpicklingError) as error:
        raise InputError(f"{path} is not a CIFAR-10 batch: {error}; copy it again") from None
    return rows, codes
