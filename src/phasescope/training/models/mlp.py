"""The multilayer perceptron."""

from collections.abc import Sequence
from itertools import pairwise

from torch import nn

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
