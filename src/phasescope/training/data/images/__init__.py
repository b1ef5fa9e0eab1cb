"""Image data sets. Only `augment`, which is not imported here, needs torch."""

from phasescope.training.data.images.image_sources import open_images
from phasescope.training.data.images.imageset import ImageSet

__all__ = ["ImageSet", "open_images"]
