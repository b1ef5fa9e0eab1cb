"""How much sooner a rescue brings the bowl, beside no rescue and a fixed schedule.

    python benchmarks/rescue.py OUT [--seeds 8]

The fixed schedule begins with as many strong epochs as the rescue used on that seed. Runs are kept
in OUT, so the same command goes on where it stopped.
"""

import argparse
from pathlib import Path

import numpy as np

import phasescope as ps
from phasescope.analysis.sample import example_rows
from phasescope.core.history import Curve
from phasescope.geometry.regression import linear_r2
from phasescope.papers.physics.sweeps import FIRST_SEED, sparing
from phasescope.training.order_parameter import first_passage
from phasescope.training.sweep.sentences import describe_median
from phasescope.training.sweep.timing import kaplan_meier

ALPHAS, STRONG, EVERY = (0.02, 0.035), 0.3, 2
# A run without help gets longer, and ends once it is in the bowl.
EPOCHS, UNAIDED_EPOCHS = 200, 1000
# Halfway between the phases. The paper's 0.8 would be unfair to the unaided runs, as under weak
# augmentation the bowl levels off below it.
BOWL_R2 = 0.5


def r2_curve(run):
    momentum = run.probe.latents["L"]
    rows = example_rows(run.probe, len(momentum))
    return Curve(np.array(run.steps), np.array([linear_r2(z[rows], momentum[rows]) for z in run]))


def trained(folder, settings):
    return ps.train(sparing(ps.load_config("kepler", settings), EVERY), folder, resume=True)


def unaided(folder, settings):
    """Trained 100 epochs at a time, until it is in the bowl."""
    run = ps.Run(folder) if folder.exists() else trained(folder, settings | {"epochs": 100})
    while run.steps[-1] < UNAIDED_EPOCHS and first_passage(r2_curve(run), BOWL_R2) is None:
        run = trained(folder, settings | {"epochs": int(run.steps[-1] // 100 + 1) * 100})
    return run


def compare(out, alpha, seed):
    """The R² of L in each arm, and the epochs of strong augmentation."""
    name, settings = f"alpha={alpha}_seed={seed}", {"alpha": alpha, "seed": seed, "epochs": EPOCHS}
    rescued = trained(out / "rescue/runs" / name, settings | {"data.rescue.alpha": STRONG})
    strong = EVERY * int(np.sum(rescued.scalars["alpha"].values == STRONG))
    schedule = {"alpha": STRONG, "data.alpha_schedule": [[strong, alpha]]} if strong else {}
    runs = {
        "None": unaided(out / "none/runs" / name, settings),
        "Rescue": rescued,
        "Fixed, at the start": trained(out / "fixed/runs" / name, settings | schedule),
    }
    return {arm: r2_curve(run) for arm, run in runs.items()}, strong


def row(alpha, arm, curves):
    times = [first_passage(curve, BOWL_R2) for curve in curves]
    timing = kaplan_meier(times, [curve.steps[-1] for curve in curves])
    there = sum(np.interp(EPOCHS, *curve) > BOWL_R2 for curve in curves)
    cells = (alpha, arm, f"{timing.transitioned} of {timing.runs}", describe_median(timing), there)
    return "| " + " | ".join(map(str, cells)) + " |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seeds", type=int, default=8)
    arguments = parser.parse_args()
    seeds = range(FIRST_SEED, FIRST_SEED + arguments.seeds)
    found = [{alpha: compare(arguments.out, alpha, seed) for alpha in ALPHAS} for seed in seeds]
    print(f"| α | Strong augmentation | Reached the bowl | Median epoch | In it at {EPOCHS} |")
    for alpha in ALPHAS:
        arms, strong = zip(*(each[alpha] for each in found), strict=True)
        for arm in arms[0]:
            print(row(alpha, arm, [curves[arm] for curves in arms]))
        print(f"Strong epochs at α = {alpha}: {strong}")
