"""All that a resume needs, as arrays that load on any device."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from phasescope.core.arrays import to_numpy
from phasescope.recording.tensor_file import Arrays, read_tensors, write_tensors
from phasescope.training.assemble import load_weights
from phasescope.training.parts import Method
from phasescope.training.steppers import Stepper


@dataclass(frozen=True)
class Checkpoint:
    step: int
    weights: Arrays
    optimizer: Arrays

    @classmethod
    def take(cls, step: int, method: Method, stepper: Stepper) -> Self:
        weights = {name: to_numpy(tensor) for name, tensor in method.state_dict().items()}
        return cls(step, weights, stepper.state())

    @classmethod
    def read(cls, path: Path) -> Self:
        arrays, facts = read_tensors(path)
        return cls(facts["step"], _under("weights/", arrays), _under("optimizer/", arrays))

    def write(self, path: Path) -> None:
        weights = {f"weights/{name}": array for name, array in self.weights.items()}
        optimizer = {f"optimizer/{name}": array for name, array in self.optimizer.items()}
        write_tensors(path, weights | optimizer, step=self.step)

    def restore(self, method: Method, stepper: Stepper) -> None:
        load_weights(method, self.weights, "the checkpoint")
        stepper.restore(self.optimizer)


def _under(prefix: str, arrays: Arrays) -> Arrays:
    return {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}
