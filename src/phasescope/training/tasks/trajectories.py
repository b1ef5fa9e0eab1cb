"""Users' trajectories: two states of one trajectory are a positive pair."""

import logging
import zlib
from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np
import torch
from torch import nn

from phasescope.core.arrays import Floats, Ints
from phasescope.core.errors import InputError
from phasescope.core.probe import Probe
from phasescope.readers.files import itemize
from phasescope.training.config import Config
from phasescope.training.config.sections import TrajectoryData
from phasescope.training.conservation import TOO_PERSISTENT
from phasescope.training.data.persistence import conserved_share, slowest_directions
from phasescope.training.data.trajectories import Features, Trajectories, open_trajectories, prepare
from phasescope.training.interfaces import Batch, Shard, Task, generator

logger = logging.getLogger(__name__)

# Fixed, so that one number of epochs suits ten trajectories and a million.
STEPS_PER_EPOCH = 20
PROBE_ROWS, PROBE_TRAJECTORIES = 2048, 512


class TrajectoryTask(Task):
    """Trajectories are drawn with replacement, and two draws of one are not each other's negative.

    Attributes:
        split: The trajectories that are trained on, and those held out for the probe.
        features: The map from states to inputs, fitted to the former.
        notes: Sentences on how the data was understood.
    """

    def __init__(self, config: Config, source: Any) -> None:
        assert isinstance(config.data, TrajectoryData)
        self._config, settings = config, config.data
        found = open_trajectories(source, settings)
        self.split = prepare(found, settings, generator(config.seed, "held out"))
        train = self.split.train
        if not np.ptp(train.states, axis=0).any():
            raise InputError("every state in the data is the same; check its columns")
        self.features = Features.fit(train, settings)
        angles = [
            n for n, turn in zip(train.column_names, self.features.turns, strict=True) if turn
        ]
        self.notes = train.notes + ((f"Angles: {itemize(angles, 12)}.",) if angles else ())

        self._inputs = self.features(train.states)
        self._means = train.means(self.features.standardised(train.states)).astype(np.float32)
        self._lengths = train.lengths
        self._starts = np.cumsum(self._lengths) - self._lengths
        self._partners = _partners(train, settings.alpha)

        self.steps_per_epoch, self.input_shape = STEPS_PER_EPOCH, self._inputs.shape[1:]
        self.probe, states = _probe(self.split.held_out, generator(config.seed, "probe"))
        self.probe_inputs = torch.from_numpy(self.features(states))
        self._persistence = conserved_share(self._inputs, train.owners)
        if self._persistence > TOO_PERSISTENT:
            self.notes += (
                "The state hardly moves within a trajectory, so these windows are too short to "
                "show what is conserved.",
            )
        self._slowest = slowest_directions(self._inputs, train.owners)
        self.description = {
            "features": self.features.to_json(),
            "held_out": self.split.held_out.ids,
            "crc32": zlib.crc32(self._inputs.tobytes(), zlib.crc32(train.owners.tobytes())),
        }

    def batches(self, start: int, shard: Shard) -> Iterator[Batch]:
        size = self._config.batch_size
        rows, (low, high) = shard.rows(size), self._partners
        for step in count(start):
            rng = generator(self._config.seed, "batches", step)
            owners = rng.integers(len(self._lengths), size=size)
            first = self._starts[owners] + rng.integers(self._lengths[owners])
            second = rng.integers(low[first], high[first])
            views = tuple(torch.from_numpy(self._inputs[view[rows]]) for view in (first, second))
            owners = owners[rows]
            yield Batch(views, torch.from_numpy(self._means[owners]), torch.from_numpy(owners))

    def scalars(self, encoder: nn.Module, embeddings: Floats) -> dict[str, float]:
        """The output's conserved share, and two that need no training, to judge it against."""
        assert self.probe.groups is not None
        linear = self.probe_inputs.numpy() @ self._slowest[:, : embeddings.shape[1]]
        return {
            "conserved_share": conserved_share(embeddings, self.probe.groups),
            "state_persistence": self._persistence,
            "linear_persistence": conserved_share(linear, self.probe.groups),
        }


def _partners(found: Trajectories, alpha: float) -> tuple[Ints, Ints]:
    """For each row, the range of rows of its trajectory that are within α of its duration."""
    assert found.times is not None
    ends = np.cumsum(found.lengths)
    first, last = found.times[ends - found.lengths], found.times[ends - 1]
    shares = (found.times - first[found.owners]) / np.where(last > first, last - first, 1)[
        found.owners
    ]
    clock = shares + 3 * found.owners  # One axis, on which no trajectory reaches the next.
    reach = alpha + 1e-6
    return np.searchsorted(clock, clock - reach), np.searchsorted(clock, clock + reach)


def _probe(held_out: Trajectories, rng: np.random.Generator) -> tuple[Probe, Floats]:
    """A few random states of each of some held-out trajectories."""
    lengths = held_out.lengths
    starts = np.cumsum(lengths) - lengths
    chosen = np.sort(rng.permutation(len(lengths))[:PROBE_TRAJECTORIES])
    each = PROBE_ROWS // len(chosen)
    rows = [starts[i] + np.sort(rng.permutation(lengths[i])[:each]) for i in chosen]
    sample = held_out.take(np.concatenate(rows))
    return Probe(groups=sample.owners, latents=sample.latents), sample.states


def trajectory_task(config: Config, data: TrajectoryData) -> Task:
    if data.path is None:
        raise InputError("there are no trajectories to train on; give a file with --data FILE")
    task = TrajectoryTask(config, data.path)
    for note in task.notes:
        logger.info("%s", note)
    return task
