"""Barlow Twins: the cross-correlation of two views should be the identity."""

from torch import nn

from phasescope.losses.noncontrastive import BarlowTwins
from phasescope.training.config import Config
from phasescope.training.config.vision import BarlowTwinsMethod
from phasescope.training.methods.pairs import PairMethod, output_width
from phasescope.training.parts import Method


def build(config: Config, encoder: nn.Module) -> Method:
    assert isinstance(config.method, BarlowTwinsMethod)
    weight = config.method.redundancy
    return PairMethod(encoder, BarlowTwins(1 / output_width(config) if weight is None else weight))
