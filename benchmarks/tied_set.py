"""How often the tied set holds the true best, and how often a healthy run is called worse.

    python benchmarks/tied_set.py [--repetitions N] [--only WORD]

A simulated row is its class's centre times a strength, plus noise that drifts from one snapshot
to the next. The true quality then rises with the strength alone, so the true best is known.
It takes about 4 minutes on one core. Every setting has a seed of its own.
"""

import argparse
import zlib

import numpy as np

from phasescope.analysis.decline import DeclineTest
from phasescope.analysis.measurements import measure
from phasescope.core.history import History
from phasescope.core.probe import Probe, Retrieval

WIDTH, SNAPSHOTS, FAULT = 16, 20, 12
MEMORY = 0.9  # The correlation of a row's noise between neighbouring snapshots.
TIME = np.arange(SNAPSHOTS)
RISING = 1 - 0.7 * np.exp(-TIME / 3)
STRENGTHS = {
    "healthy": RISING,
    # The hardest case for the tied set: the best leads by next to nothing.
    "flat": 1 + 1e-9 * (TIME == SNAPSHOTS // 2),
    "overfits": RISING - 0.015 * TIME,
    "breaks": RISING * np.where(TIME < FAULT, 1, 0.7),
}
# Probe, rows, course, repetitions.
SETTINGS = [
    *(("10 classes", 300, course, 300) for course in STRENGTHS),
    ("10 classes", 100, "flat", 1000),
    ("10 classes", 1000, "flat", 100),
    ("classes of 2", 300, "flat", 300),
    *(("queries", 300, course, 300) for course in STRENGTHS),
]


def snapshots(kind, rows, strengths, rng):
    """A fresh probe, and its embeddings at each strength."""
    if kind == "10 classes":
        owners, scale = rng.integers(10, size=rows), 0.8
        probe = Probe.of(labels=owners)
    elif kind == "classes of 2":
        owners, scale = np.arange(rows) // 2, 1.0
        probe = Probe.of(labels=owners)
    else:
        owners, scale = np.tile(np.arange(rows), 2), 1.5
        probe = Probe(retrieval=Retrieval.of(rows, rows))
    centres = scale * rng.normal(size=(owners.max() + 1, WIDTH))[owners]
    noise, series = rng.normal(size=centres.shape), []
    for strength in strengths:
        noise = MEMORY * noise + (1 - MEMORY**2) ** 0.5 * rng.normal(size=noise.shape)
        series.append(strength * centres + noise)
    return probe, series


def trial(kind, rows, course, rng):
    """Whether the best was tied, the set's size, whether called worse, and the first alarm."""
    probe, series = snapshots(kind, rows, STRENGTHS[course], rng)
    measured = measure(History(kind, steps=1.0 * TIME, snapshots=series, probe=probe), metrics=())
    keep, test = measured.judge.select(), DeclineTest(measured.scorer)
    alarms = [step for step, score in measured.scores.items() if test.update(step, score)]
    held = STRENGTHS[course].argmax() in keep.tied
    return held, len(keep.tied), keep.trend == "worse", alarms[0] if alarms else np.nan


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repetitions", type=int, help="in place of each setting's own")
    parser.add_argument("--only", default="", help='such as "queries 300 flat"')
    options = parser.parse_args()
    print(
        "| Probe | Rows | Course | Runs | Holds the best | Tied, of 20 | Called worse "
        "| Ever stopped | Stopped within 3 snapshots |\n|" + "---|" * 9
    )
    for *setting, repetitions in SETTINGS:
        if options.only not in (name := " ".join(map(str, setting))):
            continue
        rng, count = (
            np.random.default_rng(zlib.crc32(name.encode())),
            options.repetitions or repetitions,
        )
        held, tied, worse, alarm = np.array([trial(*setting, rng) for _ in range(count)]).T
        in_time = np.mean((alarm >= FAULT) & (alarm < FAULT + 3))
        shares = [f"{share:.1%}" for share in (worse.mean(), np.isfinite(alarm).mean())]
        cells = (*setting, count, f"{held.mean():.1%}", f"{tied.mean():.1f}", *shares)
        last = f"{in_time:.1%}" if setting[2] == "breaks" else "–"
        print("| " + " | ".join(map(str, (*cells, last))) + " |", flush=True)


if __name__ == "__main__":
    main()
