"""SimSiam (Chen and He, 2021): each view predicts the other's embedding, which is held fixed."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from phasescope.losses.noncontrastive import NegativeCosine
from phasescope.training.config import Config
from phasescope.training.config.vision import SimSiamMethod
from phasescope.training.methods.pairs import output_width
from phasescope.training.models.projector import projector
from phasescope.training.parts import Batch, Method, Need


class SimSiam(Method):
    needs = Need.PAIRS

    def __init__(self, encoder: nn.Module, width: int, hidden: int) -> None:
        super().__init__(encoder)
        self.predictor = projector(width, hidden, width)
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


def build(config: Config, encoder: nn.Module) -> Method:
    assert isinstance(config.method, SimSiamMethod)
    return SimSiam(encoder, output_width(config), config.method.hidden)
