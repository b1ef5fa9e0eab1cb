"""One update of the weights: through autograd anywhere, or written out for small CPU networks.

`stepper(batch, step, rate)` makes the update and returns the loss before it. An accelerator may
still be at work, and calling `float` on the loss waits for it. `state` is the optimiser's memory,
as "ENTRY/PARAMETER". Both steppers name it alike, so either resumes the other's checkpoint.
"""

from phasescope.training.config import Config
from phasescope.training.interfaces import Method, Shard
from phasescope.training.steppers.autograd import AutogradStepper
from phasescope.training.steppers.fused import FusedStepper

Stepper = AutogradStepper | FusedStepper


def build_stepper(config: Config, method: Method, shard: Shard) -> Stepper:
    if shard.device.type == "cpu" and shard.world == 1 and FusedStepper.fits(config, method):
        return FusedStepper(config, method)
    return AutogradStepper(config, method, shard)
