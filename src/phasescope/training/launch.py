"""Starting or resuming a run. Everything is checked before anything on disk changes."""

import math
from contextlib import ExitStack
from pathlib import Path

from phasescope.core.errors import InputError, TrainingError, WriteError
from phasescope.recording import Output, Recorder, Run, is_run_folder
from phasescope.recording.folder import RunFolder
from phasescope.training.config import Config, load_config
from phasescope.training.devices import hardware, placement
from phasescope.training.interfaces import Shard, Task
from phasescope.training.kinds import build_method, build_task
from phasescope.training.loop import Loop, OnProgress, Until
from phasescope.training.rescue import Rescuer
from phasescope.training.schedule import Schedule, with_default_spacing
from phasescope.training.steppers import build_stepper
from phasescope.training.trainer_files import resumable_config, state_to_resume, store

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
    path, folder = Path(out), RunFolder(Path(out))
    with ExitStack() as held:
        if placement().rank == 0:
            out = held.enter_context(Output.of(out, overwrite=overwrite))
            out.reads(*map(config.flat().get, _FILE_SETTINGS))
            folder.check_free(may_hold_run=resume or overwrite)
            if not folder.is_trained():
                out.check("config.toml", "task.json")
        earlier = Run(path) if resume and is_run_folder(path) else None
        config = (
            with_default_spacing(config) if earlier is None else resumable_config(config, earlier)
        )
        shard = held.enter_context(hardware(config))
        task = task or build_task(config)
        _train(config, out, task, shard, earlier, resume, overwrite, until, on_progress)
    return Run(path)


def _train(
    config: Config,
    out: str | Path | Output,
    task: Task,
    shard: Shard,
    earlier: Run | None,
    resume: bool,
    overwrite: bool,
    until: Until | None,
    on_progress: OnProgress | None,
) -> None:
    """The model lives only in here, since it must be gone before its group of processes ends."""
    path, folder = Path(out), RunFolder(Path(out))
    shard.rows(config.batch_size)
    schedule = Schedule(config, task.steps_per_epoch)
    checkpoint = None if earlier is None else state_to_resume(earlier, task)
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
            return

    with Recorder(
        out,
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
        loop = Loop(task, method, stepper, schedule, recorder, shard, until, on_progress, rescuer)
        try:
            loop.run(resumed_at)
        except WriteError as error:
            raise TrainingError(f"{error}. Mend that and resume the run in {path}") from error
