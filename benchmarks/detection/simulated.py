"""False alarms, planted steps and the coverage of intervals, on random smooth runs.

    python benchmarks/detection/simulated.py [--runs 100] [--seed 1]

Each run draws its length, spacing, trend and level of noise. It takes about ten minutes.
"""

import argparse

import numpy as np
from cases import NOISES, curve, embeddings
from contenders import ours, pelt, print_header, print_row

from phasescope.geometry.procrustes import phase_map

LENGTHS = (12, 25, 50, 100, 200)
# A planted step is found by a mark this near, as a share of the readings, and at least 2 of them.
NEAR = 0.05


def mapped(noise, count, size, rng):
    steps, snapshots, at = embeddings(noise, count, size, rng)
    return steps, phase_map(snapshots), at


def is_near(times, at, steps):
    readings = np.interp([at, *times], steps, np.arange(len(steps)))
    return np.abs(readings[1:] - readings[0]) <= max(NEAR * len(steps), 2)


def smooth_trial(make, noise, rng):
    """Whether each contender raises an alarm."""
    steps, values, _ = make(noise, rng.choice(LENGTHS), 0, rng)
    return bool(ours(steps, values)), bool(pelt(steps, values))


def planted_trial(make, noise, size, rng):
    """For each contender, a hit and the other marks; then whether our interval covers."""
    steps, values, at = make(noise, rng.choice(LENGTHS[1:]), size, rng)
    found = ours(steps, values)
    mine, theirs = (
        is_near([t.at for t in found], at, steps),
        is_near(pelt(steps, values), at, steps),
    )
    covers = [
        t.interval[0] <= at <= t.interval[1] for t, hit in zip(found, mine, strict=True) if hit
    ]
    scores = (mine.any(), np.sum(~mine), theirs.any(), np.sum(~theirs))
    return *scores, covers[0] if covers else np.nan


def summarise(kind, noise, smooth, planted):
    alarms, their_alarms = np.mean(smooth, axis=0)
    hits, others, their_hits, their_others, covers = np.nanmean(planted, axis=0)
    print_row(
        kind,
        noise,
        f"{alarms:.1%}",
        f"{hits:.1%}",
        f"{others:.2f}",
        f"{covers:.1%}",
        f"{their_alarms:.0%}",
        f"{their_hits:.0%}",
        f"{their_others:.1f}",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--runs", type=int, default=100, help="of each kind, with a step and without"
    )
    parser.add_argument("--size", type=float, default=10, help="of a step, in noise deviations")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    rng, runs = np.random.default_rng(options.seed), range(options.runs)
    columns = ("False alarms", "Steps found", "Other marks a run")
    theirs = (f"ruptures: {column.lower()}" for column in columns)
    print_header("Input", "Noise", *columns, "Interval covers", *theirs)
    for kind, make in (("curves", curve), ("embeddings", mapped)):
        all_smooth, all_planted = [], []
        for noise in NOISES:
            smooth = [smooth_trial(make, noise, rng) for _ in runs]
            planted = [planted_trial(make, noise, options.size, rng) for _ in runs]
            summarise(kind, noise, smooth, planted)
            all_smooth, all_planted = all_smooth + smooth, all_planted + planted
        summarise(f"**{kind}**", "**all**", all_smooth, all_planted)


if __name__ == "__main__":
    main()
