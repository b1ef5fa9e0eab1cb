"""What the methods that compare two views have in common."""

from collections.abc import Callable, Sequence

from torch import Tensor, nn

from phasescope.core.errors import InputError
from phasescope.training.config import Config
from phasescope.training.parts import Batch, Method, Need


class PairMethod(Method):
    """A method that is no more than a loss on the encoder's outputs for two views."""

    needs = Need.PAIRS

    def __init__(self, encoder: nn.Module, criterion: Callable[[Tensor, Tensor], Tensor]) -> None:
        super().__init__(encoder)
        self.criterion = criterion

    def loss(self, views: Sequence[Tensor], batch: Batch) -> Tensor:
        return self.criterion(*views)


def output_width(config: Config) -> int:
    if (width := config.flat().get("model.output")) is None:
        raise InputError(f"{config.method.kind} needs an mlp or a resnet; change model.kind")
    return width
