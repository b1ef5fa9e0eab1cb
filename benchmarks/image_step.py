"""A training step of the small image presets on a CPU, against a plain float32 torch loop.

    python benchmarks/image_step.py FOLDER [--epochs 30]

FOLDER holds CIFAR-10. Both loops start from the same weights, and take the same batches, with the
same augmentation, through the same network, loss and optimiser. The plain one leaves torch's
defaults as they are. The accuracy is that of a vote of the 10 nearest images of the probe.
"""

import argparse
import tempfile
import time
from unittest.mock import patch

import numpy as np
import torch
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from torch.nn.functional import cross_entropy, normalize

from phasescope import load_config, train
from phasescope.core.accelerators import TRAITS
from phasescope.training import Shard
from phasescope.training.devices import autocast_type
from phasescope.training.kinds import build_method, build_task
from phasescope.training.schedule import Schedule

PRESETS = ["cifar10-small", "cifar10-simclr-small"]


def plain_loss(z, labels, method):
    itself = torch.eye(len(z), dtype=torch.bool)
    if method.kind == "simclr":
        logits = (-torch.cdist(z, z) / method.temperature).masked_fill(itself, -torch.inf)
        return cross_entropy(logits, torch.arange(len(z)).roll(len(z) // 2))
    logits = (normalize(z) @ normalize(z).T / method.temperature).masked_fill(itself, -1e9)
    positives = (labels[:, None] == labels) & ~itself
    return -((logits.log_softmax(1) * positives).sum(1) / positives.sum(1).clamp(min=1)).mean()


@patch.dict(TRAITS, cpu=TRAITS["cpu"]._replace(layout=torch.contiguous_format))
def plain_loop(config, task):
    """The time at the end of each step, and the probe's last embeddings."""
    model, settings = build_method(config, task.input_shape).encoder, config.optimizer
    adam = torch.optim.AdamW(model.parameters(), weight_decay=settings.weight_decay)
    schedule, clock = Schedule(config, task.steps_per_epoch), []
    for step, batch in zip(range(schedule.steps), task.batches(0, Shard()), strict=False):
        adam.param_groups[0]["lr"] = schedule.rate(step)
        adam.zero_grad()
        plain_loss(model(torch.cat(batch.views)), batch.labels, config.method).backward()
        adam.step()
        clock.append(time.process_time())
    with torch.no_grad():
        return clock, torch.cat([model.eval()(images) for images in task.probe_inputs]).numpy()


def phasescope_loop(config, task):
    clock = []
    with tempfile.TemporaryDirectory() as folder:
        run = train(
            config, folder, task=task, on_progress=lambda _: clock.append(time.process_time())
        )
        return clock, run[-1]


def measure(loop, config):
    """The CPU time of the median step in milliseconds, and the accuracy at the end."""
    task = build_task(config)
    clock, z = loop(config, task)
    metric = "euclidean" if config.method.kind == "simclr" else "cosine"
    scores = cross_val_score(KNeighborsClassifier(10, metric=metric), z, task.probe.labels.codes)
    return 1e3 * np.median(np.diff(clock)), scores.mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the folder of CIFAR-10's batches")
    parser.add_argument("--presets", nargs="+", default=PRESETS)
    parser.add_argument("--epochs", type=int, help="by default, each preset's own")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    torch.set_num_threads(1)
    mixed = autocast_type("mixed", torch.device("cpu")) or torch.float32
    print(f"{torch.cpu.get_capabilities()['cpu_name']}, where mixed precision is {mixed}\n")
    print("| Preset | Loop | ms a step | Speed | Accuracy in each seed |\n|---|---|--:|--:|---|")
    loops = {"plain torch": plain_loop, "phasescope": phasescope_loop}
    for preset in options.presets:
        config = load_config(preset, {"data.path": options.data, "device": "cpu"})
        epochs = options.epochs or config.epochs
        config = config.updated({"epochs": epochs, "record.every": epochs})
        seeds = [config.updated({"seed": seed}) for seed in range(options.seeds)]
        times, scores = np.transpose([[measure(f, each) for f in loops.values()] for each in seeds])
        times = np.median(times, axis=1)
        for name, ms, accuracies in zip(loops, times, scores, strict=True):
            listed = " / ".join(f"{accuracy:.0%}" for accuracy in accuracies)
            print(
                f"| `{preset}` | {name} | {ms:.0f} | {times[0] / ms:.2f}× | {listed} |", flush=True
            )


if __name__ == "__main__":
    main()
