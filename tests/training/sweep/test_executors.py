import time

import psutil
import pytest

from phasescope.core.errors import InputError
from phasescope.training.sweep.executors import LocalExecutor
from tests.training.sweep.jobs import misbehave


def test_no_failure_stops_the_other_jobs(tmp_path):
    names = ["raises", "dies once", "always dies", "fine"]
    ended = dict(LocalExecutor(2).run(misbehave, [(tmp_path, name) for name in names]))
    assert ended == {
        0: "ZeroDivisionError: no luck",
        1: None,
        2: "its process died 2 times, perhaps for want of memory",
        3: None,
    }
    assert [len((tmp_path / name).read_text().split()) for name in names] == [1, 2, 2, 1]


def test_workers_end_when_the_caller_gives_up(tmp_path):
    ended = LocalExecutor(2).run(misbehave, [(tmp_path, "hangs"), (tmp_path, "fine")])
    assert next(ended) == (1, None)
    while not ((tmp_path / "hangs").exists() and (tmp_path / "hangs").read_text()):
        time.sleep(0.02)
    ended.close()
    assert not psutil.pid_exists(int((tmp_path / "hangs").read_text()))


def test_zero_workers_are_refused():
    with pytest.raises(InputError, match="1 or more, not 0"):
        LocalExecutor(0)
