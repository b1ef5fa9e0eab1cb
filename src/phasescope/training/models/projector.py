"""The head between an encoder's features and the space in which the loss acts."""

from torch import nn

from phasescope.training.models.mlp import check_weights


def projector(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    """One hidden layer with ReLU. BYOL and SimSiam use the same shape as their predictor."""
    check_weights((inputs, hidden, outputs))
    return nn.Sequential(
        nn.Linear(inputs, hidden, bias=False),
        nn.BatchNorm1d(hidden),
        nn.ReLU(inplace=True),
        nn.Linear(hidden, outputs),
    )
