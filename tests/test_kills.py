"""kill -9 at 100 random moments, of a user's recording and of our own training."""

import multiprocessing
import subprocess
import sys
import time
from itertools import count
from pathlib import Path

import numpy as np
import pytest

from phasescope import Recorder, Run, train
from phasescope.recording import is_run_folder
from tests.training.small import assert_identical, small

KILLS = 100


def runs_left_by_kills(work, path, longest):
    """Start `work` and kill it at a random moment, again and again; yield what it left."""
    for delay in np.random.default_rng(0).uniform(0, longest, KILLS):
        process = multiprocessing.get_context("fork").Process(target=work)
        process.start()
        time.sleep(delay)
        process.kill()
        process.join()
        assert process.exitcode < 0, "it failed before it was killed"
        if is_run_folder(path):
            yield Run(path)


def seconds_for(work):
    """How long a few writes take here and now, so that kills land before, among and after them."""
    began = time.perf_counter()
    process = multiprocessing.get_context("fork").Process(target=work)
    process.start()
    process.join()
    return time.perf_counter() - began


def recording(folder):
    def snapshot(step):
        return np.random.default_rng(step).normal(size=(500, 8))

    def record(path=folder / "killed", last=None):
        with Recorder(path, labels=np.arange(500) % 3, resume=True) as recorder:
            for step in count(len(Run(path))):
                recorder.record(step, snapshot(step), loss=step)
                if step == last:
                    return

    whole, longest = 0, seconds_for(lambda: record(folder / "timing", last=10))
    for run in runs_left_by_kills(record, folder / "killed", longest):
        assert run.steps == list(range(max(len(run), whole)))
        assert all(np.array_equal(run[step], snapshot(step)) for step in run.steps[whole:])
        whole = len(run)
    assert whole > 10
    assert run.scalars["loss"].values[:whole].tolist() == run.steps


def training(folder):
    def go_on(name="killed", last=None):
        config = small(epochs=10**6, record__every=1)
        train(config, folder / name, resume=True, until=lambda epoch, _: epoch == last)

    go_on("warm-up", last=1)
    longest = seconds_for(lambda: go_on("timing", last=10))
    for run in runs_left_by_kills(go_on, folder / "killed", longest):
        assert all(z.shape == (80, 3) for z in run[-12:])
    assert len(run) > 10
    for name in ("killed", "whole"):
        go_on(name, last=run.steps[-1] + 3)
    assert_identical(folder / "killed", folder / "whole")


@pytest.mark.slow
@pytest.mark.parametrize("scenario", ["recording", "training"])
def test_the_folder_opens_and_resumes_after_every_kill(tmp_path, scenario):
    # Forking spares each victim the imports, but is only safe away from pytest's threads.
    command = [sys.executable, "-m", "tests.test_kills", scenario, tmp_path]
    result = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


if __name__ == "__main__":
    {"recording": recording, "training": training}[sys.argv[1]](Path(sys.argv[2]))
