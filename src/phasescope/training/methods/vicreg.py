"""VICReg: views agree, while a variance and a covariance term prevent collapse."""

from torch import nn

from phasescope.losses.noncontrastive import VICReg
from phasescope.training.config import Config
from phasescope.training.config.vision import VicRegMethod
from phasescope.training.methods.pairs import PairMethod
from phasescope.training.parts import Method


def build(config: Config, encoder: nn.Module) -> Method:
    method = config.method
    assert isinstance(method, VicRegMethod)
    return PairMethod(encoder, VICReg(method.invariance, method.variance, method.covariance))
