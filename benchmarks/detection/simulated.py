"""False alarms, the meaning of evidence, and planted changes, on simulated runs.

    python benchmarks/detection/simulated.py [curves] [nulls] [changes] [--seed 5]
                                             [--generators unseen] [--runs N]

All three parts take about ten minutes on one core.
"""

import argparse
import time
from importlib import import_module

import numpy as np
from contenders import best_cut, print_header, print_row

from phasescope.geometry import phase_map
from phasescope.transitions import detect, detect_in_curve, detect_local

SIZES = (7, 17)  # Of planted steps, in deviations of the noise.
NEAR = 2  # A change is found by a mark within this many readings of it.


def is_found(at, transitions):
    return any(abs(found.at - (at - 0.5)) <= NEAR for found in transitions)


def strongest(transitions):
    return max((found.evidence for found in transitions), default=0)


def print_calibration(evidence):
    counts = (f"{level} or more in {np.sum(np.array(evidence) >= level)}" for level in (2, 3, 4))
    print(
        f"\nOf these {len(evidence)} runs without a change, the evidence was {', '.join(counts)}."
    )


def steps_of(values):
    return detect_in_curve(np.arange(len(values)), values)


def score_curves(curves, rng, runs=250, planted=50):
    """ruptures' threshold is tuned to 5% false alarms on the very curves, for each length."""
    found = [f"{who}: steps of {size}" for size in SIZES for who in ("Found", "ruptures")]
    print_header("Noise", "False alarms", "Jumps called periodic", *found)
    evidence, covered, seconds = [], [], np.zeros(2)
    for noise in curves.NOISES:
        smooth = [curves.curve(noise, 0, rng)[0] for _ in range(runs)]
        clock = [time.process_time()]
        marks = [steps_of(values) for values in smooth]
        evidence += [strongest(step for step in steps if not step.periodic) for steps in marks]
        explained = np.mean([any(step.periodic for step in steps) for steps in marks])
        clock.append(time.process_time())
        scores, lengths = np.transpose([(best_cut(values)[1], len(values)) for values in smooth])
        threshold = {n: np.quantile(scores[lengths == n], 0.95) for n in curves.LENGTHS}
        seconds += np.diff([*clock, time.process_time()])
        cells = []
        for size in SIZES:
            hits = []
            for values, at in (curves.curve(noise, size, rng) for _ in range(planted)):
                ours, (cut, score) = steps_of(values), best_cut(values)
                theirs = score > threshold[len(values)] and abs(cut - at) <= NEAR
                unexplained = [step for step in ours if not step.periodic]
                hits.append([is_found(at, unexplained), theirs])
                near = [step.interval for step in ours if is_found(at, [step])]
                covered += [low <= at - 0.5 <= high for low, high in near]
            cells += [f"{share:.0%}" for share in np.mean(hits, axis=0)]
        print_row(
            noise, f"{np.mean(np.array(evidence[-runs:]) > 0):.1%}", f"{explained:.1%}", *cells
        )
    print_calibration(evidence)
    ours, theirs = 1000 * seconds / len(evidence)
    print(f"Intervals covered {np.mean(covered):.1%}.")
    print(f"A curve took {ours:.1f} ms, and ruptures' one cut {theirs:.1f} ms.")


def search(snapshots, labels):
    steps = np.arange(len(snapshots))
    whole = detect(steps, phase_map(snapshots)).transitions
    return whole, detect_local(steps, snapshots, labels, whole=whole)


def score_nulls(networks, rng, runs=200):
    print_header("Noise", "False alarms", "Of the whole cloud", "Local")
    evidence = []
    for noise in networks.NOISES:
        marks = []
        for run in range(runs):
            snapshots = networks.snapshots(noise, rng.choice([25, 50, 100]), rng)
            whole, local = search(snapshots, networks.LABELS if run % 2 else None)
            marks.append([strongest(whole), strongest(each.transition for each in local)])
        evidence += np.max(marks, axis=1).tolist()
        shares = np.mean(np.array(evidence[-runs:]) > 0), *np.mean(np.array(marks) > 0, axis=0)
        print_row(noise, *(f"{share:.1%}" for share in shares))
    print_calibration(evidence)


def score_changes(networks, rng, runs=100, count=60):
    """Unless a row names its noise, it is jitter or a walk of the weights in turn."""
    print_header("Change", "Found", "Other marks a run", "Members: precision", "Members: recall")
    wholes = {
        "Early, after 4 to 8 snapshots": lambda at: [rng.integers(4, 9)],
        "Three, six snapshots apart": lambda at: [at - 6, at, at + 6],
        "Under dropout": lambda at: [at],
    }
    for name, moments in wholes.items():
        hits, marks = [], 0
        for run in range(runs):
            noise = "dropout" if "dropout" in name else ("jitter", "weight walk")[run % 2]
            jumps = moments(rng.integers(20, 45))
            distances = phase_map(networks.snapshots(noise, count, rng, jumps))
            found = detect(np.arange(count), distances).transitions
            hits, marks = hits + [is_found(at, found) for at in jumps], marks + len(found)
        print_row(name, f"{np.mean(hits):.0%}", f"{(marks - sum(hits)) / runs:.2f}", "–", "–")
    for verb, every in (("moves", 20), ("splits", 40)):
        for labelled in (True, False):
            members, marks = [], 0
            for run in range(runs):
                at, rows = rng.integers(20, 45), np.arange(0, len(networks.LABELS), every)
                noise = ("jitter", "weight walk")[run % 2]
                snapshots = networks.snapshots(noise, count, rng, (), rows, at)
                _, local = search(snapshots, networks.LABELS if labelled else None)
                marks += len(local)
                for each in [each for each in local if is_found(at, [each.transition])][:1]:
                    if (named := np.isin(each.rows, rows)).any():
                        members.append([named.mean(), named.sum() / len(rows)])
            print_row(
                f"One class of 20 {verb}, {'with' if labelled else 'without'} labels",
                f"{len(members) / runs:.0%}",
                f"{(marks - len(members)) / runs:.2f}",
                *(f"{share:.0%}" for share in np.mean(members, axis=0)),
            )


PARTS = {"curves": score_curves, "nulls": score_nulls, "changes": score_changes}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--seed", type=int, default=5)
    parser.add_argument("--generators", choices=["unseen", "development"], default="unseen")
    parser.add_argument("--runs", type=int, help="for each row, in place of the default number")
    options = parser.parse_args()
    runs = {"runs": options.runs} if options.runs else {}
    for part in options.parts:
        module = f"{options.generators}.{'curves' if part == 'curves' else 'networks'}"
        PARTS[part](import_module(module), np.random.default_rng(options.seed), **runs)


if __name__ == "__main__":
    main()
