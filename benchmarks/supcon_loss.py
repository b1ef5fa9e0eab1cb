"""α-SupCon against pytorch-metric-learning and plain torch: forward and backward on one thread.

    python benchmarks/supcon_loss.py                  # batch 4,096
    python benchmarks/supcon_loss.py --batch 16384    # minutes, and the peers need 12 GB

Each contender runs in a fresh process, so that its peak memory is its own. Time is CPU time.
"""

import argparse
import multiprocessing
import resource
import sys
import time

import torch

from phasescope.losses import SupCon

TEMPERATURE = 0.2
# Repeat a fast contender until this much time is spent, and keep its best.
SECONDS_OF_REPEATS = 2.0


def plain_supcon(z, labels):
    z = torch.nn.functional.normalize(z)
    itself = torch.eye(len(z), dtype=torch.bool)
    log_chances = (z @ z.T / TEMPERATURE).masked_fill(itself, -torch.inf).log_softmax(dim=1)
    positives = (labels[:, None] == labels) & ~itself
    counts = positives.sum(dim=1)
    sums = log_chances.masked_fill(~positives, 0).sum(dim=1)
    return -(sums / counts.clamp(min=1))[counts > 0].mean()


def metric_learning():
    from pytorch_metric_learning.losses import SupConLoss

    return SupConLoss(TEMPERATURE)


CONTENDERS = {
    "pytorch-metric-learning": metric_learning,
    "plain torch": lambda: plain_supcon,
    "phasescope, α = 1": lambda: SupCon(TEMPERATURE),
    "phasescope, α = 0.5": lambda: SupCon(TEMPERATURE, alpha=0.5),
}


def peak_megabytes():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def measure(name, batch, width, classes):
    torch.set_num_threads(1)
    torch.manual_seed(0)
    z, labels = torch.randn(batch, width, requires_grad=True), torch.randint(classes, (batch,))
    criterion = CONTENDERS[name]()
    criterion(z[:64], labels[:64] % 8).backward()
    before, times = peak_megabytes(), []
    while sum(times) < SECONDS_OF_REPEATS:
        start = time.process_time()
        loss = criterion(z, labels)
        loss.backward()
        times.append(time.process_time() - start)
    return min(times), peak_megabytes() - before, loss.item()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--batch", type=int, nargs="+", default=[4096])
    parser.add_argument("--width", type=int, default=128)
    parser.add_argument("--classes", type=int, default=1000)
    options = parser.parse_args()

    print("| Batch | Loss | ms | Extra MB | Against the library | Against plain torch | Value |")
    print("|---|---|---|---|---|---|---|")
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for batch in options.batch:
            sizes = (batch, options.width, options.classes)
            results = {name: pool.apply(measure, (name, *sizes)) for name in CONTENDERS}
            library, plain = (results[name][0] for name in list(CONTENDERS)[:2])
            for name, (seconds, megabytes, value) in results.items():
                print(
                    f"| {batch:,} | {name} | {1000 * seconds:,.0f} | {megabytes:,.0f} "
                    f"| {library / seconds:.1f}× | {plain / seconds:.1f}× | {value:.5f} |"
                )


if __name__ == "__main__":
    main()
