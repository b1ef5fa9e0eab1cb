"""The metrics of a snapshot that the recorder has already watched."""

import numpy as np
import pytest

import phasescope as ps
from phasescope.analysis.measurements import snapshot_metrics

LABELS = np.arange(60) % 3
Z = np.random.default_rng(0).normal(size=(4, 60, 5)).astype(np.float32) + np.eye(3, 5)[LABELS]


@pytest.mark.parametrize(
    "known",
    [{}, {"labels": LABELS}, {"groups": np.arange(60) // 2}, {"latents": {"x": Z[0, :, 0]}}],
    ids=lambda known: next(iter(known), "nothing"),
)
def test_they_equal_those_of_the_snapshot_alone(tmp_path, known):
    with ps.Recorder(tmp_path, **known) as recorder:
        for step, z in enumerate(Z):
            stored = recorder.record(step, z)
            expected = snapshot_metrics(stored, recorder.probe)
            assert "effective_rank" in expected
            assert recorder.metrics_at(step) == pytest.approx(expected)


def test_each_layer_has_its_own(tmp_path):
    with ps.Recorder(tmp_path, LABELS) as recorder:
        for layer, z in recorder.record(0, {"wide": Z[0], "narrow": Z[0, :, :2]}).items():
            expected = snapshot_metrics(z, recorder.probe)
            assert recorder.metrics_at(0, layer) == pytest.approx(expected)
        assert recorder.metrics_at(0, "absent") is None


def test_only_the_newest_finite_snapshot_of_a_watched_run_has_them(tmp_path):
    with ps.Recorder(tmp_path / "watched") as recorder:
        assert recorder.metrics_at(0) is None
        recorder.record(0, Z[0])
        recorder.record(1, Z[1])
        assert recorder.metrics_at(0) is None
        recorder.record(2, Z[2] * np.nan)
        assert recorder.metrics_at(2) is None
    with ps.Recorder(tmp_path / "unwatched", watch=False) as recorder:
        recorder.record(0, Z[0])
        assert recorder.metrics_at(0) is None


def test_a_step_that_is_recorded_again_after_a_resume_has_new_ones(tmp_path):
    with ps.Recorder(tmp_path, LABELS) as recorder:
        recorder.record(0, Z[0])
        recorder.record(1, Z[1])
    with ps.Recorder(tmp_path, LABELS, resume=True) as recorder:
        expected = snapshot_metrics(recorder.record(1, Z[2]), recorder.probe)
        assert recorder.metrics_at(1) == pytest.approx(expected)
