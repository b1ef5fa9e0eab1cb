"""What the trainer adds to a run folder, and reads back: settings, task, weights and state."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import torch
from torch import nn

from phasescope.core.arrays import to_numpy
from phasescope.core.atomic import write_atomically
from phasescope.core.errors import InputError
from phasescope.recording import Run
from phasescope.recording.folder import RunFolder
from phasescope.recording.tensor_file import Arrays, read_tensors, write_tensors
from phasescope.training.config import Config, load_config
from phasescope.training.interfaces import Method, Task
from phasescope.training.kinds import load_weights
from phasescope.training.models.encoders import build_encoder
from phasescope.training.steppers import Stepper

# These change how fast a run goes, not what it is.
_FREE_ON_RESUME = ("device", "threads", "compile")


def load_encoder(run: Run | str | Path, step: float | None = None) -> nn.Module:
    """The encoder as it was at `step`, or at the end, on the CPU and in evaluation mode."""
    run = run if isinstance(run, Run) else Run(run)
    with torch.random.fork_rng(devices=[]):
        encoder = build_encoder(stored_config(run), tuple(run.task["input_shape"]))
    load_weights(encoder, run.weights(step), run.path)
    return encoder.eval()


def stored_config(run: Run) -> Config:
    """The settings that `train` ran with."""
    if run.config is None or "optimizer" not in run.config:
        raise InputError(f"{run.path} was recorded from another loop, not trained by phasescope")
    return Config.from_dict(run.config)


def store(folder: RunFolder, config: Config, task: Task) -> None:
    """Write the settings and the task. A file that has these settings stays, with its comments."""
    if not _holds(folder.config, config):
        write_atomically(folder.config, config.to_toml())
    write_atomically(folder.task, _task_json(task))


def _holds(file: Path, config: Config) -> bool:
    try:
        return file.is_file() and load_config(file) == config
    except InputError:
        return False


def resumable_config(config: Config, run: Run) -> Config:
    """`config` with the run's snapshot spacing, if it goes on with that run and changes nothing."""
    before = stored_config(run)
    unset = [name for name in ("every", "dense_start") if getattr(config.record, name) is None]
    config = config.updated({f"record.{name}": getattr(before.record, name) for name in unset})
    old, new = before.flat(), config.flat()
    may_extend = config.optimizer.schedule == "constant"
    for key in old | new:
        was, asked = old.get(key), new.get(key)
        extended = key == "epochs" and new[key] > old[key]
        if was == asked or key in _FREE_ON_RESUME or (extended and may_extend):
            continue
        why = " (a decaying rate depends on it)" if extended else ""
        raise InputError(
            f"cannot resume {run.path}: it has {key} = {was!r}, not {asked!r}{why}; "
            f"train {run.folder.config} to go on with its own settings"
        )
    return config


def _task_json(task: Task) -> str:
    facts = {"input_shape": task.input_shape, "description": dict(task.description)}
    return json.dumps(facts, indent=2) + "\n"


@dataclass(frozen=True)
class TrainerState:
    """The checkpoint: all that a resume needs, as arrays that load on any device."""

    step: int
    weights: Arrays
    optimizer: Arrays

    @classmethod
    def take(cls, step: int, method: Method, stepper: Stepper) -> Self:
        weights = {name: to_numpy(tensor) for name, tensor in method.state_dict().items()}
        return cls(step, weights, stepper.state())

    @classmethod
    def read(cls, path: Path) -> Self:
        arrays, facts = read_tensors(path)
        return cls(facts["step"], _under("weights/", arrays), _under("optimizer/", arrays))

    def write(self, path: Path) -> None:
        weights = {f"weights/{name}": array for name, array in self.weights.items()}
        optimizer = {f"optimizer/{name}": array for name, array in self.optimizer.items()}
        write_tensors(path, weights | optimizer, step=self.step)

    def restore(self, method: Method, stepper: Stepper) -> None:
        load_weights(method, self.weights, "the checkpoint")
        stepper.restore(self.optimizer)


def _under(prefix: str, arrays: Arrays) -> Arrays:
    return {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}


def state_to_resume(run: Run, task: Task) -> TrainerState | None:
    """Where a run goes on from. One that was stopped before its first update has none."""
    if run.folder.task.exists() and run.task != json.loads(_task_json(task)):
        raise InputError(f"cannot resume {run.path}: the data has changed since the run began")
    if run.folder.checkpoint.exists():
        return TrainerState.read(run.folder.checkpoint)
    if len(run) > 1:
        raise InputError(
            f"cannot resume {run.path}: it has {len(run)} snapshots, but no checkpoint; "
            f"restore {run.folder.checkpoint.name}, or ask to overwrite the run"
        )
    return None
