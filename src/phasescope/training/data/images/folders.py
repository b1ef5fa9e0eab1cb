"""Folders of image files: one subfolder for each class, or a flat folder with no labels."""

import hashlib
import json
import os
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from filelock import FileLock

from phasescope.core.atomic import write_atomically
from phasescope.core.errors import InputError
from phasescope.readers.images import decode_images, list_images, training_split
from phasescope.training.data.images.download import cache_folder
from phasescope.training.data.images.imageset import ImageSet

DEFAULT_SIZE = 224
_BROKEN_FILES_SHOWN = 5
# A check reads all of a file at any size, and a JPEG fastest at the smallest.
_CHECK_SIZE = 1


def list_folder(folder: Path) -> ImageSet:
    """List the images without opening them. Of a folder of splits, only `train`."""
    folder = training_split(folder) or folder
    names, labels, notes = list_images(folder, ", CIFAR-10 batches or IDX files")
    return ImageSet(folder, np.array(names), labels, DEFAULT_SIZE, notes)


def load_files(images: ImageSet, folder: Path, *, skip_broken: bool) -> ImageSet:
    """Decode every file into memory."""
    pixels = np.empty((len(images), images.size, images.size, 3), np.uint8)
    faults = {}
    for row, result in enumerate(decode_images(folder, images.ids, images.size)):
        if isinstance(result, str):
            faults[row] = result
        else:
            pixels[row] = result
    return _without(replace(images, source=pixels), faults, skip_broken)


def check_files(images: ImageSet, folder: Path, *, skip_broken: bool) -> ImageSet:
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
