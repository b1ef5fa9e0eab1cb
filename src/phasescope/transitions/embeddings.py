"""Transitions, phases and the state of a run, from the distances between its snapshots."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from phasescope.arrays import Floats, to_matrix
from phasescope.errors import InputError
from phasescope.transitions.course import Course, along_main_axis
from phasescope.transitions.curves import searched_stretch
from phasescope.transitions.findings import Detection, Phase, State, Transition, overlap
from phasescope.transitions.track import MIN_READINGS, View, mark_rate_changes, to_numbers

LEAST_DRIFT = 0.03  # As a share of the cloud's size.
RECENT_SHARE = 0.25  # The end of the run on which its state is judged.
WINDOW_SHARE = 0.03  # Of the run, on each side, for `Detection.change`.


def detect(
    steps: Any,
    distances: Any,
    rate_changes: Sequence[float] = (),
    *,
    epoch_ends: Sequence[float] = (),
) -> Detection:
    """Find the transitions of a run in its phase map.

    Args:
        steps: The time of each of T snapshots, increasing, at any spacing.
        distances: The T×T squared distances that `geometry.procrustes.phase_map` gives.
        rate_changes: Steps at which the learning rate is known to have jumped.
    """
    steps = to_numbers(steps, "steps")
    if len(steps) == 0:
        return Detection([], [], State.UNKNOWN, np.empty(0))
    distances = to_matrix(distances, "the distances").astype(np.float64, copy=False)
    _check(steps, distances)
    change = _change(distances)
    if len(steps) < MIN_READINGS:
        return Detection([], _phases(steps, []), State.UNKNOWN, change)
    view = View(Course(steps, distances), 0, len(steps))
    found = _joined(view.transitions(), along_main_axis(steps, distances, view))
    transitions = mark_rate_changes(found, rate_changes, epoch_ends)
    return Detection(
        transitions,
        _phases(steps, transitions),
        _state(view, transitions),
        change,
        searched=searched_stretch(steps),
    )


def detect_in_features(
    steps: Any,
    features: Any,
    rate_changes: Sequence[float] = (),
    *,
    epoch_ends: Sequence[float] = (),
) -> Detection:
    """`detect` from T×m features whose squared Euclidean distances are the phase map."""
    points = to_matrix(features, "the features").astype(np.float64)
    products = points @ points.T
    distances = np.add.outer(products.diagonal(), products.diagonal()) - 2 * products
    return detect(steps, np.maximum(distances, 0), rate_changes, epoch_ends=epoch_ends)


def _check(steps: Floats, distances: Floats) -> None:
    if distances.shape != (len(steps), len(steps)):
        raise InputError(
            f"{len(steps)} steps need a {len(steps)}×{len(steps)} map of distances, "
            f"not one of shape {distances.shape}; make it with phase_map"
        )
    faults = np.flatnonzero(~np.isfinite(steps) | ~(np.diff(steps, prepend=-np.inf) > 0))
    if faults.size:
        raise InputError(
            f"snapshot {faults[0]} has the step {steps[faults[0]]:g}; "
            "steps must be finite, and each larger than the one before"
        )


def _joined(found: list[Transition], more: list[Transition]) -> list[Transition]:
    """Add those of `more` that are new, or of which `found` holds only a small part."""
    for new in more:
        parts = [old for old in found if overlap(old, new)]
        if all(part.size < new.size / 2 for part in parts):
            found = [*(old for old in found if old not in parts), new]
    return sorted(found, key=lambda transition: transition.at)


def _phases(steps: Floats, transitions: list[Transition]) -> list[Phase]:
    starts = [float(steps[0]), *(t.end for t in transitions if not t.unfinished)]
    ends = [*(t.start for t in transitions), float(steps[-1])]
    return [Phase(start, end) for start, end in zip(starts, ends, strict=False)]


def _state(view: View, transitions: list[Transition]) -> State:
    """Settled when the fitted shape has lately moved less than a snapshot jitters about it."""
    if transitions and transitions[-1].unfinished:
        return State.IN_TRANSITION
    times, path = view.series.times, view.fit.path
    since = times[-1] - RECENT_SHARE * (times[-1] - times[0])
    if transitions:
        last = transitions[-1]
        since = max(since, last.end + (last.end - last.start) / 2)
    recent = slice(min(np.searchsorted(times, since), len(times) - 2), None)
    drift = np.linalg.norm(path[-1] - path[recent][0])
    jitter = np.median(np.linalg.norm(view.series.points[recent] - path[recent], axis=1))
    return State.DRIFTING if drift > max(jitter, LEAST_DRIFT) else State.SETTLED


def _change(distances: Floats) -> Floats:
    """Mean distance across each snapshot, less the mean within the windows on its two sides."""
    count = len(distances)
    change = np.zeros(count)
    for index in range(2, count - 1):
        width = min(max(round(WINDOW_SHARE * count), 2), index, count - index)
        before, after = slice(index - width, index), slice(index, index + width)
        within = distances[before, before].sum() + distances[after, after].sum()
        change[index] = distances[before, after].mean() - within / (2 * width * (width - 1))
    return np.maximum(change, 0)
