"""Find the transitions in a phase map or a curve."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from phasescope.arrays import Floats, to_numpy
from phasescope.transitions.findings import Detection, Phase, State, Transition

MIN_READINGS = 12


def detect(steps: Any, distances: Floats, rate_changes: Sequence[float] = ()) -> Detection:
    """Find the transitions in a T×T map of squared distances between snapshots."""
    steps = to_numpy(steps).astype(float)
    count = len(steps)
    change = np.zeros(count)
    if count < MIN_READINGS:
        whole = [Phase(float(steps[0]), float(steps[-1]))] if count else []
        return Detection([], whole, State.UNKNOWN, change)
    w = max(2, min(6, count // 8))
    for t in range(w, count - w + 1):
        a, b = slice(t - w, t), slice(t, t + w)
        within = (distances[a, a].sum() + distances[b, b].sum()) / (2 * w * (w - 1))
        change[t] = max(distances[a, b].mean() - within, 0)
    found = []
    for t in range(2 * w, count - w):
        sides = max(change[w : t - w + 1][-2 * w :].min(), change[t + w :][: 2 * w].min())
        floor = max(4 * sides, 8 * np.median(change), np.median(distances.diagonal(1)), 1e-9)
        if change[t] > floor and change[t] == change[max(w, t - 2 * w) : t + 2 * w].max():
            low, at, high = (float(steps[i]) for i in (t - w // 2, t, t + w // 2))
            size = float(change[t])
            hit = any(low <= step <= high for step in rate_changes)
            found.append(Transition(at, low, high, size, (low, high), size / floor, False, hit))
    edges = [float(steps[0]), *(x for t in found for x in (t.start, t.end)), float(steps[-1])]
    phases = [Phase(a, b) for a, b in zip(edges[::2], edges[1::2], strict=True)]
    moving = change[count - w] > np.median(distances.diagonal(1))
    return Detection(found, phases, State.DRIFTING if moving else State.SETTLED, change)


def detect_in_curve(
    steps: Any, values: Any, rate_changes: Sequence[float] = ()
) -> list[Transition]:
    """Find the transitions in one logged series."""
    steps, values = to_numpy(steps).astype(float), to_numpy(values).astype(float)
    keep = np.flatnonzero(np.isfinite(values))[:: len(values) // 500 + 1]
    distances = np.subtract.outer(values[keep], values[keep]) ** 2
    return detect(steps[keep], distances, rate_changes).transitions
