"""How much sooner a rescue brings the bowl, beside no rescue and two fixed schedules.

    python benchmarks/rescue.py OUT [--seeds 8]

Each fixed schedule has as many strong epochs as the rescue used on that seed. Results are kept in
OUT, so the same command goes on where it stopped.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np

import phasescope as ps
from phasescope.geometry.regression import linear_r2
from phasescope.history import Curve
from phasescope.sweep.timing import first_passage, kaplan_meier
from phasescope.training.assemble import build_task

ALPHAS, STRONG, EPOCHS, EVERY = (0.02, 0.035), 0.3, 200, 2
ARMS = ("rescue", "none", "at the start", "spread evenly")
BOWL_R2, OUT_OF_DISK_R2 = 0.8, 0.5


def changes_of(arm, alpha, strong_epochs):
    if arm == "rescue":
        return {"data.rescue.alpha": STRONG}
    if arm == "none" or not strong_epochs:
        return {}
    if arm == "at the start":
        return {"alpha": STRONG, "data.alpha_schedule": [[strong_epochs, alpha]]}
    strong = set(np.linspace(0, EPOCHS, strong_epochs, endpoint=False).astype(int) + 1)
    schedule = [[epoch, STRONG if epoch in strong else alpha] for epoch in range(1, EPOCHS)]
    return {"data.alpha_schedule": schedule}


def measure(alpha, seed, changes):
    sparing = {"record.every": EVERY, "record.checkpoint_every": 100, "record.weights_every": 100}
    settings = {"alpha": alpha, "seed": seed, "epochs": EPOCHS} | sparing | changes
    config = ps.load_config("kepler", settings)
    task = build_task(config)
    rows = np.delete(np.arange(len(task.probe.groups)), task.probe.outline)
    with tempfile.TemporaryDirectory() as folder:
        run = ps.train(config, folder, task=task)
        r2 = [linear_r2(z[rows], task.probe.latents["L"][rows]) for z in run]
        used = run.scalars["alpha"].values if "alpha" in run.scalars else np.zeros(0)
        return {"epochs": run.steps, "r2": r2, "strong": EVERY * int(np.sum(used == STRONG))}


def results_of(out, alpha, seed):
    results = {}
    for arm in ARMS:
        file = out / f"{alpha}-{seed}-{arm}.json"
        if not file.exists():
            strong_epochs = results["rescue"]["strong"] if results else None
            file.write_text(json.dumps(measure(alpha, seed, changes_of(arm, alpha, strong_epochs))))
        results[arm] = json.loads(file.read_text())
    return results


def row(alpha, arm, runs):
    curves = [Curve(np.array(run["epochs"]), np.array(run["r2"])) for run in runs]
    times = [first_passage(curve, BOWL_R2) for curve in curves]
    reached = sorted(time for time in times if time is not None)
    median = kaplan_meier(times, [EPOCHS] * len(runs)).median
    span = f"{reached[0]:g} to {reached[-1]:g}" if reached else "–"
    stayed = sum(np.median(curve.values[-5:]) > OUT_OF_DISK_R2 for curve in curves)
    cells = (alpha, arm, len(reached), f"{median:g}" if median else "not reached", span, stayed)
    return "| " + " | ".join(map(str, cells)) + " |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seeds", type=int, default=8)
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    seeds = range(100, 100 + arguments.seeds)  # The experiment behind the defaults used 0 to 15.
    found = [{alpha: results_of(arguments.out, alpha, seed) for alpha in ALPHAS} for seed in seeds]
    print("| α | Strong augmentation | Reached the bowl | Median epoch | Range | Out at the end |")
    for alpha in ALPHAS:
        for arm in ARMS:
            print(row(alpha, arm, [each[alpha][arm] for each in found]))
    for alpha in ALPHAS:
        print(f"Strong epochs at α = {alpha}:", [each[alpha]["rescue"]["strong"] for each in found])
