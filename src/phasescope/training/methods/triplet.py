"""The linear theory's two losses on samples: logits are −‖z − z′‖²/2."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from phasescope.core.errors import InputError
from phasescope.training.config import Config
from phasescope.training.config.linear import TripletMethod
from phasescope.training.parts import Batch, Method


class Triplet(Method):
    def __init__(self, encoder: nn.Module, *, many_negatives: bool) -> None:
        super().__init__(encoder)
        self.many_negatives = many_negatives

    def loss(self, views: Sequence[Tensor], batch: Batch) -> Tensor:
        anchors, positives, negatives = views
        if self.many_negatives:
            logits = _logits(anchors[:, None], negatives)
            repulsion = torch.logsumexp(logits, dim=1) - math.log(len(negatives))
        else:
            repulsion = _logits(anchors, negatives)
        return (repulsion - _logits(anchors, positives)).mean()


def _logits(first: Tensor, second: Tensor) -> Tensor:
    return (first - second).square().sum(dim=-1) / -2


def build(config: Config, encoder: nn.Module) -> Method:
    assert isinstance(config.method, TripletMethod)
    if config.data.kind != "gaussian":
        raise InputError(
            f"triplet needs the negatives that gaussian data gives, and {config.data.kind} data "
            "has none; change method.kind"
        )
    return Triplet(encoder, many_negatives=config.method.negatives == "many")
