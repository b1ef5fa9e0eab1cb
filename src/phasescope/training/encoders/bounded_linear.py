"""A linear map under spectral and (2,1)-norm limits."""

import math

from torch import nn

from phasescope.training.config import Config
from phasescope.training.config.risk import BoundedLinearModel
from phasescope.training.methods.minimiser import check_enforces_limits
from phasescope.training.models.bounded import BoundedNetwork


def build(config: Config, input_shape: tuple[int, ...]) -> nn.Module:
    model = config.model
    assert isinstance(model, BoundedLinearModel)
    check_enforces_limits(config)
    widths = (math.prod(input_shape), model.output)
    return BoundedNetwork(widths, [model.spectral], model.input_bound, model.row_sum)
