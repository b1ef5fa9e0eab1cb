"""A real Dask scheduler and two worker processes, all on loopback."""

import json
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from phasescope.core.errors import InputError
from phasescope.training.sweep import executors
from phasescope.training.sweep.runner import run_sweep
from phasescope.training.sweep.sentences import table
from tests.training.small import assert_identical, small

pytestmark = pytest.mark.slow

CONFIG = small(epochs=150, record__checkpoint_every=10, record__weights_every=100)
OPTIONS = {"alpha": [0.1, 1.0], "seeds": 2, "run_reports": False}


def wait_for(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result


@pytest.fixture
def cluster(tmp_path):
    """The scheduler's address and the workers' processes."""

    def start(program, *flags):
        command = [sys.executable, "-m", f"distributed.cli.dask_{program}", "--no-dashboard"]
        local = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]
        meeting = ["--scheduler-file", tmp_path / "scheduler.json"]
        return subprocess.Popen([*command, *local, *meeting, *flags], cwd=tmp_path)

    processes = [start("scheduler", "--port", "0")]
    processes += [start("worker", "--no-nanny", "--nthreads", "1") for _ in range(2)]
    try:
        meeting = tmp_path / "scheduler.json"
        wait_for(lambda: meeting.exists() and meeting.read_text().rstrip().endswith("}"))
        yield json.loads(meeting.read_text())["address"], processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def kill_one_in_mid_run(workers):
    """Kill the first worker that is seen past a checkpoint of its run."""

    def training():
        for worker in workers:
            for file in psutil.Process(worker.pid).open_files():
                log = Path(file.path)
                if log.name == "scalars.jsonl" and 25 < log.read_text().count("\n") < 100:
                    return worker
        return None

    wait_for(training).kill()


def test_a_killed_worker_changes_nothing(cluster, tmp_path):
    address, workers = cluster
    with ThreadPoolExecutor() as background:
        killing = background.submit(kill_one_in_mid_run, workers)
        remote = run_sweep(CONFIG, tmp_path / "dask", scheduler=address, **OPTIONS)
        killing.result()
    assert sorted(worker.poll() is None for worker in workers) == [False, True]

    local = run_sweep(CONFIG, tmp_path / "local", jobs=1, **OPTIONS)
    assert remote.failures == []
    assert table(remote) == table(local)
    for trial in (trial for group in local.groups for trial in group.trials):
        assert_identical(trial.folder, tmp_path / "dask" / "runs" / trial.folder.name)


def test_an_address_with_no_scheduler_is_bad_input(monkeypatch):
    monkeypatch.setattr(executors, "CONNECT_SECONDS", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(InputError, match="no Dask scheduler answers"):
            list(executors.run_on_cluster(print, [1], address))
