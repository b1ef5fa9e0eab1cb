"""The network whose weights the PAC-Bayes method randomises. It begins at the prior's centre."""

import math

from torch import nn

from phasescope.core.errors import InputError
from phasescope.training.config import Config
from phasescope.training.config.risk import PacBayesMethod, RandomisedModel
from phasescope.training.models.randomised import BiasFreeNetwork, Edges

DEFAULT_OUTPUT = 8


def build(config: Config, input_shape: tuple[int, ...]) -> nn.Module:
    model = config.model
    assert isinstance(model, RandomisedModel)
    if not isinstance(config.method, PacBayesMethod):
        raise InputError("only the pac-bayes method trains a randomised model; change model.kind")
    if (model.prior == "initial") != (config.initial_weights is not None):
        raise InputError(
            "set both initial_weights and model.prior=initial, or neither: those weights become "
            "the prior's centre, and the bound is false if they were trained on these rows"
        )
    edges = Edges(*input_shape) if model.edges and len(input_shape) == 2 else None
    inputs = math.prod(input_shape) if edges is None else edges.features
    identity = model.prior == "identity"
    if identity and (model.hidden or model.output not in (None, inputs)):
        raise InputError(
            f"the identity is a linear map to {inputs} outputs; "
            "leave out model.hidden and model.output"
        )
    output = model.output or (inputs if identity else DEFAULT_OUTPUT)
    network = BiasFreeNetwork(edges or nn.Flatten(), (inputs, *model.hidden, output))
    if identity:
        nn.init.eye_(next(network.parameters()))
    return network
