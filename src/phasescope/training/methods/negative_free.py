"""Methods that compare two views of an example, and use no negatives."""

from collections.abc import Callable, Sequence
from copy import deepcopy

import torch
from torch import Tensor, nn

from phasescope.core.errors import InputError
from phasescope.losses.without_negatives import BarlowTwins, NegativeCosine, VICReg
from phasescope.training.config import Config
from phasescope.training.config.sections import (
    BarlowTwinsMethod,
    ByolMethod,
    SimSiamMethod,
    VicRegMethod,
)
from phasescope.training.interfaces import Batch, BatchNeed, Method
from phasescope.training.models.plain_networks import projector


class PairMethod(Method):
    """A method that is no more than a loss on the encoder's outputs for two views."""

    needs = BatchNeed.PAIRS

    def __init__(self, encoder: nn.Module, criterion: Callable[[Tensor, Tensor], Tensor]) -> None:
        super().__init__(encoder)
        self.criterion = criterion

    def loss(self, views: Sequence[Tensor], batch: Batch) -> Tensor:
        return self.criterion(*views)


def _output_width(config: Config) -> int:
    if (width := config.flat().get("model.output")) is None:
        raise InputError(f"{config.method.kind} needs an mlp or a resnet; change model.kind")
    return width


def vicreg(encoder: nn.Module, settings: VicRegMethod, config: Config) -> Method:
    return PairMethod(encoder, VICReg(settings.invariance, settings.variance, settings.covariance))


def barlow_twins(encoder: nn.Module, settings: BarlowTwinsMethod, config: Config) -> Method:
    weight = settings.redundancy
    return PairMethod(encoder, BarlowTwins(1 / _output_width(config) if weight is None else weight))


class SimSiam(Method):
    """Chen and He (2021): each view predicts the other's embedding, which is held fixed."""

    needs = BatchNeed.PAIRS

    def __init__(
        self, encoder: nn.Module, settings: SimSiamMethod | ByolMethod, config: Config
    ) -> None:
        super().__init__(encoder)
        width = _output_width(config)
        self.predictor = projector(width, settings.hidden, width)
        self.criterion = NegativeCosine()

    def embed(self, inputs: Tensor) -> Tensor:
        """Each row's prediction and its target, side by side."""
        z = self.encoder(inputs)
        return torch.cat([self.predictor(z), self.target_of(inputs, z)], dim=1)

    def target_of(self, inputs: Tensor, z: Tensor) -> Tensor:
        return z.detach()

    def loss(self, views: Sequence[Tensor], batch: Batch) -> Tensor:
        (guess1, target1), (guess2, target2) = (view.chunk(2, dim=1) for view in views)
        return (self.criterion(guess1, target2) + self.criterion(guess2, target1)) / 2


class Byol(SimSiam):
    """Grill et al. (2020): SimSiam whose targets come from a moving average of the encoder."""

    def __init__(self, encoder: nn.Module, settings: ByolMethod, config: Config) -> None:
        super().__init__(encoder, settings, config)
        self.target = deepcopy(encoder).requires_grad_(False)
        self.momentum = settings.momentum

    def target_of(self, inputs: Tensor, z: Tensor) -> Tensor:
        return self.target(inputs)

    def loss(self, views: Sequence[Tensor], batch: Batch) -> Tensor:
        """The mean squared distance between unit predictions and unit targets."""
        return 2 + 2 * super().loss(views, batch)

    def after_step(self, pace: float) -> None:
        """The target slows with the learning rate: under cosine decay, the authors' schedule."""
        for target, online in zip(self.target.parameters(), self.encoder.parameters(), strict=True):
            target.lerp_(online, (1 - self.momentum) * pace)
