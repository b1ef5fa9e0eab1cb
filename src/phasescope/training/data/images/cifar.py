"""CIFAR-10's training set, in its binary or its Python layout, unpacked or as the archive."""

import io
import pickle
import re
import tarfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phasescope.core.arrays import Ints
from phasescope.core.errors import InputError
from phasescope.core.probe import Labels
from phasescope.training.data.images.imageset import ImageSet, Pixels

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
            table = _unpickle_table(content)
            rows, codes = np.asarray(table.get("data")), np.asarray(table.get("labels"))
        if rows.dtype != np.uint8 or codes.ndim != 1 or rows.shape != (len(codes), _IMAGE_BYTES):
            raise ValueError("expected 'data' of N×3072 bytes, and N 'labels'")
        if codes.dtype.kind not in "iu" or not 0 <= codes.min() <= codes.max() < len(CLASSES):
            raise ValueError("its labels are not all from 0 to 9")
    except (ValueError, pickle.UnpicklingError) as error:
        raise InputError(f"{path} is not a CIFAR-10 batch: {error}; copy it again") from None
    return rows, codes


def _unpickle_table(content: bytes) -> dict[str, Any]:
    """A pickled dictionary with string keys. Raises UnpicklingError for anything else.

    None of its code is run. NumPy's own constructors are not safe to hand to a pickle, so stand-ins
    for plain integer arrays take their place.
    """
    try:
        table = _Unpickler(io.BytesIO(content), encoding="bytes").load()
        return {
            _text(key): value.array if isinstance(value, _Array) else value
            for key, value in table.items()
        }
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise pickle.UnpicklingError(str(error) or type(error).__name__) from error


def _text(value: str | bytes) -> str:
    return value.decode() if isinstance(value, bytes) else value


class _IntegerType:
    def __init__(self, code: str | bytes, *flags: object) -> None:
        self.dtype = np.dtype(_text(code))
        if self.dtype.kind not in "iu":
            raise pickle.UnpicklingError(f"it holds an array of {self.dtype}, not of integers")

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(_text(state[1]))  # type: ignore[arg-type]


class _Array:
    def __init__(self, *ignored: object) -> None:
        self.array: NDArray[Any] = np.empty(0)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _, shape, kind, is_fortran, content = state
        self.array = _from_buffer(content, kind, shape, "F" if is_fortran else "C")


def _from_buffer(content: bytes, kind: _IntegerType, shape: Any, order: Any) -> NDArray[Any]:
    return np.frombuffer(content, kind.dtype).reshape(shape, order=order)


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        match module.replace("numpy._core", "numpy.core"), name:
            case ("numpy", "ndarray") | ("numpy.core.multiarray", "_reconstruct"):
                return _Array
            case "numpy", "dtype":
                return _IntegerType
            case "numpy.core.numeric", "_frombuffer":
                return _from_buffer
            case "numpy.core.multiarray", "scalar":
                return lambda kind, content: _from_buffer(content, kind, (), "C").item()
            case "_codecs", "encode":  # How Python 3 writes bytes in protocol 2.
                return lambda text, encoding: text.encode("latin-1")
        raise pickle.UnpicklingError(f"it asks to run {module}.{name}")
