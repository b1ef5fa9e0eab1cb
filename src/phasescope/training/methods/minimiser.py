"""What the two risk minimisers share: the loss of a tuple, and keeping the encoder in its class."""

from torch import nn

from phasescope.core.errors import InputError
from phasescope.training.config import Config
from phasescope.training.config.risk import TupleMethod
from phasescope.training.model_class import training_loss
from phasescope.training.models.bounded import BoundedNetwork
from phasescope.training.parts import Method


class RiskMinimiser(Method):
    def __init__(self, encoder: nn.Module, settings: TupleMethod) -> None:
        super().__init__(encoder)
        self.k, self.tuple_loss = settings.k, training_loss(settings)
        self.after_step(1.0)  # Initial weights from a file may be outside the limits.

    def after_step(self, pace: float) -> None:
        if isinstance(self.encoder, BoundedNetwork):
            self.encoder.enforce_limits()


def check_enforces_limits(config: Config) -> None:
    if not isinstance(config.method, TupleMethod):
        raise InputError(
            f"the {config.method.kind} method would not keep a {config.model.kind} model inside "
            "its limits; set method.kind to u-statistic or sub-sampled"
        )
