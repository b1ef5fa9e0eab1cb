"""Carrying out a sweep: what the parent does, and what each worker does."""

import json
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from phasescope.core.errors import TrainingError
from phasescope.recording import Output, Run, is_run_folder
from phasescope.training.config import Config
from phasescope.training.sweep.executors import Executor, LocalExecutor
from phasescope.training.sweep.outcome import RunTimes
from phasescope.training.sweep.plan import Job, claim, plan
from phasescope.training.sweep.stopping import StopRule
from phasescope.training.sweep.stored import with_stored_runs
from phasescope.training.sweep.summary import Summary

# A Dask worker may have several threads, but torch's seed and thread count belong to the process.
_ONE_RUN_AT_A_TIME = threading.Lock()


def sweep(
    config: Config,
    grid: Mapping[str, Sequence[Any]],
    seeds: int,
    out: str | Path,
    *,
    executor: Executor | None = None,
    stop_after: float | None = None,
    reports: bool = True,
    progress: Callable[[int, int, str], None] = lambda done, total, status: None,
) -> Summary:
    """Train every combination of settings with several seeds, and time their transitions.

    Called again on the same folder, it skips the finished runs and resumes the others. The
    summary covers every finished run in the folder, also those that this call did not ask for.
    Local workers import the calling script, so call it under `if __name__ == "__main__":`.

    Args:
        config: What all runs share. Seeds count up from its own.
        grid: The values to try for each dotted key, such as `{"alpha": [0.05, 0.1]}`.
        seeds: How many runs each combination gets.
        out: Receives `runs/`, `summary.json` and `report.html`.
        executor: By default, a process on each core, or one process for a GPU.
        stop_after: End each run about this many epochs after its transition.
        reports: Whether each run gets a report of its own.
        progress: Told how many runs have ended, out of how many, and how the last one did.
    """
    from phasescope.training.sweep.page import render_report

    out = Path(out).expanduser()
    # Each run takes one core, so that neither its speed nor its rounding depends on the machine.
    config = config.updated({"threads": config.threads or 1})
    jobs = plan(config, grid, seeds, out, stop_after=stop_after, reports=reports)
    with Output(out, inputs=[config.flat().get("data.path")]) as output:
        claim(out, config, stop_after)
        output.check("summary.json", "report.html")
        jobs = with_stored_runs(jobs)
        waiting = [job for job in jobs if not _is_finished(job)]
        reasons = {}
        ended = (executor or _local_executor(config)).run(carry_out, waiting) if waiting else ()
        for done, (index, reason) in enumerate(ended, start=len(jobs) - len(waiting) + 1):
            folder = waiting[index].folder
            if reason is not None:
                reasons[folder] = reason
            progress(done, len(jobs), f"{folder.name}: {reason or 'done'}")
        summary = Summary.of(out, jobs, reasons)
        output.write("summary.json", json.dumps(summary.to_json(), indent=2) + "\n")
        output.write("report.html", render_report(summary))
    return summary


def _local_executor(config: Config) -> Executor:
    if config.device == "cpu":
        return LocalExecutor()
    from phasescope.training.devices import pick_device

    return LocalExecutor(None if pick_device(config.device).type == "cpu" else 1)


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
            from phasescope.result import analyze

            with Output(job.folder, guest=True) as output:
                output.write("report.html", analyze(Run(job.folder)).save_report)


def _train(job: Job) -> Run:
    from phasescope.training import train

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
