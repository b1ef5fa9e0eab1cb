"""Learning conserved quantities: InfoNCE between states of a trajectory, in straight coordinates.

Any warp of a conserved quantity is conserved too, and InfoNCE has no preference among them. A
trajectory's mean state is conserved and comes in the data's own units, so a second term asks that
a linear map can read it from the embedding.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from phasescope.core.accelerators import upload
from phasescope.losses.infonce import InfoNCE
from phasescope.training.config import Config
from phasescope.training.config.physics import ConservedMethod
from phasescope.training.methods.infonce import InfoNce
from phasescope.training.parts import Batch, Method, Need

# Added to the embeddings' scatter, as a share of its trace, since an output may be unused.
_RIDGE = 1e-4


class Conserved(InfoNce):
    """A batch's `labels` hold the mean state of each row's trajectory."""

    needs = Need.TRAJECTORIES

    def __init__(self, encoder: nn.Module, settings: ConservedMethod, batch_size: int) -> None:
        super().__init__(encoder, InfoNCE(settings.temperature, "euclidean"), batch_size)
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


def build(config: Config, encoder: nn.Module) -> Method:
    assert isinstance(config.method, ConservedMethod)
    return Conserved(encoder, config.method, config.batch_size)
