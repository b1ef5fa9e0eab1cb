"""The encoder that each `model.kind` stands for, on examples of a given shape."""

import math
from collections import OrderedDict

import torch
from torch import nn

from phasescope.core.errors import InputError
from phasescope.training.config import Config, sections
from phasescope.training.models.bounded import BoundedNetwork
from phasescope.training.models.plain_networks import ConvNet, LinearEncoder, mlp, projector
from phasescope.training.models.randomised import BiasFreeNetwork, EdgeFeatures
from phasescope.training.models.resnet import ResNet

_RANDOMISED_OUTPUT = 8


def build_encoder(config: Config, shape: tuple[int, ...]) -> nn.Module:
    """A new network, with weights from torch's generator."""
    inputs = math.prod(shape)
    match model := config.model:
        case sections.MlpModel():
            widths = (inputs, *model.hidden, model.output)
            network = mlp(widths, activation=model.activation, batch_norm=model.batch_norm)
            return network if len(shape) == 1 else nn.Sequential(nn.Flatten(), *network)
        case sections.ConvNetModel() | sections.ResNetModel():
            return _convolutional(config, model, shape)
        case sections.BoundedLinearModel():
            _check_enforces_limits(config)
            widths = (inputs, model.output)
            return BoundedNetwork(widths, [model.spectral], model.input_bound, model.row_sum)
        case sections.BoundedNetworkModel():
            _check_enforces_limits(config)
            widths = (inputs, *model.hidden, model.output)
            return BoundedNetwork(widths, model.limits, model.input_bound)
        case sections.RandomisedModel():
            return _randomised(config, model, shape)
        case sections.LinearModel():
            return _linear(model.weights, inputs)


def _convolutional(
    config: Config, model: sections.ConvNetModel | sections.ResNetModel, shape: tuple[int, ...]
) -> nn.Module:
    if len(shape) != 3:
        raise InputError(
            f"a {model.kind} takes images, and {config.data.kind} data has the shape {shape}; "
            "set model.kind=mlp"
        )
    backbone = (
        ResNet(model.depth, stem=model.stem, width=model.width, channels=shape[0])
        if isinstance(model, sections.ResNetModel)
        else ConvNet(shape, model.channels)
    )
    head = projector(backbone.features, model.hidden, model.output)
    return nn.Sequential(OrderedDict(backbone=backbone, projector=head))


def _check_enforces_limits(config: Config) -> None:
    if not isinstance(config.method, sections.TupleMethod):
        raise InputError(
            f"the {config.method.kind} method would not keep a {config.model.kind} model inside "
            "its limits; set method.kind to u-statistic or sub-sampled"
        )


def _randomised(
    config: Config, model: sections.RandomisedModel, shape: tuple[int, ...]
) -> nn.Module:
    """The network whose weights the PAC-Bayes method randomises, at the prior's centre."""
    if not isinstance(config.method, sections.PacBayesMethod):
        raise InputError("only the pac-bayes method trains a randomised model; change model.kind")
    if (model.prior == "initial") != (config.initial_weights is not None):
        raise InputError(
            "set both initial_weights and model.prior=initial, or neither: those weights become "
            "the prior's centre, and the bound is false if they were trained on these rows"
        )
    edges = EdgeFeatures(*shape) if model.edges and len(shape) == 2 else None
    inputs = math.prod(shape) if edges is None else edges.features
    identity = model.prior == "identity"
    if identity and (model.hidden or model.output not in (None, inputs)):
        raise InputError(
            f"the identity is a linear map to {inputs} outputs; "
            "leave out model.hidden and model.output"
        )
    output = model.output or (inputs if identity else _RANDOMISED_OUTPUT)
    network = BiasFreeNetwork(edges or nn.Flatten(), (inputs, *model.hidden, output))
    if identity:
        nn.init.eye_(next(network.parameters()))
    return network


def _linear(weights: sections.Rows | None, inputs: int) -> nn.Module:
    if weights is None:
        return LinearEncoder(torch.randn(inputs, inputs) / math.sqrt(inputs))
    if len(weights) != inputs:
        raise InputError(
            f"model.weights has {len(weights)} rows; give {inputs}, one for each input"
        )
    return LinearEncoder(torch.tensor(weights, dtype=torch.float64))
