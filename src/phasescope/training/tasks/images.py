"""Images: the image itself for supervised methods, or two distorted views of it."""

import hashlib
import logging
from collections.abc import Iterator
from dataclasses import replace
from itertools import count, tee
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from phasescope.core.accelerators import upload
from phasescope.core.arrays import Ints
from phasescope.core.errors import InputError
from phasescope.core.probe import Probe
from phasescope.training.config import Config
from phasescope.training.config.sections import ImageData
from phasescope.training.data.images import ImageSet, open_images
from phasescope.training.data.images.augment import DRAWS_PER_VIEW, simclr_view
from phasescope.training.data.images.loading import (
    PlainImages,
    in_pieces,
    read_pieces,
    standardize,
    to_unit_range,
)
from phasescope.training.interfaces import Batch, Shard, Task, generator

logger = logging.getLogger(__name__)

DEFAULT_PROBE_ROWS = 2048
THUMBNAIL_SIZE = 32
# Their thumbnails take 60 MB.
MAX_THUMBNAILS = 20_000


class ImageTask(Task):
    """An epoch visits each image once. The probe is a random part of the training images."""

    def __init__(self, config: Config, data: ImageData, images: ImageSet) -> None:
        self._seed, self._data, self._images = config.seed, data, images
        self._batch_size = min(config.batch_size, len(images))
        if self._batch_size < 2:
            raise InputError("a batch needs at least 2 images; add images, or raise batch_size")
        self.steps_per_epoch = len(images) // self._batch_size
        self.input_shape = (images.channels, images.size, images.size)
        self.description = {"images": len(images), "digest": _digest(images)}

        # Not from the run's seed, so that runs on the same images can be compared row by row.
        wanted = round(data.probe_share * len(images)) if data.probe_share else DEFAULT_PROBE_ROWS
        rows = np.sort(generator(0, "probe").permutation(len(images))[: max(2, wanted)])
        self.probe = _probe(images.subset(rows))
        self.probe_inputs, self._probe_rows = PlainImages(images, rows, data.workers), rows

    def probe_inputs_for(self, device: torch.device) -> PlainImages:
        return PlainImages(self._images, self._probe_rows, self._data.workers, device)

    def batches(self, start: int, shard: Shard) -> Iterator[Batch]:
        share, labels = shard.rows(self._batch_size), self._images.labels
        ahead, current = tee(rows[share] for rows in self._rows(start))
        wanted = (piece for rows in ahead for piece in in_pieces(rows))
        pieces = read_pieces(self._images, wanted, self._data.workers)
        for step, rows in enumerate(current, start):
            pixels = torch.cat([next(pieces) for _ in in_pieces(rows)])
            views = self._views(to_unit_range(upload(pixels, shard.device)), step, share)
            codes = None if labels is None else torch.from_numpy(labels.codes[rows])
            yield Batch(tuple(map(standardize, views)), labels=codes)

    def _rows(self, start: int) -> Iterator[Ints]:
        first_epoch, skip = divmod(start, self.steps_per_epoch)
        for epoch in count(first_epoch):
            order = generator(self._seed, "batches", epoch).permutation(len(self._images))
            used = order[: self.steps_per_epoch * self._batch_size]
            yield from used.reshape(self.steps_per_epoch, -1)[skip:]
            skip = 0

    def _views(self, images: Tensor, step: int, share: slice) -> list[Tensor]:
        data = self._data
        if data.augment == "none":
            return [images]
        shape = (2, self._batch_size, DRAWS_PER_VIEW)
        draws = generator(self._seed, "views", step).random(shape, np.float32)[:, share]
        return [
            simclr_view(images, view, min_area=data.min_area, colour=data.colour, blur=data.blur)
            for view in upload(torch.from_numpy(draws), images.device)
        ]


def _probe(images: ImageSet) -> Probe:
    thumbnails = None
    if len(images) <= MAX_THUMBNAILS:
        thumbnails = replace(images, size=THUMBNAIL_SIZE).read(np.arange(len(images)))
        thumbnails = thumbnails.repeat(3 // images.channels, axis=3)
    ids = tuple(images.ids.tolist())
    return Probe(ids=ids, labels=images.labels, thumbnails=thumbnails, trained_on=True)


def _digest(images: ImageSet) -> str:
    """Of the names, the labels and, unless they are streamed, the pixels."""
    digest = hashlib.sha256(images.ids.tobytes())
    if images.labels is not None:
        digest.update(images.labels.codes.tobytes())
    if not isinstance(images.source, Path):
        digest.update(np.ascontiguousarray(images.source).data)
    return digest.hexdigest()


def image_task(config: Config, data: ImageData) -> Task:
    method = config.method.kind
    if data.path is None:
        raise InputError("this preset needs images; give their folder with --data")
    if data.augment == "none" and method != "supcon":
        raise InputError(f"{method} needs two views of each image; set data.augment=simclr")
    choices = data.model_dump(include={"size", "classes", "per_class", "skip_broken", "memory_mb"})
    images = open_images(data.path, **choices)
    if images.labels is None and method == "supcon":
        raise InputError(
            f"supcon needs labels, and {data.path} has none; put the images in one folder for "
            "each class, or use a self-supervised preset such as cifar10-simclr-small"
        )
    for note in images.notes:
        logger.warning("%s", note)
    classes = "no labels" if images.labels is None else f"{len(images.labels.names):,} classes"
    logger.info("%s images at %d pixels, %s", f"{len(images):,}", images.size, classes)
    return ImageTask(config, data, images)
