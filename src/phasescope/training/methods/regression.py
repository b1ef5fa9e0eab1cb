"""The linear theory's supervised baseline: the mean of ‖Wᵀx − Tᵀx‖²."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from phasescope.core.errors import InputError
from phasescope.training.config import Config
from phasescope.training.config.linear import RegressionMethod
from phasescope.training.encoders.linear import LinearEncoder
from phasescope.training.parts import Batch, Method


class Regression(Method):
    target: Tensor

    def __init__(self, encoder: nn.Module, target: Tensor) -> None:
        super().__init__(encoder)
        self.register_buffer("target", target)

    def embed(self, inputs: Tensor) -> Tensor:
        """The residuals."""
        return self.encoder(inputs) - inputs.flatten(1).double() @ self.target

    def loss(self, views: Sequence[Tensor], batch: Batch) -> Tensor:
        return views[0].square().sum(dim=1).mean()


def build(config: Config, encoder: nn.Module) -> Method:
    assert isinstance(config.method, RegressionMethod)
    target = torch.tensor(config.method.target, dtype=torch.float64)
    if not isinstance(encoder, LinearEncoder) or encoder.weights.shape != target.shape:
        raise InputError(
            f"method.target has the shape {tuple(target.shape)}; "
            "regression needs a linear model whose weights have that shape"
        )
    return Regression(encoder, target)
