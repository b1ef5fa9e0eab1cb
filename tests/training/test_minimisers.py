from itertools import islice

import numpy as np
import pytest
import torch

from phasescope import risk
from phasescope.core.errors import InputError
from phasescope.training import Shard, train
from phasescope.training.config import load_config
from phasescope.training.kinds import build_task
from phasescope.training.rademacher import estimate_rademacher
from tests.risk.reference import blobs


@pytest.fixture
def config(tmp_path):
    z, labels = blobs(150, noise=0.25)
    noise = np.random.default_rng(0).normal(size=(150, 6))
    np.savez(tmp_path / "rows.npz", embeddings=np.hstack([100 * z + 7, noise]), labels=labels)
    base = {"data.path": str(tmp_path / "rows.npz"), "model.output": 4, "batch_size": 40}
    return lambda preset, changes=(): load_config(preset, base | dict(changes))


@pytest.mark.parametrize(
    ("preset", "changes"),
    [
        ("u-statistic", {"model.hidden": [16], "model.spectral": [1.5, 2]}),
        ("u-statistic-linear", {"model.spectral": 1.5, "model.row_sum": 4, "method.loss": "hinge"}),
        ("sub-sampled", {"model.hidden": [16], "model.spectral": [1.5, 2], "method.tuples": 120}),
    ],
)
def test_training_lowers_the_risk_inside_limits_that_bind(config, preset, changes, tmp_path):
    pace = {"epochs": 12, "optimizer.lr": 0.05, "record.every": 3, "record.weights_every": 1}
    run = train(config(preset, changes | pace), tmp_path / "run")
    first, last = (
        risk.u_statistic(z, run.probe.labels, loss="zero-one") for z in (run[0], run[-1])
    )
    assert last < first / 2
    layers = [run.weights(step)["layers.0.weight"].astype(float) for step in run.weight_steps]
    spectral = max(np.linalg.norm(layer, 2) for layer in layers) / 1.5
    row_sum = max(np.linalg.norm(layer, axis=1).sum() for layer in layers)
    assert 0.999 < max(spectral, row_sum / changes.get("model.row_sum", np.inf)) <= 1


@pytest.mark.parametrize("preset", ["u-statistic", "sub-sampled"])
def test_batches_depend_on_the_step_alone_and_split_among_processes(config, preset):
    task = build_task(config(preset))
    expected = next(islice(task.batches(0, Shard()), 4, None))
    halves = [next(task.batches(4, Shard(rank, 2))) for rank in (0, 1)]
    assert len(expected.views) == (1 if preset == "u-statistic" else 7)
    for view, *parts in zip(expected.views, *(half.views for half in halves), strict=True):
        assert torch.equal(view, torch.cat(parts))


def test_the_probe_is_held_out_and_does_not_set_the_scale(config):
    rows = build_task(config("u-statistic")).rows
    assert (len(rows.inputs), len(rows.held_out)) == (120, 30)
    assert len(np.unique(np.vstack([rows.inputs, rows.held_out]), axis=0)) == 150
    assert np.abs(rows.inputs.mean(axis=0)).max() < 1e-6
    assert np.square(rows.inputs).sum(axis=1).mean() == pytest.approx(1)


def test_a_larger_class_fits_random_signs_better(config):
    def estimate(limit):
        changes = {"model.kind": "bounded-linear", "model.spectral": limit, "method.tuples": 40}
        settings = config("sub-sampled", changes | {"optimizer.lr": 0.2, "epochs": 15})
        return estimate_rademacher(settings, draws=2).value

    limit = risk.LinearMaps(0.5, 40, 2).complexity(np.array(40), 5, risk.TupleLoss("logistic"))
    assert 0 < estimate(0.5) < min(limit, estimate(2) / 4)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"data.path": None}, "add --data"),
        ({"method.kind": "infonce"}, "inside its limits"),
        ({"method.k": 100}, "use k ≤"),
        ({"batch_size": 6}, "cannot hold a tuple"),
        ({"model.spectral": [1, 2]}, "one a layer"),
        ({"data.held_out": 0.001}, "too few"),
    ],
)
def test_refusals(config, changes, words, tmp_path):
    with pytest.raises(InputError, match=words):
        train(config("u-statistic", changes), tmp_path / "run")
    assert not (tmp_path / "run").exists()
