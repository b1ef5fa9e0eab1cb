"""The clock of a run: the learning rate at each step, and when things are written."""

import math
from dataclasses import dataclass

from phasescope.recording.spacing import is_snapshot_step
from phasescope.training.config import Config

_SNAPSHOTS_WANTED = 200


def default_snapshot_spacing(epochs: int) -> int:
    """Whole epochs between snapshots, so that a long run gets about 200."""
    return max(1, epochs // _SNAPSHOTS_WANTED)


def with_default_spacing(config: Config) -> Config:
    """`config` with its spacing written out, so that the run keeps it if it is extended."""
    if config.record.every is not None:
        return config
    every, dense = default_snapshot_spacing(config.epochs), config.record.dense_start is not False
    return config.updated({"record.every": every, "record.dense_start": dense})


@dataclass(frozen=True)
class Schedule:
    """Steps count the updates done so far, so the first snapshot is at step 0."""

    config: Config
    steps_per_epoch: int

    @property
    def steps(self) -> int:
        return self.config.epochs * self.steps_per_epoch

    def epoch(self, step: int) -> float:
        return round(step / self.steps_per_epoch, 6)

    def rate(self, step: int) -> float:
        """The learning rate of the update that follows `step`."""
        optimizer = self.config.optimizer
        warmup = optimizer.warmup_epochs * self.steps_per_epoch
        rate = optimizer.lr * 0.1 ** sum(drop <= self.epoch(step) for drop in optimizer.drops)
        if step < warmup:
            return rate * min(1.0, (step + 1) / warmup)
        if optimizer.schedule == "cosine":
            progress = (step - warmup) / max(self.steps - warmup, 1)
            return rate * (1 + math.cos(math.pi * progress)) / 2
        return rate

    def snapshot_due(self, step: int) -> bool:
        if self.config.record.dense_start and is_snapshot_step(step, self._spacing):
            return True
        return self._due(step, 1)

    def checkpoint_due(self, step: int) -> bool:
        return self._due(step, self.config.record.checkpoint_every)

    def weights_due(self, step: int) -> bool:
        return self._due(step, self.config.record.weights_every)

    @property
    def _spacing(self) -> int:
        """Steps between regular snapshots."""
        epochs = self.config.record.every or default_snapshot_spacing(self.config.epochs)
        return max(1, round(epochs * self.steps_per_epoch))

    def _due(self, step: int, snapshots: int) -> bool:
        return step % (self._spacing * snapshots) == 0 or step == self.steps
