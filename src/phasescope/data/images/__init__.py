"""Image data sets."""

from phasescope.data.images.idx import read_idx, read_idx_folder

__all__ = ["read_idx", "read_idx_folder"]
