"""Folders of image files: one subfolder for each class, or a flat folder with no labels."""

import hashlib
import json
import os
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from filelock import FileLock

from phasescope.core.atomic import write_atomically
from phasescope.core.errors import InputError
from phasescope.core.limits import usable_cores
from phasescope.core.probe import Labels
from phasescope.training.data.images.decode import SUFFIXES, decode_image
from phasescope.training.data.images.download import cache_folder
from phasescope.training.data.images.imageset import ImageSet, Pixels

DEFAULT_SIZE = 224
# Each thread may hold one full-sized image.
_MAX_THREADS = 8
_FILES_IN_FLIGHT = 256
_BROKEN_FILES_SHOWN = 5
# A check reads all of a file at any size, and a JPEG fastest at the smallest.
_CHECK_SIZE = 1


def list_folder(folder: Path) -> ImageSet:
    """List the images without opening them. Of a folder of splits, only `train`."""
    if _is_split(folder / "train"):
        folder = folder / "train"
    files = sorted(_visible_files(folder, "", frozenset()))
    names = [name for name in files if name.lower().endswith(SUFFIXES)]
    if not names:
        raise InputError(
            f"{folder} holds no images; expected class folders of {', '.join(SUFFIXES)} files, "
            "CIFAR-10 batches or IDX files"
        )
    in_classes = [name for name in names if "/" in name]
    labels = Labels.of([name.partition("/")[0] for name in in_classes]) if in_classes else None
    names = in_classes or names
    notes: tuple[str, ...] = ()
    if others := sorted(set(files).difference(names)):
        notes = (f"Left out {len(others):,} file(s) that are no class's images, as {others[0]}.",)
    return ImageSet(folder, np.array(names), labels, DEFAULT_SIZE, notes)


def load_files(images: ImageSet, folder: Path, *, skip_broken: bool) -> ImageSet:
    """Decode every file into memory."""
    pixels = np.empty((len(images), images.size, images.size, 3), np.uint8)
    faults = {}
    for row, result in enumerate(_decode_all(images, folder, images.size)):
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
            results = enumerate(_decode_all(images, folder, _CHECK_SIZE))
            faults = {row: result for row, result in results if isinstance(result, str)}
            with suppress(InputError):
                write_atomically(receipt, json.dumps(list(faults.items())))
    return _without(images, faults, skip_broken)


def _is_split(train: Path) -> bool:
    """Tells a training split from the class of railway trains."""
    has_sibling = any(train.with_name(name).is_dir() for name in ("test", "val", "valid"))
    return train.is_dir() and (has_sibling or any(train.glob("[!.]*/")))


def _visible_files(folder: Path, prefix: str, above: frozenset[Path]) -> Iterator[str]:
    if (place := folder.resolve()) in above:
        return  # A link that leads back up the tree.
    try:
        entries = list(os.scandir(folder))
    except OSError as error:
        raise InputError(f"cannot list {folder}: {error.strerror}") from error
    for entry in entries:
        if entry.name.startswith(".") or entry.name == "__MACOSX":
            continue
        if entry.is_dir():
            yield from _visible_files(Path(entry), f"{prefix}{entry.name}/", above | {place})
        elif entry.is_file() or not Path(entry).exists():  # A dead link is a broken image.
            yield prefix + entry.name


def _decode_all(images: ImageSet, folder: Path, size: int) -> Iterator[Pixels | str]:
    """Each file's pixels, or what is wrong with it."""

    def attempt(name: str) -> Pixels | str:
        try:
            return decode_image(folder / name, size)
        except InputError as error:
            return str(error)

    threads = min(_MAX_THREADS, usable_cores())
    with ThreadPoolExecutor(threads) as pool, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="PIL")  # Faults are reported once, by name.
        for start in range(0, len(images), _FILES_IN_FLIGHT):
            yield from pool.map(attempt, images.ids[start : start + _FILES_IN_FLIGHT])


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
