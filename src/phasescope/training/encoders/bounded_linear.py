"""A linear map under spectral and (2,1)-norm limits."""

import math

from torch import nn

from phasescope.config import Config
from phasescope.config.risk import BoundedLinearModel
from phasescope.models.bounded import BoundedNetwork
from phasescope.training.methods.minimiser import check_enforces_limits


def build(config: Config, input_shape: tuple[int, ...]) -> nn.Module:
    model = config.model
    assert isinstance(model, BoundedLinearModel)
    check_enforces_limits(config)
    widths = (math.prod(input_shape), model.output)
    return BoundedNetwork(widths, [model.spectral], model.input_bound, model.row_sum)
