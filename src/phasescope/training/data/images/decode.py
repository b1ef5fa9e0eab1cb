"""One image file, of whatever kind, as a square of RGB bytes."""

import struct
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from phasescope.core.errors import InputError
from phasescope.core.limits import MAX_IMAGE_PIXELS

SUFFIXES = (".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")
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
