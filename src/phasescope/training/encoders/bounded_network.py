"""A ReLU network under spectral-norm limits."""

import math

from torch import nn

from phasescope.config import Config
from phasescope.config.risk import BoundedNetworkModel
from phasescope.models.bounded import BoundedNetwork
from phasescope.training.methods.minimiser import check_enforces_limits


def build(config: Config, input_shape: tuple[int, ...]) -> nn.Module:
    model = config.model
    assert isinstance(model, BoundedNetworkModel)
    check_enforces_limits(config)
    widths = (math.prod(input_shape), *model.hidden, model.output)
    return BoundedNetwork(widths, model.limits, model.input_bound)
