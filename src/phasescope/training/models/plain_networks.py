"""Plain networks, from which encoders and heads are made."""

import math
from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn

from phasescope.core.accelerators import traits
from phasescope.core.limits import MAX_ARRAY_VALUES, check_limit

_ACTIVATIONS = {"relu": nn.ReLU, "silu": nn.SiLU}


def check_weights(widths: Sequence[int]) -> None:
    """Refuse layers that no device would hold."""
    weights = sum(inputs * outputs for inputs, outputs in pairwise(widths))
    check_limit(weights, MAX_ARRAY_VALUES, what="the model", unit="weights", fix="make it narrower")


def mlp(
    widths: Sequence[int], *, activation: str = "relu", batch_norm: bool = False
) -> nn.Sequential:
    """Linear layers through `widths`, from the input to the output, with activations between."""
    check_weights(widths)
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths[:-1]):
        layers.append(nn.Linear(inputs, outputs))
        if batch_norm:
            layers.append(nn.BatchNorm1d(outputs))
        layers.append(_ACTIVATIONS[activation]())
    return nn.Sequential(*layers, nn.Linear(widths[-2], widths[-1]))


def projector(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    """The head between features and the space of the loss. BYOL and SimSiam predict with one."""
    check_weights((inputs, hidden, outputs))
    return nn.Sequential(
        nn.Linear(inputs, hidden, bias=False),
        nn.BatchNorm1d(hidden),
        nn.ReLU(inplace=True),
        nn.Linear(hidden, outputs),
    )


class ConvNet(nn.Module):
    """Maps images of `shape` to N×`features`, by 3×3 convolutions that each halve the sides."""

    def __init__(self, shape: Sequence[int], channels: Sequence[int]) -> None:
        super().__init__()
        depth, height, width = shape
        self.layers = nn.Sequential()
        for outputs in channels:
            # Pooling comes first, which leaves the norm and the ReLU a quarter of the values.
            self.layers += nn.Sequential(
                nn.Conv2d(depth, outputs, 3, padding=1, bias=False),
                nn.MaxPool2d(2, ceil_mode=True),
                nn.BatchNorm2d(outputs),
                nn.ReLU(inplace=True),
            )
            depth, height, width = outputs, math.ceil(height / 2), math.ceil(width / 2)
        self.features = depth * height * width

    def forward(self, images: Tensor) -> Tensor:
        return self.layers(images.to(memory_format=traits(images.device).layout)).flatten(1)


class LinearEncoder(nn.Module):
    """z = Wᵀx, in float64: under the triplet loss the weights grow past float32's range."""

    def __init__(self, weights: Tensor) -> None:
        super().__init__()
        self.weights = nn.Parameter(weights.double())

    def forward(self, inputs: Tensor) -> Tensor:
        return inputs.flatten(1).double() @ self.weights
