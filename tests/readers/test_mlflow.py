"""Local MLflow stores, written by MLflow's own client."""

import os
import shutil

import pytest

from phasescope.readers import read_history
from tests.readers.samples import curves, refusal

pytestmark = pytest.mark.filterwarnings(
    "ignore:::mlflow", "ignore:::sqlalchemy", "ignore:::alembic"
)


def fill(address, folder):
    from mlflow import MlflowClient

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
        client = MlflowClient(address)
        experiment = client.create_experiment("pairs", str(folder / "artifacts"))
        ids = [client.create_run(experiment, run_name=name).info.run_id for name in ("a", "b", "c")]
        for offset, run in enumerate(ids[:2]):
            for step in (10, 20, 30):
                client.log_metric(run, "train/loss", offset + 60 / step, timestamp=step, step=step)
            client.log_metric(run, "test_acc", 0.5, timestamp=40)  # With no step, MLflow takes 0.
    return experiment, ids


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("store", ["mlruns", pytest.param("mlflow.db", marks=pytest.mark.slow)])
def test_a_store_is_read_and_left_as_it_was(tmp_path, monkeypatch, store):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    folder = tmp_path / "my work"
    folder.mkdir()
    monkeypatch.chdir(tmp_path)
    path = folder / store
    experiment, ids = fill(path.as_uri() if store == "mlruns" else f"sqlite:///{path}", tmp_path)
    shutil.rmtree(path / ".trash", ignore_errors=True)  # Git does not keep an empty folder.
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "elsewhere").as_uri())
    before = contents(tmp_path), dict(os.environ)

    expected = {"train/loss": {10: 7, 20: 4, 30: 3}, "test_acc": {30: 0.5}}
    assert "holds the runs" in refusal(read_history, folder)
    assert curves(read_history(path, run="b")) == expected
    assert curves(read_history(folder, run=ids[1])) == expected
    if store == "mlruns":
        assert curves(read_history(path / experiment / ids[1])) == expected
    assert (contents(tmp_path), dict(os.environ)) == before
