"""Freeing a stuck run with a spell of strong augmentation."""

import logging
import math
from typing import NamedTuple

from phasescope.core.arrays import Floats
from phasescope.core.errors import InputError
from phasescope.geometry.regression import linear_r2
from phasescope.recording import Run
from phasescope.training.config.sections import Rescue
from phasescope.training.devices import agree
from phasescope.training.interfaces import Method, Shard, Task
from phasescope.training.methods.contrastive import InfoNce
from phasescope.training.schedule import Schedule
from phasescope.training.tasks.simulated import WindowTask
from phasescope.transitions.forecast import forecast

logger = logging.getLogger(__name__)

# Past this R², the order parameter counts as learnt. The loss cannot tell: under weak augmentation,
# pairs from whole trajectories stay worse than chance even after the transition.
_LEARNT = 0.5


class _Reading(NamedTuple):
    epoch: float
    r2: float
    stuck: bool


class Rescuer:
    """Decides at each snapshot whether the updates that follow get strong augmentation.

    A spell begins when, for `patience` epochs, held-out pairs have scored worse than chance and the
    order parameter has not been learnt, unless its R² is heading for a jump. The decisions follow
    from the snapshots alone, so a resumed run repeats them and a checkpoint need not hold them.
    """

    def __init__(self, settings: Rescue, task: Task, method: Method) -> None:
        if not isinstance(task, WindowTask) or "order_parameter" not in task.probe.extras:
            raise InputError("this task's augmentation cannot be changed; leave out data.rescue")
        if not isinstance(method, InfoNce):
            raise InputError(
                "a rescue compares the InfoNCE loss of held-out pairs with chance; "
                "set method.kind=infonce, or leave out data.rescue"
            )
        self._settings, self._task, self._method = settings, task, method
        self._latent = task.probe.latents[task.probe.extras["order_parameter"][0]]
        self._readings: list[_Reading] = []  # Since the last spell ended.
        self._spell_ends = -math.inf
        self._in_spell = False

    def observe(self, epoch: float, embeddings: Floats) -> None:
        """Take in a new snapshot, and announce a spell that begins at it."""
        if self._begins_spell(epoch, embeddings):
            logger.info(
                "Stuck at epoch %g, with no transition in sight: α is %g until epoch %g.",
                epoch,
                self._settings.alpha,
                self._spell_ends,
            )

    def catch_up(self, run: Run, schedule: Schedule) -> None:
        """Take in a stored run, but for a snapshot that was taken only because it ended there."""
        for epoch in run.steps:
            if schedule.snapshot_due(round(epoch * schedule.steps_per_epoch)):
                self._begins_spell(epoch, run.at(epoch))

    def steer(self, shard: Shard) -> None:
        """Set the task's augmentation. Every process calls this, and rank 0 decides."""
        self._task.forced_alpha = self._settings.alpha if agree(self._in_spell, shard) else None

    def scalars(self, step: int) -> dict[str, float]:
        """The α of the update that led to `step`."""
        return {"alpha": self._task.alpha_of(step - 1)} if step else {}

    def _begins_spell(self, epoch: float, embeddings: Floats) -> bool:
        self._in_spell = epoch < self._spell_ends
        if self._in_spell:
            return False
        scores = self._method.scalars(embeddings, self._task.probe)
        r2 = linear_r2(embeddings, self._latent)
        stuck = scores["probe_loss"] > scores["chance_loss"] and r2 < _LEARNT
        self._readings.append(_Reading(epoch, r2, stuck))
        epochs, r2s, _ = zip(*self._readings, strict=True)
        since = max((each.epoch for each in self._readings if not each.stuck), default=epochs[0])
        if epoch - since < self._settings.patience or forecast(epochs, r2s) is not None:
            return False
        self._readings.clear()
        self._spell_ends, self._in_spell = epoch + self._settings.epochs, True
        return True
