import time

import psutil

from phasescope.training.sweep.executors import run_locally
from tests.training.sweep.jobs import misbehave


def test_no_failure_stops_the_other_jobs(tmp_path):
    names = ["raises", "dies once", "always dies", "fine"]
    ended = dict(run_locally(misbehave, [(tmp_path, name) for name in names], 2))
    assert ended == {
        0: "ZeroDivisionError: no luck",
        1: None,
        2: "its process died 2 times, perhaps for want of memory",
        3: None,
    }
    assert [len((tmp_path / name).read_text().split()) for name in names] == [1, 2, 2, 1]


def test_workers_end_when_the_caller_gives_up(tmp_path):
    ended = run_locally(misbehave, [(tmp_path, "hangs"), (tmp_path, "fine")], 2)
    assert next(ended) == (1, None)
    while not ((tmp_path / "hangs").exists() and (tmp_path / "hangs").read_text()):
        time.sleep(0.02)
    ended.close()
    assert not psutil.pid_exists(int((tmp_path / "hangs").read_text()))
