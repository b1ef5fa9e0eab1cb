"""Train the runs that real.py judges, and keep their phase maps in a folder.

    python benchmarks/detection/train_runs.py FOLDER [--first-seed 7000]

It takes about ten minutes on one core, and goes on where it stopped.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from phasescope import load_config, train
from phasescope.geometry.procrustes import phase_map
from phasescope.geometry.regression import linear_r2

ADAM = {"optimizer.kind": "adam", "optimizer.lr": 1e-3, "optimizer.weight_decay": 0.0}

# name: (seeds, changes to the kepler preset)
GROUPS = {
    "α = 0.07, the demo": (24, {}),
    "α = 0.2": (6, {"alpha": 0.2, "epochs": 150}),
    "α = 0.1": (6, {"alpha": 0.1, "epochs": 200}),
    "α = 0.01": (8, {"alpha": 0.01}),
    "Adam, α = 0.1": (6, {"alpha": 0.1, "epochs": 200, **ADAM}),
    "width 8, α = 0.1": (4, {"alpha": 0.1, "epochs": 200, "model.output": 8}),
    "width 32, α = 0.1": (4, {"alpha": 0.1, "epochs": 200, "model.output": 32}),
}


def record(group, seed, file):
    config = load_config("kepler", {**GROUPS[group][1], "seed": seed})
    with tempfile.TemporaryDirectory() as scratch:
        run = train(config, Path(scratch) / "run")
        snapshots = np.array(run)
        r2 = [linear_r2(z, run.probe.latents["L"]) for z in snapshots]
        np.savez(file, group=group, steps=run.steps, distances=phase_map(snapshots), r2=r2)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--first-seed", type=int, default=7000)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for number, (group, (seeds, _)) in enumerate(GROUPS.items()):
        for seed in range(arguments.first_seed, arguments.first_seed + seeds):
            file = arguments.folder / f"group{number}-seed{seed}.npz"
            if not file.exists():
                record(group, seed, file)
                print(f"{group}, seed {seed}", flush=True)


if __name__ == "__main__":
    main()
