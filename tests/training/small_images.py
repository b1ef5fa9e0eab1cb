"""Image runs that take a moment. Under torchrun, this file is each of two processes."""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch
import torch.distributed as dist

from phasescope.training import train
from phasescope.training.config import load_config
from phasescope.training.devices import placement, process_group
from phasescope.training.interfaces import Shard
from phasescope.training.kinds import build_method, build_task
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


def other_configs(folder):
    """The losses of other data, and gradient caching with batch norm."""
    rng, rows, swings = np.random.default_rng(0), folder / "rows.npz", folder / "swings.npy"
    np.savez(rows, embeddings=rng.normal(size=(80, 5)), labels=np.arange(80) % 4)
    np.save(swings, rng.normal(size=(40, 10, 2)))
    labelled = {"data.path": str(rows), "batch_size": 32, "model.hidden": [8]}
    linear = {"data.sampling": "normal"}
    regression = {"method.kind": "regression", "method.target": np.eye(4).tolist()}
    return {
        "chunks": small_images("simclr", chunk_size=4),
        "conserved": load_config("trajectories", {"data.path": str(swings), "batch_size": 16}),
        "u-statistic": load_config("u-statistic", labelled),
        "sub-sampled": load_config("sub-sampled", labelled),
        "pac-bayes": load_config("pac-bayes", labelled),
        "triplet": load_config("linear", linear),
        "regression": load_config("linear", linear | regression),
    }


def loss_and_gradients(config, shard=None):
    shard, task = shard or Shard(), build_task(config)
    method = build_method(config, task.input_shape)
    method.prepare(task)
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


def main(shard):
    for kind in METHODS:
        config, stem = small_images(kind), Path(sys.argv[1]) / kind
        torch.save(loss_and_gradients(config, shard), f"{stem}-{shard.rank}.pt")
        train(config, f"{stem}-whole")
        train_with_a_break(config, f"{stem}-resumed")
    with tempfile.TemporaryDirectory() as scratch:
        for name, config in other_configs(Path(scratch)).items():
            torch.save(loss_and_gradients(config, shard), f"{sys.argv[1]}/{name}-{shard.rank}.pt")


if __name__ == "__main__":
    own = Shard(placement().rank, placement().world)
    with process_group(own):
        main(own)
