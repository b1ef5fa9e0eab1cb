"""`run_sweep`, which does from Python all that `phasescope sweep` does."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from phasescope.core.errors import InputError
from phasescope.training.config import Config, load_config
from phasescope.training.sweep.executors import DaskExecutor, Executor, LocalExecutor
from phasescope.training.sweep.runner import sweep
from phasescope.training.sweep.summary import Summary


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
) -> Summary:
    """Time the transition over many seeds and settings. Call it again to go on with a sweep.

    A run that fails is listed in the summary's `failures`, and the rest go on. Local workers import
    the calling script, so call it under `if __name__ == "__main__":`.

    Args:
        source: A preset's name, a TOML file or a `Config`.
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
    executor = _executor(jobs, scheduler)
    config = source.updated(changes or {}) if isinstance(source, Config) else None
    config = config or load_config(str(source), changes or {})
    if epochs is not None:
        config = config.updated({"epochs": epochs})
    if data is not None:
        config = _with_data(config, data)
    return sweep(
        config,
        _grid(alpha, vary or {}),
        seeds,
        out,
        executor=executor,
        stop_after=stop_after,
        reports=run_reports,
        progress=progress,
    )


def _executor(jobs: int | None, scheduler: str | None) -> Executor | None:
    if jobs is not None and scheduler is not None:
        raise InputError("jobs is for this machine and scheduler for a cluster; give one")
    if scheduler:
        return DaskExecutor(scheduler)
    return None if jobs is None else LocalExecutor(jobs)


def _with_data(config: Config, data: str | Path) -> Config:
    if "data.path" not in config.flat():
        raise InputError(f"{config.data.kind} data is simulated; leave out --data (data=)")
    # Workers may have another working directory. A name such as "cifar10" is no path.
    path = Path(data)
    return config.updated({"data.path": str(path.resolve() if path.exists() else data)})


def _grid(alpha: float | Sequence[float], vary: Mapping[str, Any]) -> dict[str, Sequence[Any]]:
    alphas = [alpha] if isinstance(alpha, int | float) else [float(each) for each in alpha]
    if alphas and "alpha" in vary:
        raise InputError("alpha is given twice; leave it out of the settings to vary")
    return ({"alpha": alphas} if alphas else {}) | dict(vary)
