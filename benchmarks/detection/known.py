"""The detector on runs whose sudden changes are known from theory: grokking, and Barlow Twins.

    python benchmarks/detection/known.py METRICS

METRICS is the metrics.csv of the grokking runs of Pearce et al. (2023).
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from barlow import STEPS, stepwise_run
from contenders import print_header, print_row

from phasescope.geometry import phase_map
from phasescope.transitions import detect, detect_in_curve

GROKKED, READINGS_AFTER = 1e-4, 5


def print_score(name, cases):
    """Each case is the transitions found, and the true changes as (earliest, latest)."""
    hits = sum(any(a <= t.at <= b for t in found) for found, true in cases for a, b in true)
    marks, changes = (sum(map(len, column)) for column in zip(*cases, strict=True))
    print_row(name, f"{hits} of {changes}", marks - hits)


def score_grokking(file):
    """The drop lies between the last reading above a tenth of the plateau and the level's."""
    cases = []
    for _, log in pd.read_csv(file).groupby("modelIndex"):
        steps, loss = log["step"].to_numpy(), log["eval_loss"].to_numpy()
        if (below := np.flatnonzero(loss[:-READINGS_AFTER] < GROKKED)).size:
            high = np.flatnonzero(loss[: below[0]] > np.median(loss[1:4]) / 10)[-1]
            cases.append((detect_in_curve(steps, loss), [(steps[high], steps[below[0] + 1])]))
    print_score("Grokking, evaluation losses", cases)


def score_barlow(seeds):
    shapes, losses = [], []
    for steps, z, loss, rises in map(stepwise_run, range(seeds)):
        true = [(at - 0.03 * STEPS, at + 0.03 * STEPS) for at in rises]
        # The first eigenvalue only scales the cloud, which is no change of shape.
        shapes.append((detect(steps, phase_map(z)).transitions, true[1:]))
        losses.append((detect_in_curve(steps, loss), true))
    print_score(f"Barlow Twins, embeddings of {seeds} runs", shapes)
    print_score(f"Barlow Twins, losses of {seeds} runs", losses)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("metrics", type=Path)
    print_header("Runs", "Found", "Other marks")
    score_grokking(parser.parse_args().metrics)
    score_barlow(seeds=5)


if __name__ == "__main__":
    main()
