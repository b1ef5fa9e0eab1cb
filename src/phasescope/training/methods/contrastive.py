"""Methods that pull positives together against the rest of the batch."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from phasescope.core.accelerators import upload
from phasescope.core.arrays import Floats, Ints
from phasescope.core.probe import Probe
from phasescope.losses.infonce import InfoNCE
from phasescope.losses.supcon import SupCon
from phasescope.losses.tiled import tiled_nt_xent
from phasescope.training.config import Config
from phasescope.training.config.sections import (
    ConservedMethod,
    InfoNceMethod,
    SimClrMethod,
    SupConMethod,
)
from phasescope.training.interfaces import Batch, BatchNeed, Method

# Added to the embeddings' scatter, as a share of its trace, since an output may be unused.
_RIDGE = 1e-4


class InfoNce(Method):
    """Tell each example's second view from those of the rest of the batch."""

    needs = BatchNeed.PAIRS

    def __init__(self, encoder: nn.Module, settings: InfoNceMethod, config: Config) -> None:
        super().__init__(encoder)
        self.criterion = InfoNCE(settings.temperature, settings.distance, settings.symmetric)
        self.batch_size = config.batch_size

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


class Conserved(InfoNce):
    """InfoNCE between states of a trajectory, in straight coordinates.

    Any warp of a conserved quantity is conserved too, and InfoNCE has no preference among them. A
    trajectory's mean state, which is the batch's label, is conserved and comes in the data's own
    units. So a second term asks that a linear map can read it from the embedding.
    """

    needs = BatchNeed.TRAJECTORIES

    def __init__(self, encoder: nn.Module, settings: ConservedMethod, config: Config) -> None:
        super().__init__(encoder, InfoNceMethod(temperature=settings.temperature), config)
        self.straighten = settings.straighten

    def loss(self, views: Sequence[Tensor], batch: Batch) -> Tensor:
        assert batch.labels is not None
        contrastive = super().loss(views, batch)
        if not self.straighten:
            return contrastive
        means = upload(batch.labels, contrastive.device).repeat(len(views), 1)
        residual = linear_residual(torch.cat(list(views)), means)
        return contrastive + self.straighten * residual


def linear_residual(z: Tensor, targets: Tensor) -> Tensor:
    """The least mean of ‖zW + b − target‖² over W and b, for N×d points and N×c targets."""
    z, targets = z - z.mean(dim=0), targets - targets.mean(dim=0)
    with torch.no_grad():  # At the best W, the residual's gradient through W vanishes.
        scatter = z.T @ z
        scatter.diagonal().add_(_RIDGE * scatter.trace() + torch.finfo(z.dtype).eps)
        weights = torch.linalg.solve_ex(scatter, z.T @ targets).result
    return (z @ weights - targets).square().sum() / len(z)


class SimClr(Method):
    """Chen et al. (2020): InfoNCE in which both views of the other examples are negatives."""

    needs = BatchNeed.PAIRS

    def __init__(self, encoder: nn.Module, settings: SimClrMethod, config: Config) -> None:
        super().__init__(encoder)
        self.settings = settings

    def loss(self, views: Sequence[Tensor], batch: Batch) -> Tensor:
        temperature, distance = self.settings.temperature, self.settings.distance
        return tiled_nt_xent(
            *views, temperature=temperature, distance=distance, groups=batch.groups
        )


class Supervised(Method):
    """α-SupCon. Every view is a row, so an example's other views are among its classmates."""

    needs = BatchNeed.CLASSES

    def __init__(self, encoder: nn.Module, settings: SupConMethod, config: Config) -> None:
        super().__init__(encoder)
        self.criterion = SupCon(settings.temperature, settings.alpha)

    def loss(self, views: Sequence[Tensor], batch: Batch) -> Tensor:
        assert batch.labels is not None
        return self.criterion(torch.cat(list(views)), batch.labels.repeat(len(views)))
