"""SimCLR (Chen et al., 2020): InfoNCE in which both views of the other examples are negatives."""

from collections.abc import Sequence

from torch import Tensor, nn

from phasescope.losses.tiled import tiled_nt_xent
from phasescope.training.config import Config
from phasescope.training.config.vision import SimClrMethod
from phasescope.training.parts import Batch, Method, Need


class SimClr(Method):
    needs = Need.PAIRS

    def __init__(self, encoder: nn.Module, settings: SimClrMethod) -> None:
        super().__init__(encoder)
        self.settings = settings

    def loss(self, views: Sequence[Tensor], batch: Batch) -> Tensor:
        return tiled_nt_xent(
            views[0],
            views[1],
            temperature=self.settings.temperature,
            distance=self.settings.distance,
            groups=batch.groups,
        )


def build(config: Config, encoder: nn.Module) -> Method:
    assert isinstance(config.method, SimClrMethod)
    return SimClr(encoder, config.method)
