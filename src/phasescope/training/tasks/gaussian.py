"""The linear theory's data: each example is an anchor x, its positive x + d and a negative x′."""

from collections.abc import Iterator
from itertools import count

import numpy as np
import torch
from torch import nn

from phasescope import linear
from phasescope.core.arrays import Floats
from phasescope.core.errors import InputError
from phasescope.core.probe import Probe
from phasescope.training.config import Config
from phasescope.training.config.sections import LinearData
from phasescope.training.interfaces import Batch, Shard, Task, generator
from phasescope.training.models.plain_networks import LinearEncoder


class GaussianTask(Task):
    def __init__(self, config: Config, data: LinearData) -> None:
        self._data, self._seed, self._batch_size = data, config.seed, config.batch_size
        self._columns = linear.factor(data.covariance).T
        inputs = generator(config.seed, "probe").normal(size=(data.probe_rows, len(self._columns)))
        self.steps_per_epoch = data.steps_per_epoch
        self.input_shape = inputs.shape[1:]
        self.probe = Probe(latents={f"x{axis + 1}": values for axis, values in enumerate(inputs.T)})
        self.probe_inputs = torch.from_numpy(inputs).float()
        self._exact = self._exact_views(config) if data.sampling == "exact" else None

    def batches(self, start: int, shard: Shard) -> Iterator[Batch]:
        rows = shard.rows(self._batch_size)
        for step in count(start):
            views = self._sampled_views(step) if self._exact is None else self._exact
            yield Batch(tuple(torch.from_numpy(views[:, rows]).float()))

    def scalars(self, encoder: nn.Module, embeddings: Floats) -> dict[str, float]:
        """The cosine between the weights and the augmentations, where that is defined."""
        if not isinstance(encoder, LinearEncoder) or not self._columns.any():
            return {}
        weights = encoder.weights.detach()
        defined = weights.any() and weights.shape[1] in (1, len(weights))
        return {"cosine": linear.cosine(self._data.covariance, weights)} if defined else {}

    def _sampled_views(self, step: int) -> Floats:
        rng, size = generator(self._seed, "batch", step), len(self._columns)
        anchors, negatives = rng.normal(size=(2, self._batch_size, size))
        if self._data.sampling == "columns":
            shifts = rng.choice(self._columns, self._batch_size)
        else:
            shifts = rng.normal(size=anchors.shape) @ self._columns / np.sqrt(size)
        return np.stack([anchors, anchors + shifts, negatives])

    def _exact_views(self, config: Config) -> Floats:
        """A batch with E[xxᵀ] = I, E[xx′ᵀ] = 0 and E[ddᵀ] = C: x = √n eᵢ, x′ = ±x and d = bᵢ.

        For a diagonal C each example lies along one axis, so not even rounding mixes the modes.
        """
        size = len(self._columns)
        if self._batch_size % (2 * size):
            raise InputError(
                f"exact batches need a batch_size that is a multiple of {2 * size}, "
                f"not {self._batch_size}"
            )
        if getattr(config.method, "negatives", None) == "many":
            raise InputError(
                "the loss with many negatives depends on more than the second moments that exact "
                "batches have; set data.sampling=normal"
            )
        repeats, axes = np.divmod(np.arange(self._batch_size), size)
        anchors = np.sqrt(size) * np.eye(size)[axes]
        return np.stack(
            [anchors, anchors + self._columns[axes], anchors * (-1) ** repeats[:, None]]
        )
