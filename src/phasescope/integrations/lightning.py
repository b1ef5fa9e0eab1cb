"""The callback for PyTorch Lightning."""

from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

import torch

from phasescope.errors import import_extra
from phasescope.integrations.monitor import Monitor


def _callback_bases() -> list[type]:
    """Lightning has two import names, and the trainer of each refuses the other's callbacks."""
    names = [name for name in ("lightning", "pytorch_lightning") if find_spec(name)]
    return [import_extra(name, extra="lightning").Callback for name in names or ["lightning"]]


class LightningCallback(Monitor, *_callback_bases()):  # type: ignore[misc]
    """Record a run for `phasescope analyze`. The arguments are `Monitor`'s.

        Trainer(callbacks=[LightningCallback("runs/mine", images, labels)])

    By default the embeddings are `module(batch)`. The run also gets the mean training loss between
    snapshots, the learning rate, and whatever has been logged at each validation.
    """

    _loss_sum: Any = 0.0
    _batches = 0

    def on_train_start(self, trainer: Any, pl_module: Any) -> None:
        step, total = trainer.global_step, trainer.estimated_stepping_batches
        _publish(trainer, self._begin(pl_module, step, total, writes=trainer.is_global_zero))

    def on_train_batch_end(
        self, trainer: Any, pl_module: Any, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        loss = outputs.get("loss") if isinstance(outputs, Mapping) else outputs
        if torch.is_tensor(loss):
            # Summed on its device, so no step waits. Lightning has divided it for accumulation.
            self._loss_sum += loss.detach().float().mean() * trainer.accumulate_grad_batches
            self._batches += 1
        self._record(trainer, pl_module, last=False)

    def on_validation_end(self, trainer: Any, pl_module: Any) -> None:
        if not trainer.sanity_checking:
            logged = trainer.callback_metrics
            self._log(trainer.global_step, {key: logged[key] for key in logged if key != "loss"})

    def on_train_end(self, trainer: Any, pl_module: Any) -> None:
        self._record(trainer, pl_module, last=True)
        self._end()

    def on_exception(self, trainer: Any, pl_module: Any, exception: BaseException) -> None:
        self._end()

    def _record(self, trainer: Any, module: Any, *, last: bool) -> None:
        if self._is_due(trainer.global_step, last=last):
            loss = self._loss_sum / self._batches if self._batches else None
            rate = trainer.optimizers[0].param_groups[0].get("lr") if trainer.optimizers else None
            self._log(trainer.global_step, {"loss": loss, "lr": rate})
            self._loss_sum, self._batches = 0.0, 0
        _publish(trainer, self._observe(module, trainer.global_step, last=last))


def _publish(trainer: Any, metrics: dict[str, float]) -> None:
    """Give the metrics to the loggers, and to callbacks that monitor one, such as checkpoints."""
    if metrics:
        trainer.callback_metrics.update({key: torch.tensor(metrics[key]) for key in metrics})
        for logger in trainer.loggers:
            logger.log_metrics(metrics, step=trainer.global_step)
