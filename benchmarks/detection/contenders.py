"""The two detectors under test. Each maps steps and a curve or a phase map to times."""

import numpy as np
import ruptures

from phasescope.transitions import detect, detect_in_curve


def ours(steps, values):
    if np.ndim(values) == 1:
        return detect_in_curve(steps, values)
    return detect(steps, values).transitions


def pelt(steps, values):
    """ruptures' PELT with the BIC penalty. A phase map is first turned into three coordinates."""
    points = np.reshape(values, (-1, 1)) if np.ndim(values) == 1 else coordinates(values)
    # The noise is estimated from differences, by their median, so that a step does not inflate it.
    variance = np.sum((np.median(np.abs(np.diff(points, axis=0)), axis=0) / 0.6745) ** 2) / 2
    penalty = max(2 * variance * np.log(len(points)), 1e-12)
    cuts = ruptures.KernelCPD("linear", min_size=2).fit(points).predict(pen=penalty)[:-1]
    return [(steps[cut - 1] + steps[cut]) / 2 for cut in cuts]


def coordinates(distances):
    centred = distances - distances.mean(axis=0)
    variances, axes = np.linalg.eigh((centred.mean(axis=1, keepdims=True) - centred) / 2)
    return axes[:, -3:] * np.sqrt(np.maximum(variances[-3:], 0))


CONTENDERS = {
    "phasescope": lambda steps, values: [found.at for found in ours(steps, values)],
    "ruptures": pelt,
}


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*titles):
    print()
    print_row(*titles)
    print("|---" * len(titles) + "|")
