"""BYOL (Grill et al., 2020): SimSiam whose targets come from a moving average of the encoder."""

from collections.abc import Sequence
from copy import deepcopy

from torch import Tensor, nn

from phasescope.training.config import Config
from phasescope.training.config.vision import ByolMethod
from phasescope.training.methods.pairs import output_width
from phasescope.training.methods.simsiam import SimSiam
from phasescope.training.parts import Batch, Method


class Byol(SimSiam):
    def __init__(self, encoder: nn.Module, width: int, hidden: int, momentum: float) -> None:
        super().__init__(encoder, width, hidden)
        self.target = deepcopy(encoder).requires_grad_(False)
        self.momentum = momentum

    def target_of(self, inputs: Tensor, z: Tensor) -> Tensor:
        return self.target(inputs)

    def loss(self, views: Sequence[Tensor], batch: Batch) -> Tensor:
        """The mean squared distance between unit predictions and unit targets."""
        return 2 + 2 * super().loss(views, batch)

    def after_step(self, pace: float) -> None:
        """The target slows with the learning rate: under cosine decay, the authors' schedule."""
        for target, online in zip(self.target.parameters(), self.encoder.parameters(), strict=True):
            target.lerp_(online, (1 - self.momentum) * pace)


def build(config: Config, encoder: nn.Module) -> Method:
    assert isinstance(config.method, ByolMethod)
    return Byol(encoder, output_width(config), config.method.hidden, config.method.momentum)
