"""A multilayer perceptron over the flattened input."""

import math

from torch import nn

from phasescope.training.config import Config
from phasescope.training.config.core import MlpModel
from phasescope.training.models.mlp import mlp


def build(config: Config, input_shape: tuple[int, ...]) -> nn.Module:
    model = config.model
    assert isinstance(model, MlpModel)
    widths = (math.prod(input_shape), *model.hidden, model.output)
    network = mlp(widths, activation=model.activation, batch_norm=model.batch_norm)
    return network if len(input_shape) == 1 else nn.Sequential(nn.Flatten(), *network)
