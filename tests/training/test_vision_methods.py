import subprocess
import sys

import numpy as np
import pytest
import torch

from phasescope.core.errors import InputError
from phasescope.training import train
from phasescope.training.interfaces import Batch
from phasescope.training.kinds import build_method
from tests.losses.naive import normal
from tests.training import small_images as worker
from tests.training.small import assert_identical, small
from tests.training.small_images import (
    METHODS,
    loss_and_gradients,
    small_images,
    train_with_a_break,
)

NO_NEGATIVES = ["byol", "simsiam", "vicreg", "barlow-twins"]


def assert_same_gradients(ours, expected):
    for got, wanted in zip(ours, expected, strict=True):
        assert wanted.norm() > 0
        assert (got - wanted).norm() < 1e-3 * wanted.norm()


@pytest.fixture(scope="module")
def two_processes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("two")
    launch = ["--nproc-per-node=2", "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
    launch += ["--local-addr=127.0.0.1", worker.__file__, folder]
    subprocess.run(
        [sys.executable, "-m", "torch.distributed.run", *launch], check=True, timeout=900
    )
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("kind", METHODS)
def test_two_processes_give_the_gradients_of_one_and_resume(kind, two_processes):
    alone = loss_and_gradients(small_images(kind))
    for rank in range(2):
        assert_same_gradients(torch.load(two_processes / f"{kind}-{rank}.pt"), alone)
    assert_identical(two_processes / f"{kind}-whole", two_processes / f"{kind}-resumed")


@pytest.mark.slow
def test_so_they_do_for_the_other_losses_and_in_chunks(two_processes, tmp_path):
    for name, config in worker.other_configs(tmp_path).items():
        assert_same_gradients(
            torch.load(two_processes / f"{name}-1.pt"), loss_and_gradients(config)
        )


@pytest.mark.parametrize("kind", ["supcon", "simclr", "vicreg", "barlow-twins"])
def test_gradient_caching_changes_nothing_without_batch_norm(kind):
    config = small_images(kind).updated({"model.kind": "mlp"})
    chunked = config.updated({"chunk_size": 5})
    assert_same_gradients(loss_and_gradients(chunked), loss_and_gradients(config))


@pytest.mark.parametrize(("kind", "precision"), [("supcon", "bfloat16"), ("byol", "float32")])
def test_a_resumed_run_is_identical(kind, precision, tmp_path):
    config = small_images(kind, precision=precision, chunk_size=16)
    train(config, tmp_path / "whole")
    train_with_a_break(config, tmp_path / "resumed")
    assert_identical(tmp_path / "whole", tmp_path / "resumed")


@pytest.mark.parametrize("kind", ["simclr", *NO_NEGATIVES])
def test_the_loss_falls_on_trajectories(kind, tmp_path):
    config = small(method__kind=kind, epochs=10, batch_size=64, data__orbits=256, alpha=0.1)
    losses = train(config, tmp_path).scalars["loss"].values
    assert np.mean(losses[-3:]) < losses[0]


@pytest.mark.parametrize("kind", ["byol", "simsiam"])
def test_each_view_predicts_the_other_and_targets_get_no_gradient(kind):
    method = build_method(small(method__kind=kind), (4,))
    x1, x2 = normal(2, 6, 4, dtype=torch.float32)
    z1, z2 = method.encoder(x1), method.encoder(x2)
    pairs = [(method.predictor(z1), z2.detach()), (method.predictor(z2), z1.detach())]
    cosine = sum(torch.cosine_similarity(*pair).mean() for pair in pairs) / 2
    losses = (
        method.loss([method.embed(x1), method.embed(x2)], Batch(())),
        2 - 2 * cosine if kind == "byol" else -cosine,
    )
    first_layer = method.encoder[0].weight
    torch.testing.assert_close(*((x, torch.autograd.grad(x, first_layer)) for x in losses))


def test_the_target_of_byol_trails_the_encoder():
    method = build_method(small(method__kind="byol", method__momentum=0.8), (4,))
    x, before = torch.eye(4), method.encoder[0].weight.detach().clone()
    with torch.no_grad():
        method.encoder[0].weight += 1
        method.after_step(pace=0.5)
    torch.testing.assert_close(method.target[0].weight, before + 0.1)
    torch.testing.assert_close(method.embed(x)[:, 3:], method.target(x))


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"method.kind": "supcon"}, "needs a class"), ({"model.kind": "resnet"}, "takes images")],
)
def test_parts_that_do_not_suit_trajectories_are_refused(changes, message, tmp_path):
    with pytest.raises(InputError, match=message):
        train(small().updated(changes), tmp_path)
