"""z = Wᵀx, with no bias."""

import math

import torch
from torch import Tensor, nn

from phasescope.core.errors import InputError
from phasescope.training.config import Config
from phasescope.training.config.linear import LinearModel


class LinearEncoder(nn.Module):
    """In float64: under the triplet loss the weights grow exponentially, past float32's range."""

    def __init__(self, weights: Tensor) -> None:
        super().__init__()
        self.weights = nn.Parameter(weights.double())

    def forward(self, inputs: Tensor) -> Tensor:
        return inputs.flatten(1).double() @ self.weights


def build(config: Config, input_shape: tuple[int, ...]) -> nn.Module:
    assert isinstance(config.model, LinearModel)
    size, given = math.prod(input_shape), config.model.weights
    if given is None:
        return LinearEncoder(torch.randn(size, size) / math.sqrt(size))
    if len(given) != size:
        raise InputError(f"model.weights has {len(given)} rows; give {size}, one for each input")
    return LinearEncoder(torch.tensor(given, dtype=torch.float64))
