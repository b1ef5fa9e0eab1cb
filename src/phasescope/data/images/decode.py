"""One image file, of whatever kind, as a square of RGB bytes."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from phasescope.errors import InputError
from phasescope.limits import MAX_IMAGE_PIXELS

SUFFIXES = (".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")
# Pillow goes by content, not by name, and some of its other formats start outside programs.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP")


def decode_image(path: Path, size: int) -> NDArray[np.uint8]:
    """The upright image's central square, as size×size×3 bytes."""
    try:
        with Image.open(path, formats=_FORMATS) as image:
            if image.width * image.height > MAX_IMAGE_PIXELS:
                raise Image.DecompressionBombError
            image.draft("RGB", (size, size))  # A JPEG decodes much faster at a reduced scale.
            return np.asarray(square(_as_rgb(ImageOps.exif_transpose(image)), size))
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise InputError(f"{path} (over {MAX_IMAGE_PIXELS:,} pixels)") from None
    except UnidentifiedImageError:
        raise InputError(f"{path} (not an image)") from None
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise InputError(f"{path} ({error})") from None


def square(image: Image.Image, size: int) -> Image.Image:
    """Crop to the central square and resize it, with antialiasing."""
    return ImageOps.fit(image, (size, size), Image.Resampling.BILINEAR)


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
