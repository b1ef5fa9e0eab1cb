"""The head between an encoder's features and the space in which the loss acts."""

from torch import nn


def projector(inputs: int, hidden: int, outputs: int, *, batch_norm: bool = True) -> nn.Sequential:
    """One hidden layer with ReLU. BYOL and SimSiam use the same shape as their predictor."""
    return nn.Sequential(
        nn.Linear(inputs, hidden, bias=not batch_norm),
        nn.BatchNorm1d(hidden) if batch_norm else nn.Identity(),
        nn.ReLU(inplace=True),
        nn.Linear(hidden, outputs),
    )
