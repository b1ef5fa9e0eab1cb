"""Damage, full disks and rival writers."""

import json
import resource

import numpy as np
import pytest

from phasescope import InputError, Recorder, Run


def snapshot(step):
    return np.random.default_rng(step).normal(size=(500, 8)).astype(np.float32)


@pytest.fixture
def run(tmp_path):
    with Recorder(tmp_path) as recorder:
        for step in range(3):
            recorder.record(step, snapshot(step), loss=step)
    return Run(tmp_path)


def test_any_flipped_bit_or_cut_in_a_snapshot_is_caught_or_harmless(run):
    file = run.folder.snapshots.at(1)
    whole, rng = file.read_bytes(), np.random.default_rng(0)
    flips = [*range(200), *rng.integers(len(whole), size=50)]
    damaged = [whole[:i] + bytes([whole[i] ^ 1 << i % 8]) + whole[i + 1 :] for i in flips]
    for content in [*damaged, whole[:-1], whole[:20], b""]:
        file.write_bytes(content)
        with pytest.raises(InputError, match=file.name):
            run[1]
    np.testing.assert_array_equal(run[2], snapshot(2))


def test_a_cut_off_last_line_is_skipped_and_a_resume_mends_it(run):
    with run.folder.scalars.open("a") as file:
        file.write('{"step": 3, "loss": 1')
    assert run.scalars["loss"].values.tolist() == [0, 1, 2]
    with Recorder(run.path, resume=True) as recorder:
        recorder.log(3, loss=7)
    assert run.scalars["loss"].values.tolist() == [0, 1, 2, 7]


def test_a_damaged_line_is_named(run):
    run.folder.scalars.write_text('{"step": 0}\nnonsense\n{"step": 2}\n')
    with pytest.raises(InputError, match=r"scalars\.jsonl, line 2"):
        run.history()


def test_a_newer_format_is_neither_read_nor_touched(run):
    manifest = json.dumps({"format_version": 4})
    run.folder.manifest.write_text(manifest)
    for open_it in (Run, lambda path: Recorder(path, overwrite=True)):
        with pytest.raises(InputError, match=r"format version 4.*upgrade"):
            open_it(run.path)
    assert run.folder.manifest.read_text() == manifest
    assert run.folder.snapshots.steps() == [0, 1, 2]


def test_a_second_writer_is_refused(run):
    with Recorder(run.path, resume=True), pytest.raises(InputError, match="another writer"):
        Recorder(run.path, overwrite=True)
    assert len(Run(run.path)) == 3


@pytest.mark.parametrize(("room", "victim"), [(5000, "step_00000003"), (90, "scalars.jsonl")])
def test_a_full_disk_is_an_error_that_loses_nothing(run, room, victim):
    """A cap on file size fails a write midway, just as a full disk does."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with Recorder(run.path, resume=True) as recorder:
        recorder.rewind(2)
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            with pytest.raises(InputError, match=f"cannot write .*{victim}"):
                recorder.record(3, snapshot(3), loss=3)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert Run(run.path).steps == [0, 1, 2]
        recorder.record(3, snapshot(3), loss=3)
    np.testing.assert_array_equal(list(Run(run.path)), [snapshot(step) for step in range(4)])
    assert run.scalars["loss"].values.tolist() == [0, 1, 2, 3]
    assert not list(run.path.rglob("*.partial"))
