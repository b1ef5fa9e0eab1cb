"""Check phasescope on a real accelerator, and print figures for docs/reference/scaling.md.

    make gpu-check ARGS="--data FOLDER"

It compares the losses and every method with the CPU, tries mixed precision and resuming, and then
trains the CIFAR-10 preset for a few minutes. Without --data that downloads 170 MB.
"""

import argparse
import math
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import torch

import phasescope as ps
from phasescope.training import devices
from phasescope.training.config import parse_changes
from tests.training.every_method import distance, every_config, train_in_two_parts

# Of a result's size. Half precision keeps two or three digits, and a few updates add to the error.
TOLERANCE, HALF_TOLERANCE = 2e-3, 0.1
# These draw random numbers on the device, whose generator is not the CPU's.
RANDOM_ON_DEVICE = ("supcon", "pac-bayes")


def check_losses(device, rows):
    """Each loss and its gradient, against float64 on the CPU."""
    z, labels = torch.randn(2, rows, 32), torch.arange(rows) % 10
    draws = torch.rand(rows)
    losses = {
        "InfoNCE, Euclidean": lambda z: ps.losses.InfoNCE()(*z),
        "InfoNCE, cosine": lambda z: ps.losses.InfoNCE(0.1, "cosine", True)(*z, labels),
        "SupCon": lambda z: ps.losses.SupCon()(z[0], labels),
        # In a small batch, so that rounding does not swap two classmates' ranks.
        "SupCon at α = 0.5": lambda z: ps.losses.SupCon(alpha=0.5)(
            z[0, :64], labels[:64], draws[:64]
        ),
        "VICReg": lambda z: ps.losses.VICReg()(*z),
        "Barlow Twins": lambda z: ps.losses.BarlowTwins()(*z),
    }
    for name, loss in losses.items():
        results = []
        for inputs in (z.double(), z.clone().to(device)):
            value = loss(inputs.requires_grad_())
            results.append([value.detach().cpu(), torch.autograd.grad(value, inputs)[0].cpu()])
        errors = [(b - a).norm() / a.norm() for a, b in zip(*results, strict=True)]
        yield name, float(torch.stack(errors).max()), TOLERANCE


def check_methods(device, folder, only):
    """A run that is stopped and resumed on the device, against an unbroken one."""
    for name, config in every_config(folder).items():
        if only and name not in only:
            continue
        if device.type == "mps" and config.model.kind == "linear":
            continue  # It is in float64.
        there = config.updated({"device": device.type})
        run = train_in_two_parts(there, folder / name / "parts")
        reference = ps.train(there if name in RANDOM_ON_DEVICE else config, folder / name / "whole")
        limit = TOLERANCE if config.precision == "float32" else HALF_TOLERANCE
        yield f"{name}, resumed", distance(run, reference), limit


def train_for(seconds, config, folder):
    """Train until the first snapshot after `seconds`, and measure the steps between snapshots."""
    start, ticks, waits = time.monotonic(), [], []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")

        def tick(_):
            ticks.append(time.monotonic())
            waits.append(sum("synchroniz" in str(warning.message) for warning in caught))
            caught.clear()

        def out_of_time(epoch, _):
            return epoch > 0 and time.monotonic() - start > seconds

        if on_cuda := config.device == "cuda":
            torch.cuda.set_sync_debug_mode("warn")
        run = ps.train(config, folder, on_progress=tick, until=out_of_time)
        if on_cuda:
            torch.cuda.set_sync_debug_mode("default")
    return run, float(np.median(np.diff(ticks))), int(np.median(waits))


def report_training(arguments, device, folder):
    changes = parse_changes(arguments.set) | {"device": arguments.device}
    config = ps.load_config("cifar10", {"data.path": arguments.data, "record.every": 1} | changes)
    run, seconds, waits = train_for(60 * arguments.minutes, config, folder)
    loss = run.scalars["loss"].values
    print(f"\n{arguments.data}, {config.precision} precision, batches of {config.batch_size}:")
    print(f"  {config.batch_size / seconds:,.0f} images a second, in the median step")
    print(
        f"  {run.steps[-1]:g} epochs, over which the loss went from {loss[0]:.3f} to {loss[-1]:.3f}"
    )
    if device.type == "cuda":
        print(f"  {torch.cuda.max_memory_allocated() / 2**30:.1f} GiB of memory at the peak")
        yield "host waits in the median step", waits, 1
    yield "change of the loss in training", loss[-1] - loss[0] if len(loss) > 1 else math.nan, 0


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", choices=["cuda", "mps", "cpu"])
    parser.add_argument("--data", default="cifar10", help="a folder, or a data set's name")
    parser.add_argument("--minutes", type=float, default=4, help="how long to train for")
    parser.add_argument("--rows", type=int, default=4096, help="the batch that losses are tried on")
    parser.add_argument("--only", nargs="*", default=[], help="the methods to try; by default all")
    parser.add_argument("--set", nargs="*", default=[], help="changes to the cifar10 preset")
    arguments = parser.parse_args(argv)
    device = devices.pick_device(arguments.device)
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    print(f"{name}, torch {torch.__version__}, phasescope {ps.__version__}\n")
    torch.manual_seed(0)

    def failures(checks):
        count = 0
        for what, found, limit in checks:
            count += not found <= limit
            print(
                f"{'ok' if found <= limit else 'FAILED':<7}{what}: {found:.2g} (at most {limit:g})"
            )
        return count

    with tempfile.TemporaryDirectory() as scratch:
        # By default, CUDA's convolutions round float32 to about three digits.
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            failed = failures(check_losses(device, arguments.rows))
            failed += failures(check_methods(device, Path(scratch), arguments.only))
        failed += failures(report_training(arguments, device, Path(scratch, "cifar10")))
    return f"{failed} checks failed" if failed else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except ps.InputError as error:
        sys.exit(f"error: {error}")
