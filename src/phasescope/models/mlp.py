"""The multilayer perceptron."""

from collections.abc import Sequence
from itertools import pairwise

from torch import nn

_ACTIVATIONS = {"relu": nn.ReLU, "silu": nn.SiLU}


def mlp(
    widths: Sequence[int], *, activation: str = "relu", batch_norm: bool = False
) -> nn.Sequential:
    """Linear layers through `widths`, from the input to the output, with activations between."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths[:-1]):
        layers.append(nn.Linear(inputs, outputs))
        if batch_norm:
            layers.append(nn.BatchNorm1d(outputs))
        layers.append(_ACTIVATIONS[activation]())
    return nn.Sequential(*layers, nn.Linear(widths[-2], widths[-1]))
