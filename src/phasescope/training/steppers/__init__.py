"""One update of the weights: through autograd anywhere, or written out for small CPU networks."""

from typing import Protocol, SupportsFloat

from phasescope.recording.tensor_file import Arrays
from phasescope.training.config import Config
from phasescope.training.interfaces import Batch, Method, Shard
from phasescope.training.steppers.autograd import AutogradStepper
from phasescope.training.steppers.fused import FusedStepper


class Stepper(Protocol):
    """Both steppers name their state alike, so either resumes the other's checkpoint."""

    def __call__(self, batch: Batch, step: int, rate: float) -> SupportsFloat:
        """Update the method's weights, and return the loss before the update.

        An accelerator may still be at work. Calling `float` on the loss waits for it.
        """

    def state(self) -> Arrays:
        """The optimiser's memory, as "ENTRY/PARAMETER"."""

    def restore(self, state: Arrays) -> None: ...


def build_stepper(config: Config, method: Method, shard: Shard) -> Stepper:
    if shard.device.type == "cpu" and shard.world == 1 and FusedStepper.fits(config, method):
        return FusedStepper(config, method)
    return AutogradStepper(config, method, shard)
