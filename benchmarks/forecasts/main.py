"""Forecasts against a bare threshold and against signs that need no labels.

    python -m benchmarks.forecasts.main --kepler SWEEP... [--pendulum SWEEP] [--grokking CSV]
                                        [--accuracy CSV...]

SWEEP is the --out of `phasescope sweep`. The --grokking file has the columns modelIndex, step and
eval_loss. An --accuracy file is the log of examples/grokking.py.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import phasescope as ps
from benchmarks.forecasts.scores import (
    Case,
    print_coverage,
    print_header,
    print_row,
    print_standing,
)
from phasescope.geometry.procrustes import procrustes_distance
from phasescope.geometry.regression import linear_r2
from phasescope.transitions import MIN_READINGS

THRESHOLDS = (0.04, 0.06, 0.08, 0.1)
FALSE_ALARMS = 0.1
FORECAST_READINGS = 2 * MIN_READINGS  # The fewest evenly spaced ones that give a forecast.


def read_sweeps(folders, latent, *, signs=False):
    for folder in folders:
        for marker in sorted(folder.glob("runs/*/run.json")):
            run = ps.Run(marker.parent)
            probe = run.probe
            rows = np.setdiff1d(np.arange(len(run[0])), probe.outline)
            clouds = [z[rows] for z in run]
            r2 = np.array([linear_r2(z, probe.latents[latent][rows]) for z in clouds])
            yield Case(np.array(run.steps), r2, label_free_signs(clouds) if signs else {})


def label_free_signs(clouds):
    """Curves that might rise before a jump. Rows 2i and 2i + 1 are two views of one example."""
    spectra = np.array([np.linalg.eigvalsh(np.cov(z.T)) for z in clouds])
    apart = np.array([np.mean(np.sum((z[0::2] - z[1::2]) ** 2, axis=1)) for z in clouds])
    few = [z[::8] for z in clouds]
    return {
        "The cloud thickens": spectra[:, 0] / spectra.sum(axis=1),
        "Held-out pairs draw together": spectra.sum(axis=1) / apart,
        "Jitter grows": np.array([0, *map(procrustes_distance, few, few[1:])]),
        "Drift speeds up": np.array(
            [procrustes_distance(z, few[3 * index // 4]) for index, z in enumerate(few)]
        ),
    }


def trailing_mean(values):
    """The mean of the last three readings. It waits as long as a forecast does, which spares it
    the swings of the first epochs."""
    means = np.convolve(values, np.ones(3) / 3)[: len(values)]
    return np.where(np.arange(len(values)) >= FORECAST_READINGS - 1, means, -np.inf)


def growth(values):
    """At each reading, the median of the last eighth of the run over that of its second quarter."""
    ratios = np.full(len(values), -np.inf)
    for end in range(FORECAST_READINGS, len(values) + 1):
        ratios[end - 1] = np.median(values[7 * end // 8 : end]) / np.median(
            values[end // 4 : end // 2]
        )
    return ratios


def first_times(cases, curves, threshold):
    return [
        case.steps[np.argmax(curve > threshold)] if curve.max() > threshold else None
        for case, curve in zip(cases, curves, strict=True)
    ]


def best_threshold(cases, curves):
    """The lowest that raises an alarm in at most a tenth of the stuck runs, found in hindsight."""
    peaks = sorted(curve.max() for case, curve in zip(cases, curves, strict=True) if not case.jump)
    return peaks[-1 - int(FALSE_ALARMS * len(peaks))]


def compare(title, cases, late):
    print_header(title, cases, late)
    forecasts = [case.forecasts() for case in cases]
    print_row("`forecast`", cases, [made[0][0] if made else None for made in forecasts], late)
    means = [trailing_mean((case.score - case.chance) / (1 - case.chance)) for case in cases]
    for threshold in THRESHOLDS:
        print_row(f"Score above {threshold}", cases, first_times(cases, means, threshold), late)
    if not all(case.jump for case in cases):
        rivals = {"Score above": means} | {
            f"{name}, by a factor of": [growth(case.signs[name]) for case in cases]
            for name in cases[0].signs
        }
        for name, curves in rivals.items():
            threshold = best_threshold(cases, curves)
            label = f"{name} {threshold:.3g} (hindsight)"
            print_row(label, cases, first_times(cases, curves, threshold), late)
    print_coverage(cases, forecasts)
    print_standing(cases, forecasts, late)


def read_losses(file):
    """Grokking runs, scored by the share of the peak held-out loss that has gone."""
    for _, run in pd.read_csv(file).groupby("modelIndex"):
        after_peak = run.iloc[run.eval_loss.argmax() :]
        loss = after_peak.eval_loss.to_numpy()
        yield Case(after_peak.step.to_numpy(float), 1 - loss / loss[0], {})


def read_accuracy(file):
    log = pd.read_csv(file)
    return Case(log.step.to_numpy(float), log.test_accuracy.to_numpy(), {}, chance=1 / 31)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    for flag in ("--kepler", "--pendulum", "--accuracy"):
        parser.add_argument(flag, type=Path, nargs="+")
    parser.add_argument("--grokking", type=Path)
    options = parser.parse_args()
    if options.kepler:
        compare("Kepler, R² of L", list(read_sweeps(options.kepler, "L", signs=True)), late=60)
        # H never becomes linear, so every warning of it is false.
        compare("Kepler, R² of H", list(read_sweeps(options.kepler, "H")), late=60)
    for energy in ("E-", "E+") if options.pendulum else ():
        compare(f"Pendulum, R² of {energy}", list(read_sweeps(options.pendulum, energy)), late=100)
    if options.grokking:
        compare("Grokking, held-out loss", list(read_losses(options.grokking)), late=20)
    if options.accuracy:
        compare("Grokking, held-out accuracy", list(map(read_accuracy, options.accuracy)), late=400)
