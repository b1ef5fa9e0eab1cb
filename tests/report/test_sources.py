"""A result's page shows the run that was analysed, whatever has become of its source since."""

from pathlib import Path

import numpy as np
import pytest

import phasescope as ps


def snapshots(seed):
    random = np.random.default_rng(seed)
    return random.normal(size=(40, 4)) + random.normal(0, 0.05, (4, 40, 4))


def record(z):
    with ps.Recorder("run", overwrite=True) as recorder:
        for step, snapshot in enumerate(z):
            recorder.record(step, snapshot)


def save_each(z):
    Path("steps").mkdir(exist_ok=True)
    for step, snapshot in enumerate(z):
        np.save(f"steps/step{step}.npy", snapshot)


WRITERS = {
    "run": record,
    "steps": save_each,
    "all.npy": lambda z: np.save("all.npy", z),
    "all.npz": lambda z: np.savez("all.npz", embeddings=z),
}


@pytest.mark.parametrize("source", WRITERS)
def test_a_moved_process_gets_the_same_page_and_a_retrained_run_none(source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    WRITERS[source](snapshots(0))
    result, path = ps.analyze(source), tmp_path / "report.html"
    page = result.save_report(path).read_bytes()
    monkeypatch.chdir(tmp_path.parent)
    assert result.save_report(path).read_bytes() == page

    monkeypatch.chdir(tmp_path)
    WRITERS[source](snapshots(1))
    with pytest.raises(ps.InputError, match="has changed since"):
        result.save_report(path)
    assert path.read_bytes() == page


def test_one_row_that_is_overwritten_in_memory_is_noticed(tmp_path):
    z = snapshots(0)
    result = ps.analyze(z)
    z[:, 7] = 0
    with pytest.raises(ps.InputError, match="has changed since"):
        result.save_report(tmp_path / "report.html")
