"""Transitions, phases and the state of a run, from the distances between its snapshots."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from phasescope.core.arrays import Floats, to_matrix
from phasescope.core.errors import InputError
from phasescope.transitions.contrast import SIDE
from phasescope.transitions.distances import Distances, FeatureDistances, MapDistances
from phasescope.transitions.findings import (
    MIN_READINGS,
    Detection,
    State,
    Transition,
    phases_between,
)
from phasescope.transitions.path import mark_known_causes
from phasescope.transitions.readings import snapshot_steps
from phasescope.transitions.transient import Transient

LEAST_DRIFT = 0.03  # As a share of the cloud's size: less is not seen in a plot of it.
RECENT_SHARE = 0.25  # The end of the run on which its state is judged.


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
        epoch_ends: Steps at which an epoch is known to have ended.
    """
    steps = snapshot_steps(steps)
    if len(steps) == 0:
        return Detection([], [], State.UNKNOWN, np.empty(0))
    distances = to_matrix(distances, "the distances").astype(np.float64, copy=False)
    if distances.shape != (len(steps), len(steps)):
        raise InputError(
            f"{len(steps)} steps need a {len(steps)}×{len(steps)} map of distances, "
            f"not one of shape {distances.shape}; make it with phase_map"
        )
    return _detection(steps, MapDistances(distances), rate_changes, epoch_ends)


def detect_in_features(
    steps: Any,
    features: Any,
    rate_changes: Sequence[float] = (),
    *,
    epoch_ends: Sequence[float] = (),
) -> Detection:
    """`detect`, from T×m features whose squared distances are the phase map, in linear memory."""
    steps = snapshot_steps(steps)
    if len(steps) == 0:
        return Detection([], [], State.UNKNOWN, np.empty(0))
    features = to_matrix(features, "the features")
    if len(features) != len(steps):
        raise InputError(
            f"there are {len(steps)} steps but {len(features)} rows of features; "
            "give one row a snapshot"
        )
    return _detection(steps, FeatureDistances(features), rate_changes, epoch_ends)


def _detection(
    steps: Floats, distances: Distances, rate_changes: Sequence[float], epoch_ends: Sequence[float]
) -> Detection:
    change = _change(distances, len(steps))
    if len(steps) < MIN_READINGS:
        return Detection([], phases_between(steps[0], steps[-1], []), State.UNKNOWN, change)
    transient = Transient.find(steps, distances.between)
    found, spikes = distances.search(transient)
    transitions = [mark_known_causes(each, steps, rate_changes, epoch_ends) for each in found]
    return Detection(
        transitions,
        phases_between(steps[0], steps[-1], transitions),
        _state(steps, distances, transitions),
        change,
        spikes=spikes,
        searched=transient.searched,
        opening_end=float(steps[transient.first]),
    )


def _state(steps: Floats, distances: Distances, transitions: list[Transition]) -> State:
    """Settled if the shape has lately moved less than it jitters, or has come to a halt."""
    if transitions and transitions[-1].unfinished:
        return State.IN_TRANSITION
    lately = RECENT_SHARE * (steps[-1] - steps[0])
    since = steps[-1] - lately
    if transitions:
        last = transitions[-1]
        since = max(since, last.end + (last.end - last.start) / 2)
    recent = np.arange(min(np.searchsorted(steps, since), len(steps) - 4), len(steps))
    side = max(min(SIDE, len(recent) // 3), 1)
    ends = distances.among(np.concatenate([recent[:side], recent[-side:]]))
    closing = distances.among(recent[-2 * SIDE :])
    jitter = float(np.median(np.diagonal(closing, 1)))
    drift = np.median(ends[:side, side:]) - jitter
    pace = np.sqrt(closing[-1, -4:].max()) / (steps[-1] - steps[-4])
    settled = drift <= max(jitter, LEAST_DRIFT**2) or pace * lately <= LEAST_DRIFT
    return State.SETTLED if settled else State.DRIFTING


def _change(distances: Distances, count: int) -> Floats:
    """The separation of the snapshots just before each one from those just after."""
    change = np.zeros(count)
    for index in range(2, count - 1):
        side = min(SIDE, max(count // 30, 2), index, count - index)
        around = np.arange(index - side, index + side)
        change[index] = distances.separation(around[:side], around[side:])
    return change
