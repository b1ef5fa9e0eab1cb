import subprocess
import sys
from itertools import islice

import numpy as np
import pytest
import torch

from phasescope import InputError, Run
from phasescope.training import Shard, train
from phasescope.training.kinds import build_method, build_task
from phasescope.training.steppers import AutogradStepper, FusedStepper, build_stepper
from phasescope.training.trainer_files import TrainerState
from tests.losses import naive
from tests.training.small import assert_identical, small


def batches(config, count=4):
    return list(islice(build_task(config).batches(0, Shard()), count))


def plain_weights(config):
    """The reference: a few steps of the most ordinary torch loop."""
    encoder, settings = build_method(config, (4,)).encoder, config.optimizer
    sgd = torch.optim.SGD(encoder.parameters(), 0.1, settings.momentum, 0, settings.weight_decay)
    for batch in batches(config):
        sgd.zero_grad()
        views = [encoder(view) for view in batch.views]
        naive.infonce(*views, 0.5, "euclidean", config.method.symmetric).backward()
        if settings.clip_norm:
            torch.nn.utils.clip_grad_norm_(encoder.parameters(), settings.clip_norm)
        sgd.step()
    return encoder.state_dict()


@pytest.mark.parametrize(
    ("changes", "kind", "tolerance"),
    [
        ({}, FusedStepper, 1e-5),
        ({"method__symmetric": True, "optimizer__weight_decay": 0.5}, FusedStepper, 1e-5),
        ({"model__hidden": []}, FusedStepper, 1e-5),
        ({"model__activation": "silu"}, AutogradStepper, 1e-5),
        ({"optimizer__clip_norm": 0.01}, AutogradStepper, 1e-5),
        ({"chunk_size": 5}, AutogradStepper, 1e-5),
        ({"precision": "bfloat16"}, AutogradStepper, 5e-2),
    ],
)
def test_steppers_match_a_plain_loop(changes, kind, tolerance):
    config = small(**changes)
    method = build_method(config, (4,))
    stepper = build_stepper(config, method, Shard())
    assert isinstance(stepper, kind)
    for step, batch in enumerate(batches(config)):
        stepper(batch, step, 0.1)
    expected = plain_weights(config)
    torch.testing.assert_close(method.encoder.state_dict(), expected, atol=tolerance, rtol=0)


@pytest.mark.parametrize("fused_first", [True, False])
def test_either_stepper_resumes_the_others_checkpoint(tmp_path, fused_first):
    config, file = small(), tmp_path / "checkpoint"
    for half, fused in enumerate([fused_first, not fused_first]):
        method = build_method(config, (4,))
        stepper = (
            FusedStepper(config, method) if fused else AutogradStepper(config, method, Shard())
        )
        if half:
            TrainerState.read(file).restore(method, stepper)
        for batch in batches(config)[2 * half : 2 * half + 2]:
            stepper(batch, 0, 0.1)
        TrainerState.take(0, method, stepper).write(file)
    torch.testing.assert_close(method.encoder.state_dict(), plain_weights(config))


def test_gradient_caching_repeats_dropout_and_counts_each_chunk_once():
    config = small(chunk_size=8, model__batch_norm=True)
    method, outputs = build_method(config, (4,)), []
    method.encoder.append(torch.nn.Dropout())
    method.encoder.register_forward_hook(lambda _, __, output: outputs.append(output.detach()))
    AutogradStepper(config, method, Shard())(batches(config)[0], 0, 0.1)
    torch.testing.assert_close(outputs[:4], outputs[4:], rtol=0, atol=0)
    assert method.encoder[1].num_batches_tracked == 4


def test_lars_neither_decays_nor_scales_biases_and_norms():
    config = small(optimizer__kind="lars", optimizer__weight_decay=0.5, model__batch_norm=True)
    method, reference = build_method(config, (4,)), build_method(config, (4,))
    batch = batches(config)[0]
    AutogradStepper(config, reference, Shard()).compute_gradients(batch, 0)
    AutogradStepper(config, method, Shard())(batch, 0, 2.0)
    for after, before in zip(method.parameters(), reference.parameters(), strict=True):
        update = before.grad
        if before.ndim > 1:
            trust = 1e-3 * before.norm() / (update.norm() + 0.5 * before.norm())
            update = trust * (update + 0.5 * before)
        torch.testing.assert_close(after, before - 2.0 * update, atol=1e-5, rtol=0)


def test_a_missing_device_is_refused(tmp_path):
    with pytest.raises(InputError, match="cuda:99 is not there"):
        train(small(device="cuda:99"), tmp_path / "run")
    assert not (tmp_path / "run").exists()


def in_two_processes(*command):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    rendezvous = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    subprocess.run([*launcher, *rendezvous, *command], check=True, timeout=300)


def torchrun(config, out):
    file = out.with_suffix(".toml")
    file.write_text(config.to_toml())
    in_two_processes("-m", "phasescope", "train", file, "--out", out, "--resume", "--no-report")
    return Run(out)


ENDS_ITS_GROUP = """
import gc, sys, weakref
import torch, torch.distributed as dist
from phasescope.training import train

destroy, seen = dist.destroy_process_group, []

def checked():
    models = sum(type(one) is torch.nn.parallel.DistributedDataParallel for one in gc.get_objects())
    group = weakref.ref(dist.group.WORLD)
    destroy()
    seen.append((models, group()))

dist.destroy_process_group = checked
train(*sys.argv[1:])
assert seen == [(0, None)], seen
"""


@pytest.mark.slow
def test_nothing_keeps_the_group_and_its_threads_after_training(tmp_path):
    (script := tmp_path / "script.py").write_text(ENDS_ITS_GROUP)
    (file := tmp_path / "run.toml").write_text(small(epochs=1).to_toml())
    in_two_processes(script, file, tmp_path / "run")
    assert Run(tmp_path / "run").steps[-1] == 1


@pytest.mark.slow
def test_two_processes_under_torchrun_train_as_one_and_resume(tmp_path):
    config = small(epochs=2, model__batch_norm=True)
    one, two = train(config, tmp_path / "one"), torchrun(config, tmp_path / "two")
    np.testing.assert_allclose(list(two), list(one), atol=1e-4)
    np.testing.assert_allclose(two.scalars["loss"].values, one.scalars["loss"].values, atol=1e-5)

    torchrun(config.updated({"epochs": 1}), tmp_path / "parts")
    torchrun(config, tmp_path / "parts")
    assert_identical(tmp_path / "two", tmp_path / "parts")

    alone = train(config.updated({"epochs": 3}), tmp_path / "parts", resume=True)
    np.testing.assert_allclose(
        alone[-1], train(config.updated({"epochs": 3}), one.path, resume=True)[-1], atol=1e-3
    )
