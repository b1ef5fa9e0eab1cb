"""How well ContrastiveEncoder's defaults find known conserved quantities, beside no training.

    python benchmarks/trajectories.py DATA [--seeds 3]

DATA holds lu_kepler_reference/planar_orbits_400_200.npz (Lu, Dangovski and Soljačić 2023) and
double_pendulum_measured/free_swing.npz (Kaheman et al. 2022). A seed takes about 20 s.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score

import phasescope as ps
from phasescope.training.kinds import build_method
from phasescope.training.new_data import StateEncoder

WIDE = 64


def untrained(fitted, width=None):
    """The fitted encoder's network with its first weights, and optionally more outputs."""
    trained = fitted.encoder_
    config = trained.config.updated({"model.output": width} if width else {})
    network = build_method(config, (trained.inputs,)).encoder
    return StateEncoder(network, config, trained.inputs, trained.features)


def kepler_scores(embed, states, targets, held):
    """R² of each target: orbit means in sample, held-out orbit means, held-out single states."""

    def score(z, y, fitted_on, scored_on):
        predicted = LinearRegression().fit(z[fitted_on], y[fitted_on]).predict(z[scored_on])
        return r2_score(y[scored_on], predicted, multioutput="raw_values")

    orbits, each, columns = states.shape
    z = embed(states.reshape(-1, columns)).astype(float)
    means, every = z.reshape(orbits, each, -1).mean(axis=1), np.ones(orbits, bool)
    return [
        score(means, targets, every, every),
        score(means, targets, ~held, held),
        score(z, targets.repeat(each, axis=0), ~held.repeat(each), held.repeat(each)),
    ]


def kepler(path, seed):
    with np.load(path) as file:
        states, (_, momentum, angle, _, axis) = file["data"], file["params"].T
    targets = np.column_stack([axis * np.cos(angle), axis * np.sin(angle), momentum])
    fitted = ps.ContrastiveEncoder(random_state=seed).fit(path)
    held = np.isin(np.arange(len(states)), np.array(fitted.held_out_, int))
    encoders = {
        "Trained, 3 outputs": fitted.encoder_,
        "Trained, `straighten=0`": ps.ContrastiveEncoder(straighten=0, random_state=seed)
        .fit(path)
        .encoder_,
        "Untrained, 3 outputs": untrained(fitted),
        f"Untrained, {WIDE} outputs": untrained(fitted, WIDE),
        "No network: the 4 columns": lambda states: states,
    }
    return {name: kepler_scores(embed, states, targets, held) for name, embed in encoders.items()}


def pendulum(path, seed):
    """|Spearman| between the one output and time, on single states of held-out windows."""
    with tempfile.TemporaryDirectory() as folder:
        ps.ContrastiveEncoder(1, out=folder, random_state=seed).fit(path)
        run = ps.Run(folder)
        times = run.probe.latents["time"]
        snapshots = {"Trained, 1 output": run[-1], "Untrained, 1 output": run[0]}
    return {name: abs(spearmanr(z[:, 0], times).statistic) for name, z in snapshots.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    seeds = range(arguments.seeds)

    path = arguments.data / "lu_kepler_reference" / "planar_orbits_400_200.npz"
    runs = [kepler(path, seed) for seed in seeds]
    print(f"R² of a·cos φ₀, a·sin φ₀ and L; mean of {len(seeds)} seeds\n")
    print("| Encoder | Orbit means, all | Orbit means, held out | Single states, held out |")
    print("|---|---|---|---|")
    for name in runs[0]:
        means = np.mean([run[name] for run in runs], axis=0)
        print(f"| {name} |", " | ".join(", ".join(f"{r2:.3f}" for r2 in row) for row in means), "|")
    worst = np.min([run["Trained, 3 outputs"][0] for run in runs], axis=0)
    print(f"\nWorst seed, trained, all orbit means: {', '.join(f'{r2:.3f}' for r2 in worst)}")

    path = arguments.data / "double_pendulum_measured" / "free_swing.npz"
    runs = [pendulum(path, seed) for seed in seeds]
    print("\n| Encoder | Absolute Spearman correlation with time, by seed |\n|---|---|")
    for name in runs[0]:
        print(f"| {name} |", ", ".join(f"{run[name]:.3f}" for run in runs), "|")


if __name__ == "__main__":
    main()
