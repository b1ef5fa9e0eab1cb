"""From a path or a name to images, whatever their format."""

import hashlib
import json
import os
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from phasescope.core.atomic import write_atomically
from phasescope.core.errors import InputError
from phasescope.core.probe import Labels
from phasescope.readers import is_array_file, read_arrays
from phasescope.readers.images import decode_images, list_images, training_split
from phasescope.training.data.images.cifar import find_cifar, read_cifar
from phasescope.training.data.images.download import PUBLIC_SETS, cache_folder, fetch
from phasescope.training.data.images.idx import is_idx_folder, read_idx_folder
from phasescope.training.data.images.imageset import ImageSet, Pixels

# Names under which arrays are commonly saved, in lower case.
_IMAGE_KEYS = ("images", "x_train", "train_images", "x", "data")
_LABEL_KEYS = ("labels", "y_train", "train_labels", "y", "targets")
_DIGITS_WHITE = 16
DEFAULT_SIZE = 224
_BROKEN_FILES_SHOWN = 5
# A check reads all of a file at any size, and a JPEG fastest at the smallest.
_CHECK_SIZE = 1


def open_images(
    source: str | Path,
    *,
    size: int | None = None,
    classes: int | None = None,
    per_class: int | None = None,
    skip_broken: bool = False,
    memory_mb: int = 2048,
) -> ImageSet:
    """Open a training set, having checked that every image in it can be read.

    Args:
        source: Class folders, a flat folder, CIFAR-10, IDX files, or an array file. Or "digits",
            which comes with scikit-learn; or "cifar10" or "fashion-mnist", which are downloaded.
        size: The side of the images. By default, that of the arrays, or 224 for files.
        classes: Keep only this many, the first by name.
        per_class: Keep only the first images of each class.
        skip_broken: Leave out, with a note, the files that cannot be read.
        memory_mb: Images that would take more are prepared anew each time that they are read.
    """
    images = _locate(source)
    if classes or per_class:
        images = images.first(classes, per_class)
    images = replace(images, size=size or images.size)
    fits = len(images) * images.size**2 * images.channels <= memory_mb * 2**20
    if isinstance(images.source, Path):
        return (_load_files if fits else _check_files)(
            images, images.source, skip_broken=skip_broken
        )
    return replace(images, source=images.read(np.arange(len(images)))) if fits else images


def _locate(source: str | Path) -> ImageSet:
    path = Path(source).expanduser()
    if not path.exists():
        if source == "digits":
            return _digits()
        if source not in PUBLIC_SETS:
            raise InputError(
                f"there is no file or folder {path}; give a path to images, or one of "
                f"{', '.join(PUBLIC_SETS)}, digits"
            )
        path = fetch(PUBLIC_SETS[str(source)], cache_folder() / source)
    if place := find_cifar(path):
        return read_cifar(place)
    if is_idx_folder(path):
        pixels, labels = read_idx_folder(path)
        return ImageSet.of(pixels[..., None], Labels.of(labels))
    if path.is_dir():
        folder = training_split(path) or path
        names, classes, notes = list_images(folder, ", CIFAR-10 batches or IDX files")
        return ImageSet(folder, np.array(names), classes, DEFAULT_SIZE, notes)
    return _from_arrays(path)


def _digits() -> ImageSet:
    from sklearn.datasets import load_digits

    digits = load_digits()
    return ImageSet.of(
        _as_pixels(digits.images / _DIGITS_WHITE, "digits"), Labels.of(digits.target)
    )


def _from_arrays(path: Path) -> ImageSet:
    if not is_array_file(path):
        raise InputError(f"{path} is not a file of arrays; for images or batches, give the folder")
    arrays = read_arrays(path, (*_IMAGE_KEYS, *_LABEL_KEYS))
    if len(arrays) == 1:
        return ImageSet.of(_as_pixels(next(iter(arrays.values())), path), None)
    named = {name.lower(): array for name, array in arrays.items()}
    images, labels = ([named[k] for k in keys if k in named] for keys in (_IMAGE_KEYS, _LABEL_KEYS))
    if not images:
        raise InputError(f"{path} holds {', '.join(arrays)}; name its arrays 'images' and 'labels'")
    return ImageSet.of(_as_pixels(images[0], path), Labels.of(labels[0]) if labels else None)


def _as_pixels(array: NDArray[Any], source: object) -> Pixels:
    """N×H×W×C bytes from N×H×W, N×H×W×C or N×C×H×W, in 0 to 255 or, if real, in 0 to 1."""
    images = array[..., None] if array.ndim == 3 else array
    if images.ndim == 4 and images.shape[3] not in (1, 3) and images.shape[1] in (1, 3):
        images = images.transpose(0, 2, 3, 1)
    if images.ndim != 4 or images.shape[3] not in (1, 3) or images.size == 0:
        raise InputError(
            f"{source} holds an array of shape {array.shape}; expected images as N×H×W, "
            "N×H×W×3 or N×3×H×W"
        )
    if images.dtype.kind not in "fiub":
        raise InputError(f"{source} holds {images.dtype}; expected pixel values")
    low, high = images.min(), images.max()
    if not 0 <= low <= high <= 255:
        raise InputError(f"{source} has pixels from {low} to {high}; scale them to 0–255 or 0–1")
    if images.dtype.kind in "fb":
        images = np.rint(images * (255 if high <= 1 else 1))
    return np.ascontiguousarray(images, dtype=np.uint8)


def _load_files(images: ImageSet, folder: Path, *, skip_broken: bool) -> ImageSet:
    """Decode every file into memory."""
    pixels = np.empty((len(images), images.size, images.size, 3), np.uint8)
    faults = {}
    for row, result in enumerate(decode_images(folder, images.ids, images.size)):
        if isinstance(result, str):
            faults[row] = result
        else:
            pixels[row] = result
    return _without(replace(images, source=pixels), faults, skip_broken)


def _check_files(images: ImageSet, folder: Path, *, skip_broken: bool) -> ImageSet:
    """Decode every file and keep none, so that no broken one stops training halfway.

    The result is remembered until a file's name, size, time or permissions change. Of processes
    that start together, one does the work.
    """
    digest = hashlib.sha256(os.fsencode(folder.resolve()))
    for name in images.ids:
        with suppress(OSError):  # Decoding will name it.
            status = (folder / name).stat()
            digest.update(f"{status.st_size} {status.st_mtime_ns} {status.st_mode} ".encode())
        digest.update(os.fsencode(name))
    receipt = cache_folder() / "checked" / digest.hexdigest()
    with ExitStack() as stack:
        with suppress(OSError):  # A cache that cannot be used costs only time.
            stack.enter_context(FileLock(receipt.with_suffix(".lock")))
        try:
            faults = dict(json.loads(receipt.read_bytes()))
        except (OSError, ValueError):
            results = enumerate(decode_images(folder, images.ids, _CHECK_SIZE))
            faults = {row: result for row, result in results if isinstance(result, str)}
            with suppress(InputError):
                write_atomically(receipt, json.dumps(list(faults.items())))
    return _without(images, faults, skip_broken)


def _without(images: ImageSet, faults: dict[int, str], skip_broken: bool) -> ImageSet:
    if not faults:
        return images
    shown = list(faults.values())[:_BROKEN_FILES_SHOWN]
    more = f" and {len(faults) - len(shown):,} more" if len(faults) > len(shown) else ""
    summary = f"{len(faults):,} of {len(images):,} images cannot be read: {', '.join(shown)}{more}"
    if len(faults) == len(images):
        raise InputError(f"{summary}; replace them")
    if not skip_broken:
        raise InputError(f"{summary}; remove them, or set data.skip_broken=true")
    kept = images.subset(np.delete(np.arange(len(images)), list(faults)))
    return replace(kept, notes=(*images.notes, f"{summary}. They were left out."))
