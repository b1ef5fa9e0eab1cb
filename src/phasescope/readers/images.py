"""Folders of images, flat or with a subfolder for each class, and each file as RGB bytes."""

import os
import struct
import warnings
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from phasescope.core.errors import InputError
from phasescope.core.limits import MAX_IMAGE_PIXELS, usable_cores
from phasescope.core.probe import Labels
from phasescope.readers.files import IMAGE_SUFFIXES

# Pillow goes by content, not by name, and some of its other formats start outside programs.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP")
# What undoes each EXIF orientation.
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_MAX_THREADS = 8  # Each may hold one full-sized image.
_FILES_IN_FLIGHT = 256


def training_split(folder: Path) -> Path | None:
    """The subfolder `train`, if it is a split and not the class of railway trains."""
    train = folder / "train"
    has_sibling = any(train.with_name(name).is_dir() for name in ("test", "val", "valid"))
    return train if train.is_dir() and (has_sibling or any(train.glob("[!.]*/"))) else None


def list_images(folder: Path, or_else: str) -> tuple[list[str], Labels | None, tuple[str, ...]]:
    """The images' paths within the folder, their classes, and a note on any other files.

    `or_else` ends the message for a folder with no images: what else the caller would accept.
    """
    files = sorted(_visible_files(folder, "", frozenset()))
    names = [name for name in files if name.lower().endswith(IMAGE_SUFFIXES)]
    if not names:
        raise InputError(
            f"{folder} holds no images; expected class folders of {', '.join(IMAGE_SUFFIXES)} files"
            + or_else
        )
    in_classes = [name for name in names if "/" in name]
    labels = Labels.of([name.partition("/")[0] for name in in_classes]) if in_classes else None
    names = in_classes or names
    notes: tuple[str, ...] = ()
    if others := sorted(set(files).difference(names)):
        notes = (f"Left out {len(others):,} file(s) that are no class's images, as {others[0]}.",)
    return names, labels, notes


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


def decode_images(
    folder: Path, names: Iterable[str], size: int
) -> Iterator[NDArray[np.uint8] | str]:
    """Each file's pixels, or what is wrong with it."""

    def attempt(name: str) -> NDArray[np.uint8] | str:
        try:
            return decode_image(folder / name, size)
        except InputError as error:
            return str(error)

    threads, names = min(_MAX_THREADS, usable_cores()), iter(names)
    with ThreadPoolExecutor(threads) as pool, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="PIL")  # Faults are reported once, by name.
        while some := list(islice(names, _FILES_IN_FLIGHT)):
            yield from pool.map(attempt, some)


def decode_image(path: Path, size: int) -> NDArray[np.uint8]:
    """The upright image's central square, as size×size×3 bytes."""
    try:
        with Image.open(path, formats=_FORMATS) as image:
            if image.width * image.height > MAX_IMAGE_PIXELS:
                raise Image.DecompressionBombError
            image.draft("RGB", (size, size))  # A JPEG decodes much faster at a reduced scale.
            return np.asarray(square(_as_rgb(_upright(image)), size))
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise InputError(f"{path} (over {MAX_IMAGE_PIXELS:,} pixels)") from None
    except UnidentifiedImageError:
        raise InputError(f"{path} (not an image)") from None
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise InputError(f"{path} ({error})") from None


def square(image: Image.Image, size: int) -> Image.Image:
    """Crop to the central square and resize it, with antialiasing."""
    return ImageOps.fit(image, (size, size), Image.Resampling.BILINEAR)


def _upright(image: Image.Image) -> Image.Image:
    """Apply the EXIF orientation. An image whose tags cannot be read is taken as it is stored.

    Pillow's `exif_transpose` also writes all the other tags back, and fails on any odd one.
    """
    image.load()  # A TIFF is turned as it loads, and loses the tag.
    try:
        turn = _TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except (struct.error, SyntaxError, TypeError, ValueError):
        return image
    return image if turn is None else image.transpose(turn)


def _as_rgb(image: Image.Image) -> Image.Image:
    # Pillow's own conversion would clip deep pixels to white, and expose what alpha hides.
    if image.mode.startswith("I;16"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    elif image.mode in ("I", "F"):
        raise ValueError("32-bit pixels have no known range")
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image.convert("RGB")
