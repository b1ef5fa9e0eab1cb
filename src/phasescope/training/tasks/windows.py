"""Batches from simulated trajectories, each of which is seen through one fixed window."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import lru_cache
from itertools import count

import numpy as np
import torch

from phasescope.core.arrays import Floats
from phasescope.training.config import Config
from phasescope.training.config.core import WindowedData
from phasescope.training.parts import Batch, Shard, Task, generator


class WindowTask(Task):
    """An epoch visits each trajectory once, and draws two of its states independently.

    Attributes:
        forced_alpha: While this is set, batches have this α and not the schedule's.
    """

    forced_alpha: float | None = None

    def __init__(self, config: Config, data: WindowedData, trajectories: int) -> None:
        self.data_seed = config.seed if data.seed is None else data.seed
        self._seed, self._alpha_at = config.seed, data.alpha_at
        self._batch_size = min(config.batch_size, trajectories)
        self.steps_per_epoch = trajectories // self._batch_size

    @abstractmethod
    def states(self, alpha: float) -> Floats:
        """trajectories×states×features, from windows of length α."""

    def batches(self, start: int, shard: Shard) -> Iterator[Batch]:
        rows = shard.rows(self._batch_size)
        states = lru_cache(1)(lambda alpha: self.states(alpha).astype(np.float32))
        pairs = lru_cache(1)(lambda alpha, epoch: self._pairs(states(alpha), epoch))
        for step in count(start):
            epoch, index = divmod(step, self.steps_per_epoch)
            first, second = pairs(self.alpha_of(step), epoch)[index, :, rows]
            yield Batch((torch.from_numpy(first), torch.from_numpy(second)))

    def alpha_of(self, batch: int) -> float:
        """The α of the batch with this number, were it drawn now."""
        return self.forced_alpha or self._alpha_at(batch // self.steps_per_epoch)

    def _pairs(self, states: Floats, epoch: int) -> Floats:
        """steps×2×batch×features: a whole epoch is drawn at once."""
        trajectories, per_trajectory, features = states.shape
        rng = generator(self._seed, "batches", epoch)
        order = rng.permutation(trajectories)[: self.steps_per_epoch * self._batch_size]
        order = order.reshape(self.steps_per_epoch, 1, -1)
        times = rng.integers(per_trajectory, size=(self.steps_per_epoch, 2, self._batch_size))
        return states.reshape(-1, features).take(order * per_trajectory + times, axis=0)
