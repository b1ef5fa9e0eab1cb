"""A ResNet with a projector."""

from collections import OrderedDict

from torch import nn

from phasescope.core.errors import InputError
from phasescope.training.config import Config
from phasescope.training.config.vision import ResNetModel
from phasescope.training.models.projector import projector
from phasescope.training.models.resnet import ResNet


def build(config: Config, input_shape: tuple[int, ...]) -> nn.Module:
    model = config.model
    assert isinstance(model, ResNetModel)
    if len(input_shape) != 3:
        raise InputError(
            f"a resnet takes images, and {config.data.kind} data has the shape {input_shape}; "
            "set model.kind=mlp"
        )
    backbone = ResNet(model.depth, stem=model.stem, width=model.width, channels=input_shape[0])
    head = projector(backbone.features, model.hidden, model.output)
    return nn.Sequential(OrderedDict(backbone=backbone, projector=head))
