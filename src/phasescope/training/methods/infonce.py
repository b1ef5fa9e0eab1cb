"""SimCLR's objective: tell each example's other view from the rest of the batch."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from phasescope.core.arrays import Floats, Ints
from phasescope.core.probe import Probe
from phasescope.losses.infonce import InfoNCE
from phasescope.training.config import Config
from phasescope.training.config.core import InfoNceMethod
from phasescope.training.parts import Batch, Method, Need


class InfoNce(Method):
    needs = Need.PAIRS

    def __init__(self, encoder: nn.Module, criterion: InfoNCE, batch_size: int) -> None:
        super().__init__(encoder)
        self.criterion = criterion
        self.batch_size = batch_size

    def loss(self, views: Sequence[Tensor], batch: Batch) -> Tensor:
        return self.criterion(views[0], views[1], batch.groups)

    def scalars(self, embeddings: Floats, probe: Probe) -> dict[str, float]:
        """The loss on pairs from the probe's groups, and what equal embeddings would score."""
        if probe.groups is None:
            return {}
        pairs = _pairs(probe.groups, probe.outline)
        size = min(self.batch_size, len(pairs))
        if size < 2:
            return {}
        batches = pairs[: len(pairs) // size * size].reshape(-1, size, 2)
        losses = [float(self.criterion(*torch.from_numpy(embeddings[rows.T]))) for rows in batches]
        return {"probe_loss": sum(losses) / len(losses), "chance_loss": math.log(size)}


def _pairs(groups: Ints, outline: Ints | None) -> Ints:
    """The first and last row of each group that has two."""
    rows = np.delete(np.arange(len(groups)), [] if outline is None else outline)
    rows = rows[np.argsort(groups[rows], kind="stable")]
    _, first, counts = np.unique(groups[rows], return_index=True, return_counts=True)
    return np.stack([rows[first], rows[first + counts - 1]], axis=1)[counts > 1]


def build(config: Config, encoder: nn.Module) -> Method:
    method = config.method
    assert isinstance(method, InfoNceMethod)
    criterion = InfoNCE(method.temperature, method.distance, method.symmetric)
    return InfoNce(encoder, criterion, config.batch_size)
