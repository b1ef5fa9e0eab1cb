"""A ReLU network under spectral-norm limits."""

import math

from torch import nn

from phasescope.training.config import Config
from phasescope.training.config.risk import BoundedNetworkModel
from phasescope.training.methods.minimiser import check_enforces_limits
from phasescope.training.models.bounded import BoundedNetwork


def build(config: Config, input_shape: tuple[int, ...]) -> nn.Module:
    model = config.model
    assert isinstance(model, BoundedNetworkModel)
    check_enforces_limits(config)
    widths = (math.prod(input_shape), *model.hidden, model.output)
    return BoundedNetwork(widths, model.limits, model.input_bound)
