"""The one training loop."""

import logging
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple, NoReturn

import numpy as np

from phasescope.core.arrays import Floats
from phasescope.core.errors import TrainingError
from phasescope.recording import Recorder, Run
from phasescope.recording.embedding import embed_inputs
from phasescope.recording.folder import RunFolder
from phasescope.training.devices import agree
from phasescope.training.interfaces import Method, Shard, Task
from phasescope.training.rescue import Rescuer
from phasescope.training.schedule import Schedule
from phasescope.training.steppers import Stepper
from phasescope.training.trainer_files import TrainerState

logger = logging.getLogger(__name__)

# Embeddings that differ by no more than this share of their size are equal but for rounding.
_COLLAPSED = 1e-5


class TrainingStep(NamedTuple):
    """An update that has been made: its number among `steps`, and its loss."""

    step: int
    steps: int
    epoch: float
    loss: float


Until = Callable[[float, Floats], bool]
OnProgress = Callable[[TrainingStep], object]


@dataclass
class Loop:
    task: Task
    method: Method
    stepper: Stepper
    schedule: Schedule
    recorder: Recorder
    shard: Shard
    until: Until | None = None
    on_progress: OnProgress | None = None
    rescuer: Rescuer | None = None
    _checkpointed: int = field(default=0, init=False)
    _collapsed: bool = field(default=False, init=False)

    def run(self, resumed_at: int | None) -> None:
        """Train from the start, or from the checkpoint at step `resumed_at`."""
        start = self._checkpointed = resumed_at or 0
        if resumed_at is None and self._pause(0, loss=None):
            return
        if resumed_at is not None and self.rescuer:
            if self.recorder.writes:
                self.rescuer.catch_up(Run(self.recorder.path), self.schedule)
            self.rescuer.steer(self.shard)
        losses = []
        for step, loss in self._updates(start):
            if not math.isfinite(loss):
                self.recorder.log(self.schedule.epoch(step), loss=loss)
                self._diverged(step, f"the loss is {loss}")
            losses.append(loss)
            if self.on_progress:
                self.on_progress(
                    TrainingStep(step, self.schedule.steps, self.schedule.epoch(step), loss)
                )
            if self.schedule.snapshot_due(step):
                if self._pause(step, fmean(losses)):
                    return
                losses.clear()

    def _updates(self, start: int) -> Iterator[tuple[int, float]]:
        """Make each update after step `start`, and yield its number and its loss.

        The next batch is read and sent while the device works, before the wait for the loss. That
        is not done across a snapshot, which may end the run or change the batches.
        """
        batches = (batch.to(self.shard.device) for batch in self.task.batches(start, self.shard))
        ahead = None
        for step in range(start + 1, self.schedule.steps + 1):
            if (batch := ahead or next(batches, None)) is None:
                return
            loss = self.stepper(batch, step, self.schedule.rate(step - 1))
            ahead = None if self.schedule.snapshot_due(step) else next(batches, None)
            yield step, float(loss)

    def _pause(self, step: int, loss: float | None) -> bool:
        """Write what is due, and say whether to stop. The checkpoint comes last, as it vouches for
        the rest."""
        epoch, stop = self.schedule.epoch(step), False
        if self.recorder.writes:
            embeddings = self._snapshot(step, loss)
            if self.rescuer:
                self.rescuer.observe(epoch, embeddings)
            stop = self.until is not None and self.until(epoch, embeddings)
            if stop or self.schedule.weights_due(step):
                self.recorder.save_weights(epoch, self.method.encoder)
            if stop or self.schedule.checkpoint_due(step):
                self.recorder.sync()
                checkpoint = TrainerState.take(step, self.method, self.stepper)
                checkpoint.write(RunFolder(self.recorder.path).checkpoint)
                self._checkpointed = step
        if self.rescuer:
            self.rescuer.steer(self.shard)
        return agree(stop, self.shard)

    def _snapshot(self, step: int, loss: float | None) -> Floats:
        encoder, config = self.method.encoder, self.schedule.config
        rows = config.chunk_size or 2 * config.batch_size // self.shard.world
        inputs = self.task.probe_inputs_for(self.shard.device)
        embeddings = embed_inputs(encoder, inputs, batch_size=rows)
        if not np.isfinite(embeddings).all():
            if step:  # An analysis of the run then shows how it ended.
                self.recorder.record(self.schedule.epoch(step), embeddings, loss=loss)
            self._diverged(step, "the embeddings are not finite")
        self._watch_for_collapse(step, embeddings)
        self.recorder.record(
            self.schedule.epoch(step),
            embeddings,
            loss=loss,
            lr=self.schedule.rate(step - 1) if step else None,
            **self.method.scalars(embeddings, self.task.probe),
            **self.task.scalars(encoder, embeddings),
            **(self.rescuer.scalars(step) if self.rescuer else {}),
        )
        return embeddings

    def _watch_for_collapse(self, step: int, embeddings: Floats) -> None:
        collapsed = (
            np.abs(embeddings - embeddings[0]).max() <= _COLLAPSED * np.abs(embeddings).max()
        )
        if collapsed and not self._collapsed:
            logger.warning(
                "The model collapsed by %s: all embeddings are equal, so a contrastive loss is at "
                "chance. Try a lower optimizer.lr or optimizer.weight_decay.",
                self._when(step),
            )
        self._collapsed = bool(collapsed)

    def _diverged(self, step: int, symptom: str) -> NoReturn:
        raise TrainingError(
            f"training diverged at {self._when(step)}: {symptom}. The checkpoint of "
            f"{self._when(self._checkpointed)} is kept in {self.recorder.path}, and "
            "`phasescope analyze` shows the run so far; try a lower optimizer.lr"
        )

    def _when(self, step: int) -> str:
        return f"step {step} (epoch {self.schedule.epoch(step):g})"
