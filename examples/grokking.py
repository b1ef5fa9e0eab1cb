"""A network that memorises modular addition and only later understands it, analysed afterwards.

    python examples/grokking.py runs/grokking

The loop knows nothing of phasescope: it saves one .npy file a step and a CSV log. The report shows
the two side by side: held-out accuracy jumps, while the logits behind it drift smoothly.
"""

import argparse
import csv
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch
from torch import nn

MODULUS = 31

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("out", type=Path)
parser.add_argument("--steps", type=int, default=2000)
parser.add_argument("--seed", type=int, default=0)
options = parser.parse_args()
(options.out / "snapshots").mkdir(parents=True)

torch.manual_seed(options.seed)
pairs = torch.cartesian_prod(torch.arange(MODULUS), torch.arange(MODULUS))
inputs = nn.functional.one_hot(pairs).flatten(1).float()
sums = pairs.sum(dim=1) % MODULUS
train, test = torch.randperm(len(pairs)).chunk(2)
np.save(options.out / "sums.npy", sums[test].numpy())

first, second = nn.Linear(2 * MODULUS, 128, bias=False), nn.Linear(128, MODULUS, bias=False)
weights = [first.weight, second.weight]
for weight in weights:
    weight.data *= 4  # Large weights memorise first; weight decay then finds the rule.
optimizer = torch.optim.AdamW(weights, lr=3e-3, betas=(0.9, 0.98), weight_decay=1.0)


def logits(rows):
    return second(first(inputs[rows]).square())


def accuracy(rows):
    return (logits(rows).argmax(dim=1) == sums[rows]).float().mean().item()


with (options.out / "log.csv").open("w", newline="") as file:
    log = csv.writer(file)
    log.writerow(["step", "train_loss", "train_accuracy", "test_accuracy"])
    for step in range(options.steps + 1):
        loss = nn.functional.cross_entropy(logits(train), sums[train])
        if step % 20 == 0:
            log.writerow([step, loss.item(), accuracy(train), accuracy(test)])
            np.save(options.out / f"snapshots/step_{step}.npy", logits(test).detach().numpy())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

arguments = ["analyze", "log.csv", "snapshots", "--labels", "sums.npy", "--out", "analysis"]
subprocess.run([sys.executable, "-m", "phasescope", *arguments], cwd=options.out, check=True)
