"""Carrying out a sweep: what the parent does, and what each worker does."""

import json
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from phasescope.core.errors import InputError, TrainingError
from phasescope.recording import Output, Run, is_run_folder
from phasescope.result import analyze
from phasescope.training.config import Config, load_config
from phasescope.training.remarks import remarks
from phasescope.training.sweep.executors import Ended, run_locally, run_on_cluster
from phasescope.training.sweep.grid import Job, plan, with_stored_runs, write_manifest
from phasescope.training.sweep.groups import SweepSummary
from phasescope.training.sweep.stopping import StopRule
from phasescope.training.sweep.sweep_page import render_sweep
from phasescope.training.sweep.timing import RunTimes

# A Dask worker may have several threads, but torch's seed and thread count belong to the process.
_ONE_RUN_AT_A_TIME = threading.Lock()


def run_sweep(
    source: Config | str | Path,
    out: str | Path,
    *,
    alpha: float | Sequence[float] = (),
    seeds: int = 4,
    vary: Mapping[str, Sequence[Any]] | None = None,
    epochs: int | None = None,
    data: str | Path | None = None,
    changes: Mapping[str, Any] | None = None,
    stop_after: float | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    run_reports: bool = True,
    progress: Callable[[int, int, str], None] = lambda done, total, status: None,
) -> SweepSummary:
    """Time the transition over many seeds and settings. Call it again to go on with a sweep.

    The summary covers every finished run in the folder, also those that this call did not ask for.
    A run that fails is listed in its `failures`, and the rest go on. Local workers import the
    calling script, so call this under `if __name__ == "__main__":`.

    Args:
        source: A preset's name, a TOML file or a `Config`. Seeds count up from its own.
        out: Receives `runs/`, `summary.json` and `report.html`.
        alpha: The strengths of augmentation to try.
        seeds: How many runs each combination of settings gets.
        vary: Values to try for other settings, such as `{"optimizer.lr": [0.01, 0.04]}`.
        epochs: The most that a run may train.
        data: The file or folder to train on, for presets that take one.
        changes: Settings to change in every run, such as `{"model.output": 4}`.
        stop_after: End each run about this many epochs after its transition.
        jobs: How many runs at a time on this machine. By default one a core, or one on a GPU.
        scheduler: Use the Dask cluster at this address instead, such as "tcp://HOST:8786".
        run_reports: Whether each run gets a report of its own.
        progress: Told how many runs have ended, out of how many, and how the last one did.
    """
    config = (source if isinstance(source, Config) else load_config(source)).updated(changes or {})
    config = config if data is None else config.with_data(data)
    # Each run takes one core, so that neither its speed nor its rounding depends on the machine.
    config = config.updated(
        {"threads": config.threads or 1, "epochs": config.epochs if epochs is None else epochs}
    )
    if jobs is not None and scheduler is not None:
        raise InputError("jobs is for this machine and scheduler for a cluster; give one")
    if jobs is not None and jobs < 1:
        raise InputError(f"the number of jobs must be 1 or more, not {jobs}")
    out = Path(out).expanduser()
    runs = plan(
        config, _grid(alpha, vary or {}), seeds, out, stop_after=stop_after, reports=run_reports
    )
    with Output(out, inputs=[config.flat().get("data.path")]) as output:
        write_manifest(out, config, stop_after)
        output.check("summary.json", "report.html")
        runs = with_stored_runs(runs)
        waiting = [job for job in runs if not _is_finished(job)]
        reasons = {}
        ended = _execute(waiting, jobs, scheduler) if waiting else ()
        for done, (index, reason) in enumerate(ended, start=len(runs) - len(waiting) + 1):
            folder = waiting[index].folder
            if reason is not None:
                reasons[folder] = reason
            progress(done, len(runs), f"{folder.name}: {reason or 'done'}")
        summary = SweepSummary.of(out, runs, reasons)
        output.write("summary.json", json.dumps(summary.to_json(), indent=2) + "\n")
        output.write("report.html", render_sweep(summary))
    return summary


def _grid(alpha: float | Sequence[float], vary: Mapping[str, Any]) -> dict[str, Sequence[Any]]:
    alphas = [alpha] if isinstance(alpha, int | float) else [float(each) for each in alpha]
    if alphas and "alpha" in vary:
        raise InputError("alpha is given twice; leave it out of the settings to vary")
    return ({"alpha": alphas} if alphas else {}) | dict(vary)


def _execute(runs: Sequence[Job], workers: int | None, scheduler: str | None) -> Iterator[Ended]:
    if scheduler:
        return run_on_cluster(carry_out, runs, scheduler)
    if workers is None and (device := runs[0].config.device) != "cpu":
        from phasescope.training.devices import pick_device  # Loads torch.

        workers = None if pick_device(device).type == "cpu" else 1
    return run_locally(carry_out, runs, workers)


def carry_out(job: Job) -> None:
    """Bring one run to its end, from wherever it was left, and save its times."""
    import torch  # noqa: F401  (Its thread pools must exist before they can be limited.)
    from threadpoolctl import threadpool_limits

    if not job.manifest.exists():
        raise TrainingError(
            f"its worker cannot see {job.manifest}; choose a folder on a shared disk"
        )
    with _ONE_RUN_AT_A_TIME, threadpool_limits(job.config.threads):
        if not (saved := RunTimes.load(job.folder)):
            RunTimes.of(_train(job)).save(job.folder)
        elif _is_outdated(saved, job.folder):
            RunTimes.of(Run(job.folder)).save(job.folder)
        if job.report:
            with Output(job.folder, guest=True) as output:
                output.write(
                    "report.html", analyze(Run(job.folder)).with_remarks(remarks).save_report
                )


def _train(job: Job) -> Run:
    from phasescope.training.launch import train

    if job.stop_after is None:
        return train(job.config, job.folder, resume=True)
    if is_run_folder(job.folder):
        run = Run(job.folder)
        # Weights are kept when a run stops. Resumed, it would go on to the rule's next check.
        stopped = run.steps[-1:] == run.weight_steps[-1:]
        if stopped and StopRule(job.folder, job.stop_after).is_met(run):
            return run
    return train(job.config, job.folder, resume=True, until=StopRule(job.folder, job.stop_after))


def _is_finished(job: Job) -> bool:
    lacks_report = job.report and not (job.folder / "report.html").exists()
    saved = RunTimes.load(job.folder)
    return saved is not None and not _is_outdated(saved, job.folder) and not lacks_report


def _is_outdated(saved: RunTimes, folder: Path) -> bool:
    """Times from another detector are measured again, unless the snapshots have been deleted."""
    return not saved.is_current and is_run_folder(folder) and Run(folder).steps == saved.steps
