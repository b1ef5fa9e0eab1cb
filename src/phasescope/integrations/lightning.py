"""The callback for PyTorch Lightning."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from importlib.util import find_spec
from typing import Any

import torch

from phasescope.core.errors import import_extra
from phasescope.integrations.callback import Callback, Decision
from phasescope.integrations.goals import Goal
from phasescope.integrations.listening import Tap
from phasescope.integrations.trainer_data import TrainersData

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
    validation, and the paths of the trainer's checkpoints. Under `WeightAveraging` the snapshots
    are of the averaged weights, which are those that a checkpoint loads.
    """

    _trainer: Any = None
    _averaging: Any = None
    _within_batch = False
    _is_busy = False  # Within a training step, or a validation that has swapped the weights.

    def on_train_start(self, trainer: Any, pl_module: Any) -> None:
        self._end()
        self._trainer, step = trainer, trainer.global_step
        self._saved: list[tuple[int, Any]] = []
        self._take_place_among(trainer.callbacks)
        total = trainer.estimated_stepping_batches * max(len(trainer.optimizers), 1)
        writes = trainer.is_global_zero and not trainer.fast_dev_run
        self._averaging = next((c for c in trainer.callbacks if hasattr(c, "_swap_models")), None)
        self._is_busy, self._averaged = False, (-1, 0)
        watchers = (*trainer.checkpoint_callbacks, *trainer.early_stopping_callbacks)
        self._watchers = [one for one in watchers if getattr(one, "monitor", None)]
        goals = [Goal(w.monitor, "higher" if w.mode == "max" else "lower") for w in self._watchers]
        self._begin(pl_module, step, total, goals, writes=writes)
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
        self._is_busy = True

    def on_train_batch_end(
        self, trainer: Any, pl_module: Any, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        step = trainer.global_step
        with self._guard.losing("the loss", step):
            self._take_loss(trainer, outputs)
        self._is_busy = False
        if (
            self._averaging
        ):  # It may come after us. It updates once a step, however often it is told.
            self._averaging.on_train_batch_end(trainer, pl_module, outputs, batch, batch_idx)
        with self._ending_batch():
            self._after_step(pl_module, step)
            periods = (getattr(one, "_every_n_train_steps", 0) for one in self._watchers)
            if self._wanted and (trainer.is_last_batch or any(n and not step % n for n in periods)):
                self._snapshot(pl_module, step)

    def on_validation_start(self, trainer: Any, pl_module: Any) -> None:
        """A callback that monitors one of our metrics must not get that of an earlier step."""
        if self._wanted and self._trainer is not None:
            with self._ending_batch():
                self._snapshot(pl_module, trainer.global_step)
        self._is_busy = True

    def on_validation_end(self, trainer: Any, pl_module: Any) -> None:
        self._is_busy = False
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
        """The snapshot can wait, since a signal handler may save in the middle of a step.

        Only that of averaged weights cannot, as they may move again when the epoch ends.
        """
        step, module = self._trainer.global_step, self._trainer.lightning_module
        if path := args[1] if len(args) > 1 else kwargs.get("filepath"):
            self._saved.append((step, path))
        if self._averaging and not self._is_busy:
            self._snapshot(module, step)
            if self._averaged != (step, int(self._averaging._average_model.n_averaged)):
                with self._guard.losing("a snapshot", step):
                    self._recorder.insert(step, self._embedded(module, step))

    def _note_saved(self) -> None:
        saved, self._saved = self._saved, []
        for step, path in saved:
            self._note_checkpoint(step, path)

    @contextmanager
    def _ending_batch(self) -> Iterator[None]:
        """Lightning has not yet counted this batch for its loggers."""
        self._within_batch = True
        try:
            yield
        finally:
            self._within_batch = False

    @contextmanager
    def _as_saved(self, model: Any) -> Iterator[None]:
        with ExitStack() as stack:
            if averaging := self._averaging:
                self._averaged = self._trainer.global_step, int(averaging._average_model.n_averaged)
                averaging._swap_models(model)
                stack.callback(averaging._swap_models, model)
            yield

    def _trainers_data(self) -> TrainersData:
        """The loader's data set is not offered, since a sampler may hold some of its rows out."""
        trainer = self._trainer
        size = getattr(trainer.train_dataloader, "batch_size", None) or 0
        batches = trainer.estimated_stepping_batches * trainer.accumulate_grad_batches
        return TrainersData(seen=batches * size)

    def _precision(self) -> AbstractContextManager[Any]:
        return self._trainer.precision_plugin.forward_context()

    def _from_rank_zero(self, decision: Decision) -> Decision:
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
