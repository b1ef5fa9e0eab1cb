"""The metrics in a local MLflow store, `mlruns/` or `mlflow.db`, through MLflow's own client."""

import os
import sqlite3
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from phasescope.core.errors import InputError, import_extra
from phasescope.core.history import History
from phasescope.readers.files import first_bytes, first_text, reading
from phasescope.readers.logs.finding import logs_of_runs
from phasescope.readers.logs.readings import Readings, history_of_readings, on_one_clock
from phasescope.readers.request import Request, choose_run

_SQLITE = b"SQLite format 3\0"
# Recent releases open a folder only on request, and report on their use unless told not to.
_SETTINGS = {"MLFLOW_ALLOW_FILE_STORE": "true", "MLFLOW_DISABLE_TELEMETRY": "true"}


class _Place(NamedTuple):
    """A store, and the one experiment or run in it whose folder the user named, if any."""

    store: Path
    experiment: str | None = None
    run: str | None = None


def read_mlflow(request: Request) -> list[History]:
    if (place := _place(request)) is None:
        return []
    with _client(place.store) as client:
        runs = _runs(client, place)
        by_id = {run.info.run_id: name for name, run in runs.items()}
        name = choose_run(runs, by_id.get(request.run, request.run), request.path)
        logged = {
            key: _readings(client.get_metric_history(runs[name].info.run_id, key))
            for key in sorted(runs[name].data.metrics)
        }
    logged, moved = on_one_clock(logged)
    title = name if request.run is None else request.path.resolve().stem
    history = history_of_readings(logged, title, "step", f"{request.path}, run {name!r},")
    return [replace(history, notes=(f"The MLflow run {name!r}.", *moved, *history.notes))]


def _place(request: Request) -> _Place | None:
    if not request.path.is_dir():
        return _Place(request.path.resolve()) if first_bytes(request.path, 16) == _SQLITE else None
    folder = request.path.resolve()
    if "run_id:" in first_text(folder / "meta.yaml"):
        return _Place(folder.parent.parent, folder.parent.name, folder.name)
    if _is_experiment(folder):
        return _Place(folder.parent, folder.name)
    if any(_is_experiment(meta.parent) for meta in folder.glob("*/meta.yaml")):
        return _Place(folder)
    inside = [path for path in (folder / "mlflow.db", folder / "mlruns") if path.exists()]
    if inside and not logs_of_runs(request):
        return _Place(inside[0])
    return None


def _is_experiment(folder: Path) -> bool:
    return "artifact_location:" in first_text(folder / "meta.yaml")


@contextmanager
def _client(store: Path) -> Iterator[Any]:
    """A client of this store alone, whatever server the environment names. It writes nothing."""
    before = {name: os.environ.get(name) for name in _SETTINGS}
    os.environ.update(_SETTINGS)
    try:
        mlflow = import_extra("mlflow", extra="mlflow")
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch, reading(store):
            address = _address(store, Path(scratch))
            try:
                yield mlflow.MlflowClient(tracking_uri=address, registry_uri=address)
            except mlflow.exceptions.MlflowException as error:  # It says how to mend the store.
                said = " ".join(str(error).split())
                raise InputError(f"MLflow cannot read {store}: {said}") from error
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value


def _address(store: Path, scratch: Path) -> str:
    """The client adds what it finds missing in a store, so it is given a stand-in."""
    if store.is_file():
        import_extra("sqlalchemy", extra="mlflow")
        original = sqlite3.connect(f"{store.as_uri()}?mode=ro", uri=True)
        with closing(original), closing(sqlite3.connect(scratch / "copy.db")) as copy:
            original.backup(copy)
        return f"sqlite:///{(scratch / 'copy.db').as_posix()}"
    if (store / ".trash").is_dir():
        return store.as_uri()
    for experiment in filter(_is_experiment, store.iterdir()):
        (scratch / experiment.name).symlink_to(experiment, target_is_directory=True)
    return scratch.as_uri()


def _runs(client: Any, place: _Place) -> dict[str, Any]:
    """The runs that logged a metric, by name, or by id where two have one name."""
    experiments = [one.experiment_id for one in client.search_experiments(max_results=50_000)]
    experiments = [one for one in experiments if place.experiment in (None, one)]
    found = client.search_runs(experiments, max_results=50_000) if experiments else []
    runs = [run for run in found[::-1] if run.data.metrics and place.run in (None, run.info.run_id)]
    if not runs:
        raise InputError(
            f"{place.store} holds no MLflow run with metrics; log some with log_metric"
        )
    counts = Counter(run.info.run_name for run in runs)
    unique = {name for name, count in counts.items() if name and count == 1}
    return {r.info.run_name if r.info.run_name in unique else r.info.run_id: r for r in runs}


def _readings(metrics: list[Any]) -> Readings:
    points = np.array([(one.timestamp, one.step, one.value) for one in metrics], dtype=np.float64)
    return Readings(*points[np.lexsort((points[:, 1], points[:, 0]))].T.copy())
