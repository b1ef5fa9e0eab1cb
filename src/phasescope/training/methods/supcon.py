"""α-SupCon: the nearest share α of an example's class attracts it."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from phasescope.losses.supcon import SupCon
from phasescope.training.config import Config
from phasescope.training.config.vision import SupConMethod
from phasescope.training.parts import Batch, Method, Need


class Supervised(Method):
    """Every view is a row of its own, so an example's other views are among its classmates."""

    needs = Need.CLASSES

    def __init__(self, encoder: nn.Module, criterion: SupCon) -> None:
        super().__init__(encoder)
        self.criterion = criterion

    def loss(self, views: Sequence[Tensor], batch: Batch) -> Tensor:
        assert batch.labels is not None
        return self.criterion(torch.cat(list(views)), batch.labels.repeat(len(views)))


def build(config: Config, encoder: nn.Module) -> Method:
    assert isinstance(config.method, SupConMethod)
    return Supervised(encoder, SupCon(config.method.temperature, config.method.alpha))
