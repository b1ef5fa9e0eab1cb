"""The recorder's alarms, its metrics and the later verdict all follow one criterion."""

from types import SimpleNamespace

import numpy as np
import pytest

import phasescope as ps
from phasescope.core.probe import Probe

rng = np.random.default_rng(0)
DOCUMENTS, NOISE = rng.normal(size=(2, 200, 16))


def spoiling_the_tail(step):
    """The first 8 dimensions get better, while the others drown them in noise."""
    spread = np.repeat([1.0 - step / 25, 0.1 + step / 3], 8)
    return {"queries": DOCUMENTS + spread * NOISE, "documents": DOCUMENTS}


@pytest.mark.parametrize(("width", "is_worse"), [(None, True), (8, False)])
def test_alarms_metrics_and_verdict_follow_the_users_choices(tmp_path, caplog, width, is_worse):
    with ps.Recorder(tmp_path, select="recall@3", similarity="dot", truncate_dim=width) as recorder:
        for step in range(20):
            recorder.record(step, last := spoiling_the_tail(step), loss=1.0)
        assert recorder.surely_worse == is_worse
        products = last["queries"][:, :width] @ DOCUMENTS[:, :width].T
        recall = np.mean((products > products.diagonal()[:, None]).sum(axis=1) < 3)
        assert recorder.metrics_at(19)["recall@3"] == pytest.approx(recall)
    assert "failed" not in caplog.text
    result = ps.analyze(tmp_path)
    assert (result.keep.trend == "worse") == is_worse
    assert result.measurements.criterion.chosen_by["metric"] == "user"


def test_the_similarity_is_the_models_unless_the_user_says(tmp_path):
    model = SimpleNamespace(similarity_fn_name="dot")
    for given, expected in ((None, ("dot", "model")), ("cosine", ("cosine", "user"))):
        with ps.Recorder(tmp_path, model=model, inputs=NOISE, similarity=given, overwrite=True):
            criterion = ps.Run(tmp_path).history().criterion
        assert (criterion.similarity, criterion.chosen_by["similarity"]) == expected


def test_a_metric_must_suit_the_first_probe_only(tmp_path):
    probes = {"task": Probe(), "general": Probe.of(labels=np.arange(200) % 4)}
    with ps.Recorder(tmp_path / "good", probe=probes, select="map") as recorder:
        recorder.record(0, {"task": spoiling_the_tail(0), "general": NOISE})
    assert [one.metric for one in ps.Run(tmp_path / "good").criteria.values()] == ["map", None]
    recorder = ps.Recorder(tmp_path / "bad", probe=probes["general"], select="map")
    with recorder, pytest.raises(ps.InputError, match="needs queries and documents"):
        recorder.record(0, NOISE)


def test_a_logged_curve_can_be_selected(tmp_path, caplog):
    labels = np.arange(200) % 4
    with ps.Recorder(tmp_path, labels, select="val_error", select_direction="lower") as recorder:
        for step in range(30):
            recorder.record(step, NOISE, loss=1.0)
            if step > 2:
                recorder.log(step, val_error=1 + abs(step - 9) + 0.01 * NOISE[step, 0])
        assert recorder.surely_worse
        assert recorder.metrics_at(29)
    assert "failed" not in caplog.text
    assert ps.analyze(tmp_path).keep.step == 9


def test_a_selected_curve_that_never_came_is_named_at_the_end(tmp_path, caplog):
    with ps.Recorder(tmp_path, select="val_los") as recorder:
        recorder.record(0, NOISE, val_loss=1.0)
        assert not caplog.text
    assert "'val_los'" in caplog.text
