"""The closed forms against the product's own training loop."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import phasescope as ps
from phasescope import InputError, linear
from tests.linear.reference import COVARIANCE, DIAGONAL, MATRIX, STAIRCASE, TARGET, VECTOR

# β = 0.1, for 5 units of time.
SHORT = {
    "epochs": 5,
    "batch_size": 192,
    "data.covariance": COVARIANCE.tolist(),
    "data.sampling": "normal",
    "data.steps_per_epoch": 25,
    "model.weights": MATRIX.tolist(),
    "optimizer.lr": 0.004,
    "record.every": 1,
}


def train(folder, changes, **options):
    return ps.train(ps.load_config("linear", SHORT | changes), folder, **options)


def gap(run, expected):
    return np.linalg.norm(run.weights()["weights"] - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize("sampling", ["normal", "columns", "exact"])
def test_one_negative(tmp_path, sampling):
    run = train(tmp_path, {"data.sampling": sampling})
    assert gap(run, linear.one_negative_flow(COVARIANCE, MATRIX, 0.1, 5)) < 0.03
    times, cosines = run.scalars["cosine"]
    assert_allclose(cosines, linear.cosine_curve(COVARIANCE, MATRIX, 0.1, times), atol=0.01)


@pytest.mark.parametrize("w0", [VECTOR[:, None], MATRIX[:, :2]])
def test_many_negatives(tmp_path, w0):
    run = train(tmp_path, {"method.negatives": "many", "model.weights": w0.tolist()})
    assert gap(run, linear.many_negatives_flow(COVARIANCE, w0, 0.1, 5)) < 0.03


def test_supervised(tmp_path):
    run = train(tmp_path, {"method.kind": "regression", "method.target": TARGET.tolist()})
    assert gap(run, linear.supervised_flow(TARGET, MATRIX, 0.1, 5)) < 0.03


@pytest.mark.parametrize(("sampling", "kept"), [("exact", True), ("normal", False)])
def test_only_exact_batches_keep_the_tiny_modes(tmp_path, sampling, kept):
    run = ps.train(ps.load_config("linear", {"epochs": 4, "data.sampling": sampling}), tmp_path)
    descent = np.linalg.matrix_power(np.eye(4) + 0.002 * (2 * np.eye(4) - DIAGONAL), 20) @ STAIRCASE
    assert np.allclose(run.weights()["weights"], descent, rtol=1e-6, atol=0) == kept


def test_a_resumed_run_is_identical(tmp_path):
    whole = train(tmp_path / "whole", {"epochs": 2})
    train(tmp_path / "parts", {"epochs": 1})
    assert np.array_equal(train(tmp_path / "parts", {"epochs": 2}, resume=True)[-1], whole[-1])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"data.sampling": "exact", "batch_size": 64}, "multiple of 6"),
        ({"data.sampling": "exact", "method.negatives": "many"}, "data.sampling=normal"),
        ({"data.covariance": [[1, 0], [0]]}, "rows of one length"),
        ({"model.weights": [[1.0]]}, "1 rows; give 3"),
        ({"method.kind": "regression"}, r"shape \(2, 2\)"),
    ],
)
def test_bad_settings_change_nothing(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        train(tmp_path / "run", changes)
    assert not (tmp_path / "run").exists()


def test_a_recorded_flow_has_its_transitions_at_the_crossovers(tmp_path):
    with ps.Recorder(tmp_path) as recorder:
        linear.record_flow(recorder, DIAGONAL, STAIRCASE, 0.01, np.arange(0, 3600, 40))
    found = [transition.at for transition in ps.analyze(tmp_path).transitions]
    assert_allclose(found, [921, 1842, 2763], atol=50)
