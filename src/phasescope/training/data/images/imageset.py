"""A set of images with optional labels, held in memory or decoded from files on demand."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from phasescope.core.arrays import Ints
from phasescope.core.errors import InputError
from phasescope.core.probe import Labels
from phasescope.readers.images import decode_image, square

Pixels = NDArray[np.uint8]


@dataclass(frozen=True, eq=False)
class ImageSet:
    """Square images of one size, grey or RGB.

    Attributes:
        source: N×H×W×C bytes, or the folder in which `ids` are the paths of files.
        ids: A name for each image. An array, since forked workers would each copy a list.
        labels: Its class, if known.
        size: The side of the images that `read` returns.
        notes: Sentences on what was left out.
    """

    source: Pixels | Path
    ids: NDArray[np.str_]
    labels: Labels | None
    size: int
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, pixels: Pixels, labels: Labels | None) -> Self:
        """A set of N×H×W×C bytes, named by row."""
        if labels is not None and len(labels) != len(pixels):
            raise InputError(f"there are {len(labels)} labels for {len(pixels)} images")
        return cls(pixels, np.arange(len(pixels)).astype(str), labels, min(pixels.shape[1:3]))

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def channels(self) -> int:
        """1 for grey, 3 for colour."""
        return 3 if isinstance(self.source, Path) else self.source.shape[3]

    def read(self, rows: Ints) -> Pixels:
        """These images, as n×size×size×channels bytes."""
        if isinstance(self.source, Path):
            return np.stack(
                [decode_image(self.source / name, self.size) for name in self.ids[rows]]
            )
        pixels = self.source[rows]
        if pixels.shape[1:3] == (self.size, self.size):
            return pixels
        images = map(Image.fromarray, pixels[..., 0] if self.channels == 1 else pixels)
        return np.stack([np.atleast_3d(np.asarray(square(image, self.size))) for image in images])

    def subset(self, rows: Ints) -> Self:
        """These images only. Classes that lose all their images are forgotten."""
        labels = None if self.labels is None else self.labels.take(rows)
        source = self.source if isinstance(self.source, Path) else self.source[rows]
        return replace(self, source=source, ids=self.ids[rows], labels=labels)

    def first(self, classes: int | None = None, per_class: int | None = None) -> Self:
        """The first images of the first classes. Without labels, all images are one class."""
        codes = np.zeros(len(self), np.int64) if self.labels is None else self.labels.codes
        if classes is not None and classes > codes.max() + 1:
            raise InputError(f"data.classes is {classes}, but the images have {codes.max() + 1}")
        members = [np.flatnonzero(codes == code) for code in range(classes or codes.max() + 1)]
        return self.subset(np.sort(np.concatenate([rows[:per_class] for rows in members])))
