"""Whether the PAC-Bayes bound covers the true risk, over whole trainings on simulated rows.

    python benchmarks/pac_bayes_coverage.py [--repeats 50]

The true risk comes from tuples of new rows, drawn straight from the population.
"""

import argparse
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

import phasescope as ps
from phasescope.training.posterior import draw_encoders, training_bound

K, TRUE_DRAWS, TRUE_TUPLES = 5, 100, 200


class Population(NamedTuple):
    """Gaussian classes, each `signal` away from the origin along an axis of its own."""

    design: str
    rows: int
    shares: np.ndarray
    width: int
    signal: float
    prior: str = "zero"

    def inputs(self, labels, rng):
        noise = rng.standard_normal((*labels.shape, self.width), np.float32)
        return noise + self.signal * (labels[..., None] == np.arange(self.width)).astype(np.float32)

    def sample(self, rng):
        if self.design == "iid":
            labels = rng.choice(len(self.shares), self.rows, p=self.shares)
        else:
            counts = np.round(self.rows * self.shares).astype(int)
            labels = np.repeat(np.arange(len(counts)), counts)
        return self.inputs(labels, rng), labels

    def tuples(self, count, rng):
        labels = rng.choice(len(self.shares), (count, K + 2), p=self.shares)
        labels[:, 1] = labels[:, 0]
        while (clash := labels[:, 2:] == labels[:, :1]).any():
            labels[:, 2:][clash] = rng.choice(len(self.shares), clash.sum(), p=self.shares)
        return self.inputs(labels, rng)


_SKEWED = np.arange(1, 17) ** -1.5
POPULATIONS = {
    "4 classes, 6,000 rows": Population("iid", 6000, np.full(4, 0.25), 8, 4.0),
    "16 skewed classes, 3,000 rows": Population("iid", 3000, _SKEWED / _SKEWED.sum(), 16, 6.0),
    "3 unequal classes, 3,000 rows, identity prior": Population(
        "stratified", 3000, np.array([0.5, 0.3, 0.2]), 12, 4.0, "identity"
    ),
    "4 classes, 600 rows of 64 columns": Population("stratified", 600, np.full(4, 0.25), 64, 8.0),
}


def true_risk(run, population, rng):
    errors = []
    for encoder in draw_encoders(run, TRUE_DRAWS):
        tuples = torch.from_numpy(population.tuples(TRUE_TUPLES, rng))
        z = torch.nn.functional.normalize(encoder(tuples.flatten(0, 1))).view(
            TRUE_TUPLES, K + 2, -1
        )
        cosines = (z[:, :1] * z[:, 1:]).sum(dim=2)
        errors.append((cosines[:, 1:].amax(dim=1) >= cosines[:, 0]).float().mean())
    return float(np.mean(errors))


def one_training(population, seed):
    rng = np.random.default_rng([seed, population.rows, population.width])
    inputs, labels = population.sample(rng)
    with tempfile.TemporaryDirectory() as folder:
        np.savez(data := Path(folder, "rows.npz"), embeddings=inputs, labels=labels)
        settings = {"data.path": str(data), "seed": seed, "model.prior": population.prior}
        brief = {"epochs": 1, "batch_size": 48, "optimizer.lr": 0.2}
        run = ps.train(ps.load_config("pac-bayes", settings | brief), Path(folder, "run"))
        bound = training_bound(run, design=population.design, draws=300)
        return bound.training_risk, true_risk(run, population, rng), bound.high


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=50)
    repeats = parser.parse_args().repeats
    print("| Data | Design | Covered | Training risk | True risk | Bound | Least margin |")
    for name, population in POPULATIONS.items():
        training, true, high = np.array([one_training(population, s) for s in range(repeats)]).T
        figures = (training.mean(), true.mean(), high.mean(), (high - true).min())
        cells = (name, population.design, f"{np.sum(high >= true)} of {repeats}")
        print("|", " | ".join([*cells, *(f"{each:.3f}" for each in figures)]), "|", flush=True)
