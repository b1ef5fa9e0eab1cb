"""VICReg: views agree, while a variance and a covariance term prevent collapse."""

from torch import nn

from phasescope.config import Config
from phasescope.config.vision import VicRegMethod
from phasescope.losses.noncontrastive import VICReg
from phasescope.training.methods.pairs import PairMethod
from phasescope.training.parts import Method


def build(config: Config, encoder: nn.Module) -> Method:
    method = config.method
    assert isinstance(method, VicRegMethod)
    return PairMethod(encoder, VICReg(method.invariance, method.variance, method.covariance))
