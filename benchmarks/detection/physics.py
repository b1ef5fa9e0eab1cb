"""The detector on Kepler and pendulum runs, against the R² of the latent that they learn.

    python benchmarks/detection/physics.py kepler RUN... [--until EPOCH...]
    python benchmarks/detection/physics.py pendulum RUN...

Each RUN is a folder that `phasescope train` or `sweep` wrote, named as in `alpha=0.1_seed=3`.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
from contenders import print_header, print_row

from phasescope import Run, analyze
from phasescope.core.history import Curve
from phasescope.geometry import phase_map
from phasescope.geometry.regression import linear_r2
from phasescope.training.order_parameter import OrderParameter
from phasescope.training.tasks.simulated import BOWL_R2
from phasescope.transitions import detect

SLACK = 6  # Epochs by which a mark may miss the rise of R².


def order_parameter(folder):
    """A run's steps, snapshots, and the R² of its order parameter."""
    run = Run(folder)
    latent, snapshots = run.probe.latents[run.probe.extras["order_parameter"][0]], np.array(run)
    return np.array(run.steps), snapshots, np.array([linear_r2(z, latent) for z in snapshots])


def rise(steps, r2, low, high):
    """When R² first passed `high`, and when it last rose past `low` before that. None if never."""
    above = np.flatnonzero((r2 > high) & (steps > 0))
    if not above.size:
        return None
    below = np.flatnonzero(r2[: above[0]] <= low)
    return steps[below[-1] + 1 if below.size else 0], steps[above[0]]


def score_kepler(folders, until):
    """A run is timed where a sweep would time it. A stuck run's R² never reaches 0.2."""
    print_header("Runs", "Found", "Other marks", "Timed by it", "Stuck runs", "Marked", "Timed")
    rows = defaultdict(lambda: np.zeros(7, dtype=int))
    for folder in folders:
        steps, snapshots, r2 = order_parameter(folder)
        distances = phase_map(snapshots)
        for end in until or [np.inf]:
            kept = steps <= end
            marks = detect(steps[kept], distances[np.ix_(kept, kept)]).transitions
            timed = OrderParameter("L", BOWL_R2, (), Curve(steps[kept], r2[kept])).rose_in(marks)
            row = rows[folder.name.split("_")[0] + (f", {end} epochs" if until else "")]
            if span := rise(steps[kept], r2[kept], 0.2, 0.75):
                hits = [t for t in marks if span[0] - SLACK <= t.at <= span[1] + SLACK]
                row[:4] += bool(hits), 1, len(marks) - bool(hits), timed in hits
            elif r2[kept][10:].max() < 0.2:
                row[4:] += 1, bool(marks), bool(timed)
    for name, (hits, risen, *counts) in rows.items():
        print_row(name, f"{hits} of {risen}", *counts)


def is_sudden(event):
    """A transition or a step. A local transition counts only if its words tell of a step."""
    with_step = event.kind == "local" and any(part.kind == "step" for part in event.also)
    return event.kind in ("transition", "step") or with_step


def score_pendulum(folders):
    """In a jump, R² goes from 0.2 to 0.5 in under half the time that it took to reach 0.2."""
    counts = defaultdict(lambda: np.zeros(2, dtype=int))
    for folder in folders:
        steps, _, r2 = order_parameter(folder)
        if span := rise(steps, r2, 0.2, 0.5):
            events = [e for e in analyze(folder).events if is_sudden(e)]
            hit = any(e.start <= span[1] and span[0] <= e.end for e in events)
            counts["A jump" if span[1] - span[0] < span[0] / 2 else "A slow rise"] += hit, 1
    print_header("The R² has", "Reported as a transition or step")
    for name, (hits, runs) in counts.items():
        print_row(name, f"{hits} of {runs}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("system", choices=["kepler", "pendulum"])
    parser.add_argument("runs", type=Path, nargs="+")
    parser.add_argument("--until", type=int, nargs="+", help="cut each run at these epochs")
    options = parser.parse_args()
    if options.system == "kepler":
        score_kepler(options.runs, options.until)
    else:
        score_pendulum(options.runs)


if __name__ == "__main__":
    main()
