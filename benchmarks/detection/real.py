"""The detector on real training runs, beside ruptures.

    python benchmarks/detection/real.py DATA [--trained FOLDER]

DATA holds kepler_runs/ (an .npz a run, and truth.csv), grokking/metrics.csv (Pearce et al. 2023)
and simclr_log/simclr_statistics.csv. FOLDER is what train_runs.py wrote.
"""

import argparse
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from barlow import STEPS, stepwise_run
from contenders import CONTENDERS, print_header, print_row

from phasescope.geometry.procrustes import phase_map

SLACK = 6  # Epochs by which a mark may miss the rise of R².
CUT = 40
GROKKED, READINGS_AFTER = 1e-4, 5


class Kepler(NamedTuple):
    """A run, and the epochs at which the R² of L first passed 0.2 and 0.75 (NaN: never)."""

    steps: np.ndarray
    distances: np.ndarray
    rise: tuple[float, float]


def recorded_runs(folder):
    for row in pd.read_csv(folder / "truth.csv").to_dict("records"):
        with np.load(folder / f"{row['run']}.npz") as run:
            yield Kepler(
                run["steps"], phase_map(run["embeddings"]), (row["r2_0.2"], row["r2_0.75"])
            )


def trained_runs(folder):
    groups = defaultdict(list)
    for file in sorted(folder.glob("*.npz")):
        with np.load(file) as run:
            steps, r2 = run["steps"], run["r2"]
            # An untrained network may start above 0.2, and lose that in its first epochs.
            settled = steps >= steps[np.argmin(r2[:10])]
            passed = (steps[settled & (r2 > level)] for level in (0.2, 0.75))
            rise = tuple(times[0] if times.size else np.nan for times in passed)
            groups[str(run["group"])].append(Kepler(steps, run["distances"], rise))
    return groups


def cut_short(run):
    kept = run.steps <= run.rise[1] + CUT
    return Kepler(run.steps[kept], run.distances[np.ix_(kept, kept)], run.rise)


def score_kepler(name, runs):
    risen = [run for run in runs if np.isfinite(run.rise[1])]
    stuck = [run for run in runs if np.isnan(run.rise[0])]
    cells = []
    for marks_of in CONTENDERS.values():
        hits = others = 0
        for steps, distances, (start, end) in risen:
            marks = np.array(marks_of(steps, distances))
            hit = np.any((start - SLACK <= marks) & (marks <= end + SLACK))
            hits, others = hits + hit, others + len(marks) - hit
        false = sum(len(marks_of(run.steps, run.distances)) for run in stuck)
        cells += [f"{hits} of {len(risen)}", others, f"{false} in {len(stuck)}"]
    print_row(name, len(runs), *cells)


def score_simclr(file):
    log = pd.read_csv(file)
    steps, curves = log["epoch"].to_numpy(), log.drop(columns="epoch").to_numpy().T
    counts = (
        sum(len(marks_of(steps, curve)) for curve in curves) for marks_of in CONTENDERS.values()
    )
    print_row(f"SimCLR, {len(curves)} smooth curves", "none", *(f"{n} marks" for n in counts))


def score_grokking(file):
    """The drop lies between the last reading above a tenth of the plateau and the level's."""
    runs = []
    for _, log in pd.read_csv(file).groupby("modelIndex"):
        steps, loss = log["step"].to_numpy(), log["eval_loss"].to_numpy()
        if (below := np.flatnonzero(loss[:-READINGS_AFTER] < GROKKED)).size:
            high = np.flatnonzero(loss[: below[0]] > np.median(loss[1:4]) / 10)[-1]
            runs.append((steps, loss, steps[high], steps[below[0] + 1]))
    cells = []
    for name, marks_of in CONTENDERS.items():
        hits, counts = [], []
        for steps, loss, start, end in runs:
            # phasescope chooses its own scale.
            marks = np.array(marks_of(steps, np.log(loss) if name == "ruptures" else loss))
            hits.append(np.any((start <= marks) & (marks <= end)))
            counts.append(len(marks))
        cells.append(f"found in {np.mean(hits):.1%}; {np.mean(counts):.1f} marks a run")
    print_row(f"Grokking, {len(runs)} evaluation losses", "one drop each", *cells)


def score_barlow(seeds):
    runs = [stepwise_run(seed) for seed in range(seeds)]
    inputs = {
        # The first eigenvalue only scales the cloud, which is no change of shape.
        "embeddings": [(steps, phase_map(z), rises[1:]) for steps, z, _, rises in runs],
        "losses": [(steps, loss, rises) for steps, _, loss, rises in runs],
    }
    for kind, cases in inputs.items():
        cells = []
        for marks_of in CONTENDERS.values():
            hits = others = 0
            for steps, values, rises in cases:
                marks = marks_of(steps, values)
                found = np.sum(np.abs(np.subtract.outer(rises, marks)) <= 0.03 * STEPS, axis=1) > 0
                hits, others = hits + found.sum(), others + len(marks) - found.sum()
            cells.append(f"{hits} found; {others} other marks")
        truth = f"{sum(len(rises) for *_, rises in cases)} steps"
        print_row(f"Barlow Twins, {kind} of {seeds} runs", truth, *cells)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--trained", type=Path)
    options = parser.parse_args()

    columns = ("Found", "Other marks", "Marks in stuck runs")
    print_header("Kepler", "Runs", *columns, *(f"ruptures: {title.lower()}" for title in columns))
    score_kepler("Recorded, α = 0.01 to 0.2", list(recorded_runs(options.data / "kepler_runs")))
    groups = trained_runs(options.trained) if options.trained else {}
    for name, runs in groups.items():
        score_kepler(name, runs)
    if risen := [run for runs in groups.values() for run in runs if np.isfinite(run.rise[1])]:
        score_kepler(f"Those that rose, cut {CUT} epochs after", list(map(cut_short, risen)))

    print_header("Runs", "Truth", *CONTENDERS)
    score_simclr(options.data / "simclr_log" / "simclr_statistics.csv")
    score_grokking(options.data / "grokking" / "metrics.csv")
    score_barlow(seeds=5)


if __name__ == "__main__":
    main()
