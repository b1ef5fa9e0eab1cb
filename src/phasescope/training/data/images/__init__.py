"""Image data sets. Only `augment` and `loading`, which are not imported here, need torch."""

from phasescope.training.data.images.idx import read_idx, read_idx_folder
from phasescope.training.data.images.imageset import ImageSet
from phasescope.training.data.images.sources import open_images

__all__ = ["ImageSet", "open_images", "read_idx", "read_idx_folder"]
