"""The callback for Hugging Face's Trainer, and for that of sentence-transformers."""

import inspect
import logging
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, Self, cast

from phasescope.core.criterion import Direction
from phasescope.core.errors import import_extra
from phasescope.integrations.callback import Callback, Decision
from phasescope.integrations.conventions import Pooling, trainer_prompts, usual_embed
from phasescope.integrations.goals import Goal
from phasescope.integrations.listening import Tap
from phasescope.integrations.trainer_data import TrainersData
from phasescope.readers.probes.evaluators import criterion_of
from phasescope.recording import Examples
from phasescope.recording.embedding import Embedders

transformers = import_extra("transformers", extra="huggingface")
accelerate = import_extra("accelerate", extra="huggingface")

logger = logging.getLogger(__name__)


class TrainerCallback(Callback, transformers.TrainerCallback):  # type: ignore[name-defined,misc]
    """Record a run for `phasescope analyze`. The arguments are `Callback`'s.

        Trainer(..., callbacks=[TrainerCallback("runs/mine", texts, labels)])

    The probe is a list of texts, or a mapping of tensors such as a tokenizer's output. By default
    the embeddings are those of `usual_embed`, with the prompts that the trainer uses. The run also
    gets each step's training loss, all else that the trainer logs, and its checkpoints' paths.
    The trainer's `metric_for_best_model` may name one of our metrics, such as "phasescope/ndcg@10".
    """

    _attached: Any = None
    _trainer: Any = None
    _call: tuple[Any, Any, Any, dict[str, Any]] = (None, None, None, {})
    _hears_losses = False

    def attach(self, trainer: Any) -> Self:
        """Name the trainer, for the rare one that the callback warns it cannot find."""
        self._attached = trainer
        return self

    def on_train_begin(self, args: Any, state: Any, control: Any, **parts: Any) -> None:
        self._end()  # The trainer tells no callback of an attempt that failed.
        self._call = args, state, control, parts
        self._trainer = trainer = self._attached or _calling_trainer(state)
        if trainer is None:
            logger.warning(
                "phasescope cannot find the Trainer, so its metrics reach only the log history, "
                "and the loss is recorded only when it is logged. Call callback.attach(trainer)."
            )
        else:
            self._take_place_among(trainer.callback_handler.callbacks)
            # No hook is told the loss, and the logged one is a mean that leaves out NaN.
            self._undo.callback(Tap.listen(trainer, "training_step", self._hear_of_loss))
            # This comes before the log and before early stopping, which `on_evaluate` need not.
            self._undo.callback(Tap.listen(trainer, "evaluation_loop", self._hear_of_evaluation))
        self._hears_losses = False
        self._begin(
            parts["model"],
            state.global_step,
            state.max_steps,
            _goals(args, getattr(trainer, "evaluator", None)),
            writes=state.is_world_process_zero,
        )

    def on_step_end(self, args: Any, state: Any, control: Any, **parts: Any) -> None:
        self._call = args, state, control, parts
        with self._guard.losing("the loss", state.global_step):
            self._losses.end_step(state.global_step)
        self._after_step(parts["model"], state.global_step)

    def on_epoch_end(self, args: Any, state: Any, control: Any, **parts: Any) -> None:
        if state.epoch is not None and float(state.epoch).is_integer():
            self._note_epoch_end(state.global_step)
        if control.should_training_stop:
            self._after_last_step(parts["model"], state.global_step)

    def on_evaluate(self, args: Any, state: Any, control: Any, **parts: Any) -> None:
        if self._trainer is None and self._call[0] is not None:
            self._add_wanted(parts["metrics"])

    def on_save(self, args: Any, state: Any, control: Any, **parts: Any) -> None:
        self._snapshot(parts["model"], state.global_step)
        with self._guard.losing("a checkpoint", state.global_step):
            folder = args.output_dir
            if state.is_hyper_param_search:
                folder = self._trainer._get_output_dir(self._trainer._trial)
            self._note_checkpoint(
                state.global_step, Path(folder, f"checkpoint-{state.global_step}")
            )

    def on_log(self, args: Any, state: Any, control: Any, logs: Any = None, **parts: Any) -> None:
        if logs and "train_runtime" in logs:
            # The closing summary. By on_train_end the trainer may have loaded earlier weights.
            self._after_last_step(parts["model"], state.global_step)
        elif logs:
            curves = {name: value for name, value in logs.items() if _is_learning_curve(name)}
            if self._hears_losses:
                curves.pop("loss", None)
            self._log(state.global_step, curves)

    def on_train_end(self, args: Any, state: Any, control: Any, **parts: Any) -> None:
        self._end()
        self._trainer, self._call = None, (None, None, None, {})

    def _hear_of_loss(self, args: tuple[Any, ...], kwargs: dict[str, Any], loss: Any) -> None:
        with self._guard.losing("the loss", self._step):
            self._losses.add(loss)
            self._hears_losses = True

    def _hear_of_evaluation(self, args: tuple[Any, ...], kwargs: Any, output: Any) -> None:
        self._add_wanted(output.metrics)

    def _add_wanted(self, metrics: dict[str, float]) -> None:
        """The trainer looks for its `metric_for_best_model` among those of an evaluation."""
        if self._wanted:
            _, state, _, parts = self._call
            self._snapshot(parts["model"], state.global_step)
            metrics.update({f"eval_{key}": value for key, value in self._wanted.items()})

    def _usual_embed(self, model: Any, examples: Examples) -> Embedders:
        """The trainer's prompts come before the model's. An evaluator is not given them."""
        args, _, _, parts = self._call
        data = getattr(self._trainer, "train_dataset", None)
        trainers = None if examples.criterion.metric else getattr(args, "prompts", None)
        prompts = trainer_prompts(trainers, data) or {}
        by_role = dict.fromkeys(examples.parts, prompts) if isinstance(prompts, str) else prompts
        tokenizer, pooling = parts.get("processing_class"), cast(Pooling, self._users.pooling)
        return usual_embed(tokenizer, by_role | examples.prompts_for(model), pooling=pooling)

    def _trainers_data(self) -> TrainersData:
        args, state, _, parts = self._call
        if self._trainer is None:
            return TrainersData()
        return TrainersData(
            self._trainer.train_dataset,
            seen=state.max_steps * args.train_batch_size * args.gradient_accumulation_steps,
            tokenizer=parts.get("processing_class"),
            by_position=hasattr(self._trainer, "evaluator"),
        )

    def _precision(self) -> AbstractContextManager[Any]:
        return nullcontext() if self._trainer is None else self._trainer.accelerator.autocast()

    def _from_rank_zero(self, decision: Decision) -> Decision:
        if getattr(self._call[0], "world_size", 1) == 1:
            return decision
        return accelerate.utils.broadcast_object_list([decision])[0]

    def _stop(self) -> None:
        self._call[2].should_training_stop = True

    def _publish(self, metrics: dict[str, float]) -> None:
        """Log as `Trainer.log` does, though not to the terminal."""
        args, state, control, parts = self._call
        state.log_history.append({**metrics, "epoch": state.epoch, "step": state.global_step})
        deaf = (Callback, transformers.ProgressCallback, transformers.PrinterCallback)
        for callback in self._trainer.callback_handler.callbacks if self._trainer else ():
            if not isinstance(callback, deaf):
                callback.on_log(args, state, control, logs=dict(metrics), **parts)


def _goals(args: Any, evaluator: Any) -> list[Goal]:
    """A trainer that is only told to load its best model takes the loss, so that comes last."""
    goals = []
    if name := getattr(args, "metric_for_best_model", None):
        better: Direction = "higher" if args.greater_is_better else "lower"
        goals.append(Goal(f"eval_{name.removeprefix('eval_')}", better))
    if evaluator is not None:
        better = "higher" if getattr(evaluator, "greater_is_better", True) else "lower"
        name = getattr(evaluator, "primary_metric", None)
        goals.append(Goal(f"eval_{name}" if name else "", better, criterion_of(evaluator)))
    return sorted(goals, key=lambda goal: goal.name == "eval_loss")


def _is_learning_curve(name: str) -> bool:
    return not name.endswith(("epoch", "_runtime", "_per_second", "_time", "_tokens_seen"))


def _calling_trainer(state: Any) -> Any:
    """The trainer with this state. A callback is never given it, but it is among the callers."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        caller = frame.f_locals.get("self")
        if isinstance(caller, transformers.Trainer) and caller.state is state:
            return caller
    return None
