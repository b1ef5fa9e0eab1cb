import math
from itertools import product

import numpy as np
import pytest
import torch
from safetensors.numpy import save_file
from torch.distributions import MultivariateNormal, kl_divergence

from phasescope import InputError, load_config
from phasescope.risk import u_statistic
from phasescope.risk.certificates.kl import kl_upper
from phasescope.training import load_encoder, train
from phasescope.training.kinds import build_task
from phasescope.training.methods.bound_minimiser import smooth_kl_upper, smooth_risk
from phasescope.training.models.randomised import SCALES, EdgeFeatures, GaussianWeights
from phasescope.training.posterior import draw_encoders, prior_cost, training_bound
from phasescope.training.tasks import labelled
from tests.training.small import assert_identical
from tests.training.test_loop import interrupt_at


def blobs(count, seed):
    labels = np.arange(count) % 4
    noise = np.random.default_rng(seed).normal(size=(count, 6)) * [0.2, 0.2, 0.2, 0.2, 1, 1]
    return (np.eye(4, 6)[labels] + noise).astype(np.float32), labels


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.setattr(labelled, "PAC_BAYES_STEPS_PER_EPOCH", 40)
    np.savez(
        tmp_path / "rows.npz", **dict(zip(("embeddings", "labels"), blobs(2000, 0), strict=True))
    )
    changes = {"data.path": str(tmp_path / "rows.npz"), "epochs": 2, "batch_size": 48}
    return load_config("pac-bayes", changes | {"record.checkpoint_every": 1})


def test_the_divergence_is_that_of_the_weights_that_are_drawn():
    torch.manual_seed(0)
    layer, scale = (
        GaussianWeights(torch.randn(2, 3), rank=2).requires_grad_(False),
        torch.tensor(0.7),
    )
    layer.directions.copy_(torch.linalg.qr(torch.randn(3, 2)).Q)
    layer.shift.normal_(), layer.log_deviation.normal_()
    mean = layer(torch.zeros(2, 3), scale).flatten()
    root = layer(torch.eye(6).view(6, 2, 3), scale).flatten(1) - mean
    prior = MultivariateNormal(layer.centre.flatten(), scale**2 / 3 * torch.eye(6))
    expected = kl_divergence(MultivariateNormal(mean, root.T @ root), prior)
    assert layer.divergence() == pytest.approx(float(expected), rel=1e-4)


def test_the_smooth_forms_are_near_the_exact_ones():
    assert smooth_kl_upper(torch.tensor(0.3), torch.tensor(0.03)) == pytest.approx(
        kl_upper(0.3, 0.03), abs=1e-3
    )
    z, labels = blobs(1000, 0)
    z /= np.linalg.norm(z, axis=1, keepdims=True)
    smooth = smooth_risk(torch.tensor(z)[None], torch.tensor(labels), 5, 1e-4)
    assert smooth == pytest.approx(u_statistic(z, labels, k=5, loss="zero-one"), abs=0.03)


def test_the_weights_of_all_settings_sum_to_at_most_one():
    preset, hiddens = load_config("pac-bayes"), [[], [1], [2], [1, 1], [1, 2]]
    total = 0
    for hidden, output, prior in product(hiddens, [None, 1, 2, 3], ["zero", "identity", "initial"]):
        model = {"model.hidden": hidden, "model.output": output, "model.prior": prior}
        with_edges_or_not, scales = 2, 1 if prior == "zero" else SCALES
        total += with_edges_or_not * scales * math.exp(-prior_cost(preset.updated(model)))
    assert 0.5 < total < 1


def test_edges_treat_each_image_alone_and_ignore_its_contrast():
    images, edges = torch.rand(3, 5, 7), EdgeFeatures(5, 7)
    assert edges(images).shape == (3, edges.features)
    torch.testing.assert_close(edges(4 * images[1].flatten()), 2 * edges(images)[1:2])


@pytest.mark.parametrize("prior", ["zero", "identity"])
def test_the_bound_is_below_chance_and_above_the_risk_on_new_rows(config, tmp_path, prior):
    run = train(config.updated({"model.prior": prior}), tmp_path / "run")
    bound, (rows, labels) = training_bound(run, design="stratified", draws=300), blobs(200, 1)
    drawn = [encoder(torch.tensor(rows)) for encoder in draw_encoders(run, 12)]
    units = [torch.nn.functional.normalize(z) for z in drawn]
    risk = np.mean([u_statistic(z, labels, k=5, loss="zero-one") for z in units])
    assert risk == pytest.approx(bound.training_risk, abs=0.06)
    assert risk < bound.high < 0.6
    assert bound.kl == pytest.approx(run.scalars["kl"].values[-1], rel=1e-4)
    assert not torch.allclose(drawn[0], load_encoder(run)(torch.tensor(rows)))


def test_a_run_resumes_exactly_and_notices_changed_data(config, tmp_path):
    config = config.updated({"model.hidden": [5]})
    train(config, tmp_path / "whole")
    with pytest.raises(KeyboardInterrupt):
        train(config, tmp_path / "parts", on_progress=interrupt_at(45))
    train(config, tmp_path / "parts", resume=True)
    assert_identical(tmp_path / "whole", tmp_path / "parts")
    np.savez(config.data.path, embeddings=blobs(2000, 1)[0], labels=blobs(2000, 1)[1])
    with pytest.raises(InputError, match="has changed"):
        training_bound(tmp_path / "whole")


def test_the_prior_may_be_centred_on_a_file_that_later_goes(config, tmp_path):
    centre, file = np.eye(4, 6, dtype=np.float32), tmp_path / "centre.safetensors"
    save_file({"layers.0.weight": centre}, file)
    changes = {"initial_weights": str(file), "model.prior": "initial", "model.output": 4}
    run = train(config.updated(changes | {"epochs": 1}), tmp_path / "run")
    file.unlink()
    np.testing.assert_allclose(run.weights(0)["layers.0.weight"], centre, atol=0.05)
    assert training_bound(run, design="iid", draws=200).high < 0.4


def test_only_one_row_of_a_group_is_used(config):
    rows, labels = blobs(80, 0)
    np.savez(config.data.path, embeddings=rows, labels=labels, groups=np.arange(80) % 40)
    np.testing.assert_array_equal(build_task(config).rows.inputs, rows[:40])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"data.standardize": True}, "no scaling that is fitted"),
        ({"initial_weights": "earlier.safetensors"}, "false if they were trained on these rows"),
        ({"model.prior": "identity", "model.output": 2}, "linear map to 6 outputs"),
        ({"model.kind": "mlp"}, "needs a randomised model"),
        ({"method.kind": "u-statistic"}, "needs held-out rows"),
    ],
)
def test_settings_that_would_make_the_bound_false_are_refused(config, tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        train(config.updated(change), tmp_path / "run")
