"""A Kepler training step with recording, against a plain torch loop, on one thread.

Both take the same batches through the same network, loss and optimiser, and embed the probe after
each epoch. Only phasescope also writes snapshots, weights and checkpoints, and scores the probe.
"""

import argparse
import tempfile
import time

import numpy as np
import torch
from torch.nn.functional import cross_entropy

from phasescope import load_config, train
from phasescope.training import Shard
from phasescope.training.kinds import build_method, build_task


def plain_loop(config):
    """The wall-clock time at the end of each epoch."""
    task, settings = build_task(config), config.optimizer
    model, batches = build_method(config, task.input_shape).encoder, task.batches(0, Shard())
    sgd = torch.optim.SGD(
        model.parameters(), settings.lr, settings.momentum, weight_decay=settings.weight_decay
    )
    targets, snapshots, clock = torch.arange(config.batch_size), [], []
    for _ in range(config.epochs):
        for _ in range(task.steps_per_epoch):
            first, second = next(batches).views
            logits = -torch.cdist(model(first), model(second)) / config.method.temperature
            sgd.zero_grad()
            cross_entropy(logits, targets).backward()
            sgd.step()
        with torch.no_grad():
            snapshots.append(model(task.probe_inputs).numpy())
        clock.append(time.perf_counter())
    return clock


def phasescope_loop(config):
    clock = []
    with tempfile.TemporaryDirectory() as folder:
        train(config, folder, until=lambda *_: clock.append(time.perf_counter()))
    return clock[1:]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=21)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    torch.set_num_threads(1)
    config = load_config("kepler", {"epochs": options.epochs, "optimizer.warmup_epochs": 0})
    steps = (config.epochs - 1) * (config.data.orbits // config.batch_size)

    # The first epoch, which loads and compiles, is left out.
    loops = {"plain torch": plain_loop, "phasescope": phasescope_loop}
    seconds = [[np.ptp(loop(config)) for loop in loops.values()] for _ in range(options.repeats)]
    step_ms = np.median(seconds, axis=0) / steps * 1e3
    print("| Loop | ms a step | Speed |\n|---|--:|--:|")
    for name, ms in zip(loops, step_ms, strict=True):
        print(f"| {name} | {ms:.2f} | {step_ms[0] / ms:.1f}× |")


if __name__ == "__main__":
    main()
