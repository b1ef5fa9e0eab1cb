"""A run of large snapshots stays within its room, and keeps what its verdict needs."""

import logging
import math
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import phasescope as ps
from phasescope.recording import thinning

DOCUMENTS, NOISE = np.random.default_rng(0).normal(size=(2, 300, 16)).astype(np.float32)
ROOM_FOR_12 = 12.5 * 500 * 16 * 4 / 1e9
STEPS = range(32)
RELEVANT = [(row, row) for row in range(200)]


def overfitting(step):
    """Best at step 11, and collapsed from step 24 to 26."""
    queries = DOCUMENTS[:200] + (0.8 + abs(step - 11) / 12) * NOISE[:200]
    scale = 1e-5 if 24 <= step <= 26 else 1
    return {"queries": 1 + scale * (queries - 1), "documents": 1 + scale * (DOCUMENTS - 1)}


def record(path, steps=STEPS, **options):
    with ps.Recorder(path, relevant=RELEVANT, **options) as recorder:
        for step in steps:
            recorder.record(step, overfitting(step))
            if step == 17:
                recorder.save_weights(step, {"w": np.ones(1)})
    return ps.Run(path)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return record(tmp_path_factory.mktemp("whole"), watch=False)


@pytest.mark.parametrize("watch", [True, False])
def test_a_thinned_run_keeps_what_the_verdict_needs_and_says_so(tmp_path, whole, watch, caplog):
    run = record(tmp_path, max_gb=ROOM_FOR_12, watch=watch, similarity="cosine")
    assert len(run) == 12
    assert sorted(run.steps + run.dropped_steps) == whole.steps
    assert {0, 11, 17, 23, 24, 26, 27, 31} <= set(run.steps)
    for step in run.steps:
        assert_array_equal(run.at(step), whole.at(step))
    assert caplog.text.count("room for 12 snapshots") == 1

    thin, full = ps.analyze(run), ps.analyze(whole)
    assert (thin.keep.step, thin.keep.trend) == (full.keep.step, full.keep.trend)
    assert [e.at for e in thin.events if e.kind == "collapse"] == [
        e.at for e in full.events if e.kind == "collapse"
    ]
    assert "12 of its 32 snapshots" in " ".join(thin.history.notes)
    steps, scores = run.scalars["phasescope/mrr"]
    assert steps.tolist() == whole.steps
    assert_allclose(scores[full.curves["mrr"].steps.astype(int)], full.curves["mrr"].values)


@pytest.mark.parametrize(
    "choice", [{"select": "ndcg@3"}, {"precision": "binary", "truncate_dim": 8}]
)
def test_it_is_judged_by_other_choices_as_the_whole_run_is(tmp_path, whole, choice):
    thin = ps.analyze(record(tmp_path, max_gb=ROOM_FOR_12, watch=False), **choice).measurements
    full = ps.analyze(whole, **choice).measurements
    assert [thin.score_at(step).value for step in thin.history.steps] == [
        full.score_at(step).value for step in thin.history.steps
    ]


def test_the_alarms_go_on_while_snapshots_are_dropped(tmp_path, caplog):
    heard, unthinned = [], []
    with caplog.at_level(logging.WARNING):
        record(tmp_path / "thin", max_gb=ROOM_FOR_12, on_event=heard.append)
        record(tmp_path / "whole", on_event=unthinned.append)
    assert "failed" not in caplog.text
    bad = [{e.kind for e in events if e.effect == "worse"} for events in (heard, unthinned)]
    assert bad[0] == bad[1] >= {"collapse"}


def test_a_resume_forgets_the_steps_that_it_records_again(tmp_path):
    record(tmp_path, range(20), max_gb=ROOM_FOR_12)
    run = record(tmp_path, range(15, 18), max_gb=ROOM_FOR_12, resume=True)
    assert sorted(run.steps + run.dropped_steps) == list(range(18))
    assert {0, 11, 17} <= set(run.steps)
    assert len(run) <= 12


def test_only_a_corpus_is_limited_by_default():
    layers = {"": np.broadcast_to(np.float32(0), (102_000, 384))}
    assert thinning.capacity(layers, None, retrieval=True) == 19
    assert thinning.capacity(layers, 0.1, retrieval=True) == ps.transitions.MIN_READINGS
    assert thinning.capacity(layers, None, retrieval=False) == math.inf
    assert thinning.capacity(layers, math.inf, retrieval=True) == math.inf


def test_steps_with_weights_stay_even_beyond_the_room():
    scores = np.r_[np.linspace(0, 1, 19), np.nan][:, None]
    assert set(thinning.least_needed(scores, range(20), range(15), 8)) == {15, 16, 17, 18}


def test_recording_copies_a_snapshot_once(tmp_path):
    documents = np.ones((20_000, 128), np.float32)
    with ps.Recorder(tmp_path, relevant=RELEVANT, watch=False) as recorder:
        tracemalloc.start()
        recorder.record(0, {"queries": documents[:200], "documents": documents})
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 1.5 * documents.nbytes
    modes = {file.stat().st_mode for file in tmp_path.rglob("*.*") if file.name[0] != "."}
    assert len(modes) == 1
