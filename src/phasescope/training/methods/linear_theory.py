"""The linear theory's losses on samples: two contrastive ones, and a supervised baseline."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from phasescope.core.errors import InputError
from phasescope.training.config import Config
from phasescope.training.config.sections import RegressionMethod, TripletMethod
from phasescope.training.interfaces import Batch, Method
from phasescope.training.models.plain_networks import LinearEncoder


class Triplet(Method):
    """ℓ or ℓ∞, whose logits are −‖z − z′‖²/2."""

    def __init__(self, encoder: nn.Module, settings: TripletMethod, config: Config) -> None:
        if config.data.kind != "gaussian":
            raise InputError(
                f"triplet needs the negatives that gaussian data gives, and {config.data.kind} "
                "data has none; change method.kind"
            )
        super().__init__(encoder)
        self.many_negatives = settings.negatives == "many"

    def loss(self, views: Sequence[Tensor], batch: Batch) -> Tensor:
        anchors, positives, negatives = views
        if self.many_negatives:
            logits = _logits(anchors[:, None], negatives)
            repulsion = torch.logsumexp(logits, dim=1) - math.log(len(negatives))
        else:
            repulsion = _logits(anchors, negatives)
        return (repulsion - _logits(anchors, positives)).mean()


def _logits(first: Tensor, second: Tensor) -> Tensor:
    return (first - second).square().sum(dim=-1) / -2


class Regression(Method):
    """The mean of ‖Wᵀx − Tᵀx‖²."""

    target: Tensor

    def __init__(self, encoder: nn.Module, settings: RegressionMethod, config: Config) -> None:
        target = torch.tensor(settings.target, dtype=torch.float64)
        if not isinstance(encoder, LinearEncoder) or encoder.weights.shape != target.shape:
            raise InputError(
                f"method.target has the shape {tuple(target.shape)}; "
                "regression needs a linear model whose weights have that shape"
            )
        super().__init__(encoder)
        self.register_buffer("target", target)

    def embed(self, inputs: Tensor) -> Tensor:
        """The residuals."""
        return self.encoder(inputs) - inputs.flatten(1).double() @ self.target

    def loss(self, views: Sequence[Tensor], batch: Batch) -> Tensor:
        return views[0].square().sum(dim=1).mean()
