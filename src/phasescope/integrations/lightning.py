"""The callback for PyTorch Lightning."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from importlib.util import find_spec
from typing import Any

import torch

from phasescope.core.errors import import_extra
from phasescope.integrations.callback import Callback
from phasescope.integrations.listening import Tap

_LOSS_NAMES = ("loss", "train_loss", "train/loss")


def _callback_bases() -> list[type]:
    """Lightning has two import names, and the trainer of each refuses the other's callbacks."""
    names = [name for name in ("lightning", "pytorch_lightning") if find_spec(name)]
    return [import_extra(name, extra="lightning").Callback for name in names or ["lightning"]]


class LightningCallback(Callback, *_callback_bases()):  # type: ignore[misc]
    """Record a run for `phasescope analyze`. The arguments are `Callback`'s.

        Trainer(callbacks=[LightningCallback("runs/mine", images, labels)])

    By default the embeddings are `module(batch)`. Steps are the trainer's `global_step`. The run
    also gets each step's training loss and learning rate, whatever has been logged at each
    validation, and the paths of the trainer's checkpoints.
    """

    _trainer: Any = None
    _within_batch = False

    def on_train_start(self, trainer: Any, pl_module: Any) -> None:
        self._end()
        self._trainer, step = trainer, trainer.global_step
        self._saved: list[tuple[int, Any]] = []
        self._take_place_among(trainer.callbacks)
        total = trainer.estimated_stepping_batches * max(len(trainer.optimizers), 1)
        writes = trainer.is_global_zero and not trainer.fast_dev_run
        self._begin(pl_module, step, total, writes=writes)
        if trainer.ckpt_path and step > 0:
            self._note_checkpoint(step, trainer.ckpt_path)
        # No hook is told a checkpoint's path, and none is called if it holds only weights.
        self._undo.callback(Tap.listen(trainer.strategy, "save_checkpoint", self._hear_of_save))

    def on_train_batch_start(
        self, trainer: Any, pl_module: Any, batch: Any, batch_idx: int
    ) -> None:
        if any(step == trainer.global_step for step, _ in self._saved):
            self._snapshot(pl_module, trainer.global_step)
        self._note_saved()

    def on_train_batch_end(
        self, trainer: Any, pl_module: Any, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        step = trainer.global_step
        with self._guard.losing("the loss", step):
            self._take_loss(trainer, outputs)
        self._within_batch = True
        try:
            self._after_step(pl_module, step)
        finally:
            self._within_batch = False

    def on_validation_end(self, trainer: Any, pl_module: Any) -> None:
        if not trainer.sanity_checking:
            logged = trainer.callback_metrics
            own = ("loss", "lr")
            self._log(trainer.global_step, {key: logged[key] for key in logged if key not in own})

    def on_train_epoch_end(self, trainer: Any, pl_module: Any) -> None:
        if trainer.is_last_batch:
            self._note_epoch_end(trainer.global_step)

    def on_train_end(self, trainer: Any, pl_module: Any) -> None:
        self._after_last_step(pl_module, trainer.global_step)

    def teardown(self, trainer: Any, pl_module: Any, stage: str) -> None:
        """The run stays open until here, since checkpoints are saved after our `on_train_end`."""
        if self._trainer is not None:
            self._note_saved()
            self._end()
            self._trainer = None

    def on_exception(self, trainer: Any, pl_module: Any, exception: BaseException) -> None:
        self.teardown(trainer, pl_module, "fit")

    def _take_loss(self, trainer: Any, outputs: Any) -> None:
        loss = outputs.get("loss") if isinstance(outputs, Mapping) else outputs
        if loss is None and not trainer.lightning_module.automatic_optimization:
            logged = trainer.callback_metrics
            loss = next((logged[name] for name in _LOSS_NAMES if name in logged), None)
        self._losses.add(loss)
        if trainer.global_step > self._step:
            rate = trainer.optimizers[0].param_groups[0].get("lr") if trainer.optimizers else None
            # Lightning has divided each batch's loss by the number that it accumulates.
            scale = trainer.accumulate_grad_batches
            self._losses.end_step(trainer.global_step, rate=rate, scale=scale)

    def _hear_of_save(self, args: tuple[Any, ...], kwargs: dict[str, Any], result: Any) -> None:
        """Only listens, since a signal handler may save in the middle of a step."""
        if path := args[1] if len(args) > 1 else kwargs.get("filepath"):
            self._saved.append((self._trainer.global_step, path))

    def _note_saved(self) -> None:
        saved, self._saved = self._saved, []
        for step, path in saved:
            self._note_checkpoint(step, path)

    def _precision(self) -> AbstractContextManager[Any]:
        return self._trainer.precision_plugin.forward_context()

    def _from_rank_zero(self, decision: bool) -> bool:
        return self._trainer.strategy.broadcast(decision)

    def _stop(self) -> None:
        self._trainer.should_stop = True

    def _publish(self, metrics: dict[str, float]) -> None:
        """Give the metrics to the loggers, and to callbacks that monitor one."""
        trainer = self._trainer
        trainer.callback_metrics.update({key: torch.tensor(metrics[key]) for key in metrics})
        # Loggers count a batch once, where `global_step` counts each of its optimisers.
        batches = getattr(trainer.fit_loop.epoch_loop, "_batches_that_stepped", None)
        step = trainer.global_step if batches is None else batches + self._within_batch
        for logger in trainer.loggers:
            logger.log_metrics(metrics, step=step)
