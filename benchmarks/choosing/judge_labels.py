"""Judge neighbour accuracy and the risk against held-out accuracy, on self-supervised runs.

    python benchmarks/choosing/judge_labels.py RUNS

RUNS comes from self_supervised.py. Regret is how many points of accuracy the kept step lies behind
the best one. A headline is the opposite of the truth if it says that the end is surely better or
worse than the start, and both true accuracies moved the other way; or if it says that the run
declined, and both are higher at the end than at the step that it calls the best.
"""

import argparse
from pathlib import Path

import pandas as pd

import phasescope as ps

METRICS = ("neighbour_accuracy", "risk")


def judge(file, truth, metric):
    keep = ps.analyze(file, select=metric).keep
    course, regret = keep.course, 100 * (truth.max() - truth.loc[keep.step])
    moved, fell = truth.iloc[-1] - truth.iloc[0], truth.iloc[-1] - truth.loc[course.best.step]
    overall = course.overall.effect if course.overall else "worse"
    opposite = {
        "better": (moved < 0).all(),
        "worse": (fell > 0).all() or (overall == "worse" and (moved > 0).all()),
    }
    return {
        "trend": keep.trend,
        "opposite": bool(opposite.get(keep.trend, False)),
        "kNN regret": regret.knn,
        "linear regret": regret.linear,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("runs", type=Path)
    folder, rows, last = parser.parse_args().runs, {}, []
    for file in sorted(folder.glob("truth/*.csv")):
        truth = pd.read_csv(file, index_col="step")[["knn", "linear"]]
        last.append(100 * (truth.max() - truth.iloc[-1]))
        rows[file.stem] = {("truth", "kNN change"): 100 * (truth.knn.iloc[-1] - truth.knn.iloc[0])}
        for metric in METRICS:
            judged = judge(folder / f"{file.stem}.npz", truth, metric)
            rows[file.stem] |= {(metric, name): value for name, value in judged.items()}
    table = pd.DataFrame.from_dict(rows, orient="index")
    print(table.round(2).to_string())
    print(f"\n| {len(table)} runs | Regret, kNN | Regret, linear | Opposite |\n|---|--:|--:|--:|")
    for metric in METRICS:
        knn, linear = table[metric][["kNN regret", "linear regret"]].mean()
        print(f"| `{metric}` | {knn:.2f} | {linear:.2f} | {table[metric].opposite.sum()} |")
    print("| Keeping the last | {:.2f} | {:.2f} | |".format(*pd.DataFrame(last).mean()))


if __name__ == "__main__":
    main()
