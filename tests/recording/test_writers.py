"""Which process writes, under launchers and schedulers, and on a file system without locks."""

import errno
import fcntl
import os
import signal
import subprocess
import sys
from threading import Timer
from types import SimpleNamespace

import numpy as np
import pytest

from phasescope import InputError, Recorder, Run
from phasescope.recording import distributed, lock

SECOND_TASK = {"SLURM_PROCID": "1", "SLURM_NTASKS": "2"}


@pytest.fixture
def environment(monkeypatch):
    return lambda variables: monkeypatch.setattr(
        distributed, "os", SimpleNamespace(environ=variables)
    )


@pytest.mark.parametrize(
    ("variables", "writes"),
    [
        ({"RANK": "8"}, True),
        ({"RANK": "8", "WORLD_SIZE": "1"}, True),
        ({"RANK": "high", "LOCAL_RANK": "-1"}, True),
        ({"RANK": "1", "WORLD_SIZE": "2"}, False),
        ({"LOCAL_RANK": "1", "WORLD_SIZE": "2"}, False),
        ({"LOCAL_RANK": "0", "NODE_RANK": "1", "WORLD_SIZE": "2"}, False),
        ({"RANK": "0", "WORLD_SIZE": "4", **SECOND_TASK}, True),
        ({"SLURM_PROCID": "0", "SLURM_NTASKS": "2"}, True),
    ],
)
def test_a_rank_counts_only_when_a_launcher_set_it(tmp_path, environment, variables, writes):
    environment(variables)
    with Recorder(tmp_path / "run") as recorder:
        recorder.record(0, np.eye(2), loss=1)
        recorder.log(1, loss=1)
        recorder.note_epoch_end(1)
    assert (distributed.is_writer(), (tmp_path / "run").exists()) == (writes, writes)


@pytest.mark.parametrize("joins", [True, False])
def test_a_task_under_srun_writes_only_if_it_stays_alone(tmp_path, environment, monkeypatch, joins):
    environment(SECOND_TASK)
    with Recorder(tmp_path / "run") as recorder:
        assert not distributed.is_writer()
        assert not (tmp_path / "run").exists()
        if joins:
            monkeypatch.setattr(
                distributed, "process_group", lambda: SimpleNamespace(get_rank=lambda: 1)
            )
        recorder.record(0, np.eye(2))
    assert (tmp_path / "run").exists() != joins


def test_a_reader_sees_a_live_writer_and_does_not_keep_the_next_one_out(tmp_path):
    with Recorder(tmp_path):
        run = Run(tmp_path)
        assert run.is_being_written
    assert not run.is_being_written
    with (tmp_path / ".lock").open("ab") as asking:
        fcntl.flock(asking, fcntl.LOCK_SH)
        Timer(0.05, asking.close).start()
        Recorder(tmp_path, resume=True).close()


@pytest.fixture(params=[errno.ENOSYS, errno.ENOLCK])
def without_flock(monkeypatch, request):
    def refuse(*arguments):
        raise OSError(request.param, os.strerror(request.param))

    monkeypatch.setattr(fcntl, "flock", refuse)
    monkeypatch.setattr(lock, "LEASE_SECONDS", 0.6)


@pytest.mark.usefixtures("without_flock")
def test_without_locks_a_live_writer_is_respected(tmp_path):
    with Recorder(tmp_path) as recorder:
        with pytest.raises(InputError, match="another writer"):
            Recorder(tmp_path, resume=True)
        recorder.record(0, np.eye(2))
        assert Run(tmp_path).is_being_written
    assert not Run(tmp_path).is_being_written


@pytest.mark.usefixtures("without_flock")
def test_without_locks_a_silent_writer_is_replaced_and_then_refused(tmp_path):
    script = (
        "import os, signal, sys, time, numpy as np, phasescope as ps\n"
        "from phasescope.recording import lock\n"
        "lock._has_locks, lock.LEASE_SECONDS = lambda folder: False, 0.6\n"
        "recorder = ps.Recorder(sys.argv[1], watch=False)\n"
        "recorder.record(0, np.eye(2))\n"
        "os.kill(os.getpid(), signal.SIGSTOP)\n"
        "time.sleep(0.6)\n"
        "recorder.record(5, np.eye(2))"
    )
    first = subprocess.Popen([sys.executable, "-c", script, tmp_path], stderr=subprocess.PIPE)
    os.waitpid(first.pid, os.WUNTRACED)
    try:
        second = Recorder(tmp_path, resume=True)
    finally:
        first.send_signal(signal.SIGCONT)
    with second:
        assert b"taken over" in first.communicate()[1]
        second.record(1, np.eye(2))
    assert Run(tmp_path).steps == [0, 1]
