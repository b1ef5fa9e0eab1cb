"""Images as batches: read ahead by worker processes, then scaled and distorted on the device.

Supervised methods may take the image itself, and all others take two distorted views of it.
"""

import hashlib
import logging
import multiprocessing
import threading
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import tee
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from phasescope.core.accelerators import constant, upload
from phasescope.core.arrays import Ints
from phasescope.core.errors import InputError
from phasescope.core.limits import usable_cores
from phasescope.core.probe import Probe
from phasescope.training.config import Config
from phasescope.training.config.sections import ImageData
from phasescope.training.data.images import ImageSet, open_images
from phasescope.training.data.images.augment import DRAWS_PER_VIEW, simclr_view
from phasescope.training.interfaces import Batch, Shard, Task, generator, shuffled_batches

logger = logging.getLogger(__name__)

DEFAULT_PROBE_ROWS = 2048
THUMBNAIL_SIZE = 32
# Their thumbnails take 60 MB.
MAX_THUMBNAILS = 20_000
# Images that a worker reads at a time. Whole batches in flight would take gigabytes.
PIECE_ROWS = 128
# ImageNet's statistics, which published weights expect.
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

_STARTING = threading.Lock()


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

    def probe_inputs_for(self, device: torch.device) -> "PlainImages":
        return PlainImages(self._images, self._probe_rows, self._data.workers, device)

    def batches(self, start: int, shard: Shard) -> Iterator[Batch]:
        share, labels = shard.rows(self._batch_size), self._images.labels
        sizes = len(self._images), self._batch_size, self.steps_per_epoch
        ahead, current = tee(rows[share] for rows in shuffled_batches(self._seed, *sizes, start))
        wanted = (piece for rows in ahead for piece in in_pieces(rows))
        pieces = read_pieces(self._images, wanted, self._data.workers)
        for step, rows in enumerate(current, start):
            pixels = torch.cat([next(pieces) for _ in in_pieces(rows)])
            views = self._views(to_unit_range(upload(pixels, shard.device)), step, share)
            codes = None if labels is None else torch.from_numpy(labels.codes[rows])
            yield Batch(tuple(map(standardize, views)), labels=codes)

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


def in_pieces(rows: Ints) -> list[Ints]:
    """The rows, in the portions that workers take."""
    return [rows[start : start + PIECE_ROWS] for start in range(0, len(rows), PIECE_ROWS)]


def read_pieces(images: ImageSet, pieces: Iterable[Ints], workers: int) -> Iterator[Tensor]:
    """The bytes of each piece, in order. Only files are worth other processes."""
    workers = min(workers, usable_cores()) if isinstance(images.source, Path) else 0
    reader = _Pieces(images)
    for result in (
        _read_ahead(reader, pieces, workers) if workers else map(reader.__getitem__, pieces)
    ):
        if isinstance(result, InputError):
            raise result
        yield result


def _read_ahead(reader: "_Pieces", pieces: Iterable[Ints], workers: int) -> Iterator[Any]:
    """Start the workers, even in a daemon process such as a Dask worker.

    Python forbids a daemon children because they could outlive it. A DataLoader's workers cannot:
    each ends when it finds its parent gone.
    """
    process = multiprocessing.current_process()
    with _STARTING:
        daemon, process.daemon = process.daemon, False
        try:
            return iter(DataLoader(reader, batch_size=None, sampler=pieces, num_workers=workers))
        finally:
            process.daemon = daemon


def to_unit_range(pixels: Tensor) -> Tensor:
    """N×H×W×C bytes as N×C×H×W floats in [0, 1]."""
    return pixels.permute(0, 3, 1, 2).float().div_(255)


def standardize(images: Tensor) -> Tensor:
    """What encoders take: N×C×H×W images in [0, 1], centred and scaled by channel."""
    statistics = constant([MEAN, DEVIATION], images)
    if images.shape[1] == 1:
        statistics = statistics.mean(dim=1, keepdim=True)
    mean, deviation = statistics[..., None, None]
    return (images - mean).div_(deviation)


class PlainImages(DataLoader[Tensor]):
    """Some rows of a set, in order and ready for an encoder, without holding them all.

    The images travel to `device` as bytes, and are scaled there.
    """

    def __init__(
        self, images: ImageSet, rows: Ints, workers: int, device: torch.device | str = "cpu"
    ) -> None:
        super().__init__(_Pieces(images), batch_size=None, sampler=in_pieces(rows))
        self._images, self._workers, self._device = images, workers, torch.device(device)

    def __iter__(self) -> Iterator[Tensor]:  # type: ignore[override]
        pieces = read_pieces(self._images, self.sampler, self._workers)
        return (standardize(to_unit_range(upload(piece, self._device))) for piece in pieces)


class _Pieces(Dataset[Any]):
    def __init__(self, images: ImageSet) -> None:
        self.images = images

    def __getitem__(self, rows: Ints) -> Tensor | InputError:
        try:
            return torch.from_numpy(self.images.read(rows))
        except InputError as error:
            # Returned, since a DataLoader would bury a raised message in the worker's traceback.
            return InputError(f"an image can no longer be read: {error}; restore it and resume")
