"""Train small self-supervised runs on CIFAR-10, good and bad, and measure their true quality.

    python benchmarks/choosing/self_supervised.py CIFAR_FOLDER RUNS [--size full --device cuda]

Each run becomes RUNS/NAME.npz, which `phasescope analyze` reads: the backbone's embeddings of 1,000
labelled images that it never trained on, and the loss. RUNS/truth.csv gives the accuracy of
scikit-learn's kNN and linear classifiers at the same steps, fitted on 5,000 other held-out images
and tested on 4,000 more. At the default size it takes about a quarter of an hour on one core.
Finished runs are kept, so an interrupted command goes on with the rest.
"""

import argparse
import copy
import math
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits
from torch import nn
from torch.nn.functional import cosine_similarity, cross_entropy, interpolate, mse_loss, normalize

from phasescope.training.data.images import open_images
from phasescope.training.data.images.augment import DRAWS_PER_VIEW, simclr_view

FIRST_SEED = 2100
READINGS = 15
WIDTH = 64
# Features are stored in half precision, which those of a run that blows up would overflow.
LARGEST = torch.finfo(torch.float16).max
# The shares of the images in the probe, and in those that the classifiers fit and are tested on.
PROBE, FITTED, TESTED = 0.02, 0.1, 0.08


class Size(NamedTuple):
    pixels: int
    convolutions: list  # The channels and the stride of each.
    steps: int
    batch: int


SIZES = {
    "full": Size(32, [(32, 1), (64, 2), (128, 2), (128, 2), (WIDTH, 1)], 1200, 256),
    "small": Size(16, [(16, 2), (32, 2), (WIDTH, 1)], 600, 128),
}


@dataclass(frozen=True)
class Settings:
    rate: float = 2e-3
    decay: float = 1e-4
    images: int | None = None
    min_area: float = 0.25
    colour: float = 0.5
    # The strength of a random pattern that both views of an image share, and that gives them away.
    shortcut: float = 0.0
    mismatched: bool = False
    stop_gradient: bool = True
    predictor: bool = True
    variance: float = 25.0
    covariance: float = 1.0


@dataclass(frozen=True)
class Recipe:
    """A method, and the changes to its settings that apply from a share of the run onward."""

    method: str
    changes: dict = field(default_factory=dict)
    start: float = 0.0


WEAK = {"min_area": 0.95, "colour": 0.0}
RECIPES = {
    **{name: Recipe(name) for name in ("simclr", "vicreg", "barlow", "simsiam", "byol")},
    "simclr_slow": Recipe("simclr", {"rate": 3e-5}),
    "simclr_few_images": Recipe("simclr", {"images": 512}),
    "simclr_weak": Recipe("simclr", WEAK),
    "vicreg_weak": Recipe("vicreg", WEAK),
    "byol_weak": Recipe("byol", WEAK),
    "barlow_weakened": Recipe("barlow", WEAK, 0.4),
    "simclr_shortcut": Recipe("simclr", {"shortcut": 0.25}),
    "simclr_late_shortcut": Recipe("simclr", {"shortcut": 0.25}, 0.4),
    "vicreg_late_shortcut": Recipe("vicreg", {"shortcut": 0.25}, 0.5),
    "barlow_late_shortcut": Recipe("barlow", {"shortcut": 0.5}, 0.3),
    "simsiam_no_stop": Recipe("simsiam", {"stop_gradient": False}),
    "simsiam_late_no_stop": Recipe("simsiam", {"stop_gradient": False}, 0.5),
    "byol_late_no_predictor": Recipe("byol", {"predictor": False}, 0.4),
    "vicreg_no_covariance": Recipe("vicreg", {"covariance": 0.0}, 0.3),
    "vicreg_no_variance": Recipe("vicreg", {"variance": 0.0}, 0.5),
    "simclr_heavy_decay": Recipe("simclr", {"decay": 20.0}, 0.4),
    "barlow_mismatched": Recipe("barlow", {"mismatched": True}, 0.6),
    "simclr_blowup": Recipe("simclr", {"rate": 2.0}, 0.7),
    "vicreg_blowup": Recipe("vicreg", {"rate": 1.0}, 0.9),
}


def backbone(convolutions):
    layers, inputs = [], 3
    for outputs, stride in convolutions:
        convolution = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        layers += [convolution, nn.BatchNorm2d(outputs), nn.ReLU()]
        inputs = outputs
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten())


def head(inputs, hidden, outputs=128):
    layers = nn.Linear(inputs, hidden), nn.BatchNorm1d(hidden), nn.ReLU()
    return nn.Sequential(*layers, nn.Linear(hidden, outputs))


def two_views(images, settings):
    """The first view of every image, followed by the second."""
    device, rows = images.device, len(images)
    both = torch.cat([images, images.roll(1, 0) if settings.mismatched else images])
    draws = torch.rand(2 * rows, DRAWS_PER_VIEW, device=device)
    views = simclr_view(both, draws, min_area=settings.min_area, colour=settings.colour, blur=False)
    if settings.shortcut:
        pattern = interpolate(torch.randn(rows, 3, 2, 2, device=device), size=4)
        views += settings.shortcut * pattern.repeat(2, 1, views.shape[2] // 4, views.shape[3] // 4)
    return views


def objective(method, z, predicted, target, settings):
    """The loss of 2N projections. `predicted` and `target` are used by SimSiam and BYOL."""
    rows, first, second = len(z) // 2, *z.chunk(2)
    if method == "simclr":
        logits = (normalize(z) @ normalize(z).T / 0.2).fill_diagonal_(-torch.inf)
        return cross_entropy(logits, torch.arange(len(z), device=z.device).roll(rows))
    if method in ("simsiam", "byol"):
        target = target.detach() if settings.stop_gradient else target
        return -cosine_similarity(predicted, target.roll(rows, 0)).mean()
    identity = torch.eye(z.shape[1], device=z.device)
    if method == "barlow":
        first, second = ((v - v.mean(0)) / (v.std(0) + 1e-5) for v in (first, second))
        errors = (first.T @ second / rows - identity) ** 2
        return (errors * (0.02 + 0.98 * identity)).sum()
    centred = z - z.mean(0)
    covariance = centred.T @ centred / len(z)
    return (
        25 * mse_loss(first, second)
        + settings.variance * (1 - (covariance.diagonal() + 1e-4).sqrt()).relu().mean()
        + settings.covariance * 2 * (covariance * (1 - identity)).square().sum() / z.shape[1]
    )


def training(recipe, images, size):
    """Yield the step, the backbone and the mean loss: at the start, and at each reading."""
    steps, batch = size.steps, size.batch
    network = nn.Sequential(backbone(size.convolutions), head(WIDTH, 256))
    network.to(images.device, memory_format=torch.channels_last)
    teacher, predictor = copy.deepcopy(network), head(128, 64).to(images.device)
    optimizer = torch.optim.AdamW([*network.parameters(), *predictor.parameters()], fused=True)
    losses = []
    yield 0, network[0], math.nan
    for step in range(1, steps + 1):
        settings = replace(Settings(), **recipe.changes if step > recipe.start * steps else {})
        rate = settings.rate * min(20 * step / steps, 1 - 0.8 * step / steps)
        optimizer.param_groups[0].update(lr=rate, weight_decay=settings.decay)
        rows = torch.randperm(len(images[: settings.images]), device=images.device)[:batch]
        views = two_views(images[rows], settings)
        predicted = target = z = network.train()(views)
        if recipe.method in ("simsiam", "byol") and settings.predictor:
            predicted = predictor(z)
        if recipe.method == "byol":
            with torch.no_grad():
                for slow, fast in zip(teacher.parameters(), network.parameters(), strict=True):
                    slow.lerp_(fast, 0.02)
                target = teacher(views)
        loss = objective(recipe.method, z, predicted, target, settings)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.detach())
        if step % (steps // READINGS) == 0:
            yield step, network[0], torch.stack(losses).mean().item()
            losses.clear()


def accuracies(fitted, tested):
    """Each argument is a pair of embeddings and labels."""
    classifiers = {
        "knn": KNeighborsClassifier(20, metric="cosine"),
        "linear": make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000, tol=1e-3)),
    }
    return {name: each.fit(*fitted).score(*tested) for name, each in classifiers.items()}


@cache
def load(folder, device, pixels):
    """The images and labels of the probe, of the classifiers' two sets, and of training."""
    found = open_images(folder, size=pixels)
    order = np.random.default_rng(0).permutation(len(found))
    ends = np.round(np.cumsum([PROBE, FITTED, TESTED]) * len(found)).astype(int)
    images = torch.from_numpy(found.source).to(device).permute(0, 3, 1, 2) / 255
    return [(images[rows], found.labels.codes[rows]) for rows in np.split(order, ends)]


@threadpool_limits.wrap(1)
def make_run(arguments, name):
    size = SIZES[arguments.size]
    *held_out, (images, _) = load(arguments.data, arguments.device, size.pixels)
    torch.manual_seed(FIRST_SEED + list(RECIPES).index(name))
    readings, snapshots = [], []
    for step, model, loss in training(RECIPES[name], images, size):
        with torch.no_grad():
            probe, *others = [
                (model.eval()(x).clamp(max=LARGEST).cpu().numpy(), labels) for x, labels in held_out
            ]
        snapshots.append(probe[0].astype(np.float16))
        readings.append({"run": name, "step": step, "loss": loss, **accuracies(*others)})
    table = pd.DataFrame(readings)
    arrays = {"embeddings": snapshots, "labels": probe[1], "steps": table.step, "loss": table.loss}
    np.savez_compressed(arguments.out / f"{name}.npz", **arrays)
    # The truth is written last, so it marks the run as finished.
    table.drop(columns="loss").to_csv(truth_file(arguments.out, name), index=False)
    print(f"{name}: kNN accuracy", *(f"{value:.2f}" for value in table.knn), flush=True)


def truth_file(out, name):
    return out / "truth" / f"{name}.csv"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of CIFAR-10's batches")
    parser.add_argument("out", type=Path, help="the folder for the runs")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--jobs", type=int, default=1, help="how many runs to train at once")
    parser.add_argument("--size", choices=SIZES, default="small", help="small suits a CPU")
    arguments = parser.parse_args()
    (arguments.out / "truth").mkdir(parents=True, exist_ok=True)
    missing = [name for name in RECIPES if not truth_file(arguments.out, name).exists()]
    with ProcessPoolExecutor(arguments.jobs, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(partial(make_run, arguments), missing))
    truth = pd.concat(pd.read_csv(truth_file(arguments.out, name)) for name in RECIPES)
    truth.to_csv(arguments.out / "truth.csv", index=False)


if __name__ == "__main__":
    main()
