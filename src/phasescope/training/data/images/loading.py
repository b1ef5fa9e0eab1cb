"""Images as tensors: read ahead by worker processes, and scaled on the device."""

import multiprocessing
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from phasescope.core.accelerators import constant, upload
from phasescope.core.arrays import Ints
from phasescope.core.errors import InputError
from phasescope.core.limits import usable_cores
from phasescope.training.data.images.imageset import ImageSet

# Images that a worker reads at a time. Whole batches in flight would take gigabytes.
PIECE_ROWS = 128
# ImageNet's statistics, which published weights expect.
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

_STARTING = threading.Lock()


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
