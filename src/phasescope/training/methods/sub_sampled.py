"""f_sub: minimise the mean loss over a fixed list of tuples."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from phasescope.core.accelerators import upload
from phasescope.core.errors import InputError
from phasescope.losses.tuples import listed_losses
from phasescope.training.config import Config
from phasescope.training.config.risk import LabelledData, SubSampledMethod
from phasescope.training.methods.minimiser import RiskMinimiser
from phasescope.training.parts import Batch, Method


class ListedTuples(RiskMinimiser):
    def loss(self, views: Sequence[Tensor], batch: Batch) -> Tensor:
        """The views are anchors, positives and k negatives. Any labels weight the tuples."""
        losses = listed_losses(torch.stack(list(views), dim=1), self.tuple_loss)
        return (
            losses if batch.labels is None else losses * upload(batch.labels, losses.device)
        ).mean()


def build(config: Config, encoder: nn.Module) -> Method:
    assert isinstance(config.method, SubSampledMethod)
    if not isinstance(config.data, LabelledData):
        raise InputError(
            f"the sub-sampled method cannot draw tuples from {config.data.kind} data; "
            "set data.kind to labelled"
        )
    return ListedTuples(encoder, config.method)
