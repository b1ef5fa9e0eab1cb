"""The update of a ReLU network under Euclidean InfoNCE and SGD, with its backward pass written out.

At the physics presets' sizes, autograd spends more on dispatch and fresh memory than on arithmetic.
Here activations are features×rows in buffers that are reused, each with a last row of ones so that
one matrix product covers weights and bias, and all parameters lie in one vector.
"""

import numpy as np
import torch
from torch import nn

from phasescope.core.arrays import Floats
from phasescope.core.compiled import compiled
from phasescope.losses.infonce import MAX_WIDTH, NO_GROUPS, info_nce_with_gradients
from phasescope.recording.tensor_file import Arrays
from phasescope.training.config import Config
from phasescope.training.config.sections import InfoNceMethod, MlpModel
from phasescope.training.interfaces import Batch, Method

_LINE = 16  # float32 values in a cache line.


class FusedStepper:
    @staticmethod
    def fits(config: Config, method: Method) -> bool:
        return (
            isinstance(config.model, MlpModel)
            and all(isinstance(layer, nn.Linear | nn.ReLU) for layer in method.encoder.children())
            and config.model.output <= MAX_WIDTH
            and isinstance(config.method, InfoNceMethod)
            and config.method.distance == "euclidean"
            and config.optimizer.kind == "sgd"
            and config.optimizer.clip_norm is None
            and config.precision == "float32"
            and config.chunk_size is None
        )

    def __init__(self, config: Config, method: Method) -> None:
        assert isinstance(config.method, InfoNceMethod)
        self._loss, self._optimizer = config.method, config.optimizer
        self._linears = {n: m for n, m in method.named_modules() if isinstance(m, nn.Linear)}
        size = sum(parameter.numel() for parameter in method.parameters())
        self._weights, self._gradient, self._velocity = np.zeros((3, size), np.float32)
        self._layers, self._d_layers = self._split(self._weights), self._split(self._gradient)
        self._inputs: list[Floats] = []
        self._d_hidden: list[Floats] = []
        # The torch module keeps working, for snapshots and checkpoints: it shares this memory.
        for name, view in self._by_parameter(self._weights).items():
            parameter = method.get_parameter(name)
            view[...] = parameter.detach().numpy()
            parameter.data = torch.from_numpy(view)

    def __call__(self, batch: Batch, step: int, rate: float) -> float:
        with np.errstate(all="ignore"):  # The loop reports a loss that is not finite.
            output = self._forward(batch)
            half = output.shape[1] // 2
            loss, *gradients = info_nce_with_gradients(
                output[:, :half].copy(),
                output[:, half:].copy(),
                self._loss.temperature,
                euclidean=True,
                symmetric=self._loss.symmetric,
                groups=NO_GROUPS if batch.groups is None else batch.groups.long().numpy(),
            )
            self._backward(np.concatenate(gradients, axis=1))
            self._gradient += self._optimizer.weight_decay * self._weights
            self._velocity *= self._optimizer.momentum
            self._velocity += self._gradient
            self._weights -= rate * self._velocity
        return loss

    def state(self) -> Arrays:
        velocities = self._by_parameter(self._velocity)
        return {f"momentum_buffer/{name}": view for name, view in velocities.items()}

    def restore(self, state: Arrays) -> None:
        for name, view in self.state().items():
            view[...] = state.get(name, 0)

    def _forward(self, batch: Batch) -> Floats:
        first, second = (view.numpy().T for view in batch.views)
        rows = 2 * first.shape[1]
        if not self._inputs or self._inputs[0].shape[1] != rows:
            self._inputs = [_ones(layer.shape[1], rows) for layer in self._layers]
            self._d_hidden = [_ones(len(inputs) - 1, rows) for inputs in self._inputs[1:]]
        np.concatenate([first, second], axis=1, out=self._inputs[0][:-1])
        for layer, inputs, outputs in zip(
            self._layers, self._inputs, self._inputs[1:], strict=False
        ):
            np.matmul(layer, inputs, out=outputs[:-1])
            _relu(outputs)
        return self._layers[-1] @ self._inputs[-1]

    def _backward(self, d_outputs: Floats) -> None:
        for index in reversed(range(len(self._layers))):
            inputs = self._inputs[index]
            np.matmul(d_outputs, inputs.T, out=self._d_layers[index])
            if index:
                weights = self._layers[index][:, :-1]
                d_outputs = np.matmul(weights.T, d_outputs, out=self._d_hidden[index - 1])
                _relu_backward(d_outputs, inputs)

    def _split(self, vector: Floats) -> list[Floats]:
        """Views of a parameter vector: for each layer, its weights with the bias as last column."""
        shapes = [(layer.out_features, layer.in_features + 1) for layer in self._linears.values()]
        ends = np.cumsum([rows * columns for rows, columns in shapes])
        return [p.reshape(s) for p, s in zip(np.split(vector, ends[:-1]), shapes, strict=True)]

    def _by_parameter(self, vector: Floats) -> Arrays:
        views: Arrays = {}
        for name, layer in zip(self._linears, self._split(vector), strict=True):
            views |= {f"{name}.weight": layer[:, :-1], f"{name}.bias": layer[:, -1]}
        return views


def _ones(height: int, width: int) -> Floats:
    """Rows that start on cache lines. Padding keeps them from all falling into one cache set."""
    stride = (width // _LINE + 1) * _LINE
    memory = np.ones(height * stride + _LINE, np.float32)
    start = -memory.ctypes.data // memory.itemsize % _LINE
    return memory[start : start + height * stride].reshape(height, stride)[:, :width]


@compiled()
def _relu(values: Floats) -> None:
    """In place, and several times as fast as `np.maximum`."""
    for k in range(len(values)):
        row = _row(values, k)
        for i in range(len(row)):
            row[i] *= np.float32(row[i] > 0)  # A conditional store is slow on some processors.


@compiled()
def _relu_backward(gradients: Floats, activations: Floats) -> None:
    for k in range(len(gradients)):
        row, active = _row(gradients, k), _row(activations, k)
        for i in range(len(row)):
            row[i] *= np.float32(active[i] > 0)


@compiled(inline="always")
def _row(values: Floats, k: int) -> Floats:
    """A view that the compiler knows to be contiguous, so that loops over it vectorise."""
    return np.ascontiguousarray(values[k])
