"""The callback for Hugging Face's Trainer, and for that of sentence-transformers."""

import inspect
from collections.abc import Mapping
from functools import partial
from typing import Any

import torch

from phasescope.errors import InputError, import_extra
from phasescope.integrations.monitor import Monitor

transformers = import_extra("transformers", extra="huggingface")


class TrainerCallback(Monitor, transformers.TrainerCallback):  # type: ignore[name-defined,misc]
    """Record a run for `phasescope analyze`. The arguments are `Monitor`'s.

        Trainer(..., callbacks=[TrainerCallback("runs/mine", texts, labels)])

    The probe is a list of texts, or a mapping of tensors such as a tokenizer's output. By default
    the embeddings are those of a sentence transformer's `encode`, or else the mean of the last
    hidden state over the tokens. The run also gets all that the trainer logs.
    """

    def on_train_begin(self, args: Any, state: Any, control: Any, **parts: Any) -> None:
        self._embed = self._embed or partial(_usual_embeddings, parts.get("processing_class"))
        metrics = self._begin(
            parts["model"], state.global_step, state.max_steps, writes=state.is_world_process_zero
        )
        _publish(metrics, args, state, control, parts)

    def on_step_end(self, args: Any, state: Any, control: Any, **parts: Any) -> None:
        _publish(self._observe(parts["model"], state.global_step), args, state, control, parts)

    def on_epoch_end(self, args: Any, state: Any, control: Any, **parts: Any) -> None:
        # Not in on_train_end: by then the trainer may have loaded its best, earlier weights.
        if control.should_training_stop:
            metrics = self._observe(parts["model"], state.global_step, last=True)
            _publish(metrics, args, state, control, parts)

    def on_log(self, args: Any, state: Any, control: Any, logs: Any = None, **parts: Any) -> None:
        if logs and "train_runtime" not in logs:  # That is the closing summary, not a reading.
            self._log(state.global_step, {k: v for k, v in logs.items() if _is_learning_curve(k)})

    def on_train_end(self, args: Any, state: Any, control: Any, **parts: Any) -> None:
        self._end()


def _is_learning_curve(name: str) -> bool:
    return not name.endswith(("epoch", "_runtime", "_per_second", "_time", "_tokens_seen"))


def _usual_embeddings(tokenizer: Any, model: Any, batch: Any) -> Any:
    if not isinstance(batch, Mapping) and not torch.is_tensor(batch):
        if hasattr(model, "encode"):
            return model.encode(list(batch), convert_to_tensor=True, show_progress_bar=False)
        if tokenizer is None:
            raise InputError("to embed texts, give the Trainer a processing_class, or pass embed=")
        batch = tokenizer(list(batch), padding=True, truncation=True, return_tensors="pt")
    if not isinstance(model, transformers.PreTrainedModel) and not hasattr(model, "peft_config"):
        return model(**batch) if isinstance(batch, Mapping) else model(batch)
    named = batch if isinstance(batch, Mapping) else {model.main_input_name: batch}
    inputs = {name: torch.as_tensor(named[name], device=model.device) for name in named}
    states = getattr(model(**inputs, output_hidden_states=True), "hidden_states", None)
    if not states or states[-1].ndim != 3:
        raise InputError(
            f"{type(model).__name__} gives no hidden state for each token; "
            "pass embed=lambda model, batch: ... to pick the embeddings out"
        )
    tokens = states[-1].float()
    mask = inputs.get("attention_mask", torch.ones_like(tokens[..., 0]))[..., None]
    return (tokens * mask).sum(dim=1) / mask.sum(dim=1).clamp(min=1)


def _publish(
    metrics: dict[str, float], args: Any, state: Any, control: Any, parts: dict[str, Any]
) -> None:
    """Log as `Trainer.log` does, though not to the terminal."""
    if not metrics:
        return
    state.log_history.append({**metrics, "epoch": state.epoch, "step": state.global_step})
    for callback in _fellow_callbacks():
        if not isinstance(callback, transformers.ProgressCallback | transformers.PrinterCallback):
            callback.on_log(args, state, control, logs=dict(metrics), **parts)


def _fellow_callbacks() -> list[Any]:
    """All callbacks of the trainer that is calling us, its loggers among them.

    A callback is never given its trainer, and the loggers see each log before a user's callback
    could add to it. So the only way to them is through the handler that is on the call stack.
    """
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        caller = frame.f_locals.get("self")
        if isinstance(caller, transformers.trainer_callback.CallbackHandler):
            return list(caller.callbacks)
    return []
