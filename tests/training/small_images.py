"""Image runs that take a moment. Under torchrun, this file is each of two processes."""

import sys
from contextlib import suppress
from pathlib import Path

import torch
import torch.distributed as dist

from phasescope.config import load_config
from phasescope.training import train
from phasescope.training.assemble import build_method, build_task
from phasescope.training.parts import Shard
from phasescope.training.steppers.autograd import AutogradStepper

METHODS = ["supcon", "simclr", "infonce", "byol", "simsiam", "vicreg", "barlow-twins"]


def small_images(kind="supcon", **changes):
    """Two epochs of two steps: a tiny ResNet on 32 digits. `a__b=1` changes the setting a.b."""
    settings = {
        "epochs": 2,
        "batch_size": 16,
        "data.classes": 4,
        "data.per_class": 8,
        "data.augment": "simclr",
        "data.size": 12,
        "model.kind": "resnet",
        "model.width": 2,
        "model.hidden": 8,
        "method.kind": kind,
        "optimizer.kind": "lars",
        "record.checkpoint_every": 1,
    } | ({"alpha": 0.4} if kind == "supcon" else {})
    return load_config("digits", settings | {k.replace("__", "."): v for k, v in changes.items()})


def loss_and_gradients(config, shard=None):
    shard, task = shard or Shard(), build_task(config)
    method = build_method(config, task.input_shape)
    stepper = AutogradStepper(config, method, shard)
    loss = stepper.compute_gradients(next(task.batches(3, shard)), step=4)
    return loss, torch.cat([p.grad.flatten() for p in method.parameters() if p.requires_grad])


def train_with_a_break(config, out):
    def interrupt(progress):
        if progress.step == 3:
            raise KeyboardInterrupt

    with suppress(KeyboardInterrupt):
        train(config, out, on_progress=interrupt)
    if dist.is_initialized():
        dist.barrier()
    steps = []
    train(config, out, resume=True, on_progress=lambda progress: steps.append(progress.step))
    assert steps == [3, 4]


if __name__ == "__main__":
    dist.init_process_group("gloo")
    shard = Shard(dist.get_rank(), dist.get_world_size())
    for kind in METHODS:
        config, stem = small_images(kind), Path(sys.argv[1]) / kind
        torch.save(loss_and_gradients(config, shard), f"{stem}-{shard.rank}.pt")
        train(config, f"{stem}-whole")
        train_with_a_break(config, f"{stem}-resumed")
    dist.destroy_process_group()
