"""Starting or resuming a run. Everything is checked before anything on disk changes."""

import math
from pathlib import Path

from phasescope.core.errors import InputError, TrainingError, WriteError
from phasescope.recording import Output, Recorder, Run, is_run_folder
from phasescope.recording.folder import RunFolder
from phasescope.training.config import Config, load_config
from phasescope.training.devices import hardware
from phasescope.training.interfaces import Task
from phasescope.training.kinds import build_method, build_task
from phasescope.training.loop import Loop, OnProgress, Until
from phasescope.training.placement import placement
from phasescope.training.rescue import Rescuer
from phasescope.training.schedule import Schedule, with_default_spacing
from phasescope.training.steppers import build_stepper
from phasescope.training.trainer_files import TrainerState, check_same_data, resumable_config, store

_FILE_SETTINGS = ("data.path", "data.labels", "initial_weights")


def train(
    config: Config | str | Path,
    out: str | Path | Output,
    *,
    resume: bool = False,
    overwrite: bool = False,
    task: Task | None = None,
    until: Until | None = None,
    on_progress: OnProgress | None = None,
) -> Run:
    """Train, recording to the folder `out`.

    Args:
        config: Settings, or the name of a preset or TOML file.
        out: A new or empty folder.
        resume: Go on from the checkpoint in `out`, or start the run if it has not begun.
        overwrite: Replace the run in `out`.
        task: Data to use in place of that which `config.data` describes.
        until: Called with the epoch and embeddings of each snapshot. True ends the run there.
        on_progress: Called after each step.
    """
    config = config if isinstance(config, Config) else load_config(config)
    path = Path(out)
    if placement().rank != 0:
        return _train(config, path, resume, overwrite, task, until, on_progress)
    with Output.of(out, overwrite=overwrite) as output:
        data = (value for key, value in config.flat().items() if key in _FILE_SETTINGS)
        output.reads(*data)
        RunFolder(path).check_free(may_hold_run=resume or overwrite)
        if not RunFolder(path).is_trained():
            output.check("config.toml", "task.json")
        return _train(config, output, resume, overwrite, task, until, on_progress)


def _train(
    config: Config,
    output: Output | Path,
    resume: bool,
    overwrite: bool,
    task: Task | None,
    until: Until | None,
    on_progress: OnProgress | None,
) -> Run:
    out = Path(output)
    folder = RunFolder(out)
    earlier = Run(out) if resume and is_run_folder(out) else None
    config = with_default_spacing(config) if earlier is None else resumable_config(config, earlier)

    with hardware(config) as shard:
        task = task or build_task(config)
        shard.rows(config.batch_size)
        schedule = Schedule(config, task.steps_per_epoch)
        checkpoint = None if earlier is None else _checkpoint_of(earlier, task)
        method = build_method(config, task.input_shape, load_initial=checkpoint is None)
        if method.needs and not method.needs.is_met_by(next(task.batches(0, shard))):
            raise InputError(f"{config.method.kind} needs {method.needs}; change method.kind")
        method.prepare(task)
        rescue = getattr(config.data, "rescue", None)
        rescuer = None if rescue is None else Rescuer(rescue, task, method)
        stepper = build_stepper(config, method, shard)
        resumed_at = None
        if checkpoint is not None:
            checkpoint.restore(method, stepper)
            resumed_at = checkpoint.step
            if resumed_at == schedule.steps:
                return Run(out)

        with Recorder(
            output,
            probe=task.probe,
            unit="epoch",
            config=config.to_dict(),
            resume=resume,
            overwrite=overwrite,
            watch=False,
            writes=shard.rank == 0,
        ) as recorder:
            recorder.rewind(-math.inf if resumed_at is None else schedule.epoch(resumed_at))
            if recorder.writes:
                store(folder, config, task)
            loop = Loop(
                task, method, stepper, schedule, recorder, shard, until, on_progress, rescuer
            )
            try:
                loop.run(resumed_at)
            except WriteError as error:
                raise TrainingError(f"{error}. Mend that and resume the run in {out}") from error
    return Run(out)


def _checkpoint_of(run: Run, task: Task) -> TrainerState | None:
    """Where a run goes on from. One that was stopped before its first update has none."""
    check_same_data(task, run)
    if run.folder.checkpoint.exists():
        return TrainerState.read(run.folder.checkpoint)
    if len(run) > 1:
        raise InputError(
            f"cannot resume {run.path}: it has {len(run)} snapshots, but no checkpoint; "
            f"restore {run.folder.checkpoint.name}, or ask to overwrite the run"
        )
    return None
