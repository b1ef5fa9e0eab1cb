"""Transitions, phases and the state of a run, from the distances between its snapshots."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from phasescope.core.arrays import Floats, to_matrix
from phasescope.core.errors import InputError
from phasescope.transitions.contrast import SIDE, evidence_by_contrast, sides_of
from phasescope.transitions.distances import Distances, FeatureDistances, MapDistances, decorrelated
from phasescope.transitions.findings import (
    CLEAR,
    MIN_READINGS,
    SIGNIFICANT,
    Detection,
    Spike,
    State,
    Transition,
    overlap,
    phases_between,
)
from phasescope.transitions.path import RESOLUTION, Path, mark_known_causes
from phasescope.transitions.readings import snapshot_steps
from phasescope.transitions.templates import LASTING_SHARE, LONGEST_BURST
from phasescope.transitions.transient import Transient

LEAST_MOVE = 0.15  # Of the cloud's radius. Real drift comes in fits and starts of up to this.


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
    found, spikes = changes_of_shape(distances, transient)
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


def changes_of_shape(
    distances: Distances, transient: Transient
) -> tuple[list[Transition], list[Spike]]:
    """The transitions and the clear spikes of a run, in time order."""
    steps, first = transient.steps, transient.first
    points = distances.coordinates(first, len(steps) - first)
    floor = np.full(len(points), RESOLUTION)

    def size_of(change: Transition) -> float:
        return max(distances.separation(*sides_of(change, steps)), 0.0)

    def measure(change: Transition, *_: Floats) -> Transition | None:
        evidence = evidence_by_contrast(change, steps, distances.separation)
        is_stage = change.start < steps[transient.last_stage]
        if evidence < SIGNIFICANT or is_stage or transient.holds(change, distances.between):
            return None
        return replace(change, size=size_of(change), evidence=evidence)

    def is_sharp(change: Transition) -> bool:
        return bool(np.ptp(np.searchsorted(steps, [change.start, change.end])) <= LONGEST_BURST)

    found, spikes = Path(steps[first:], decorrelated(points), floor).search(
        measure, lambda start, peak: distances.between(first + start, first + peak) ** 2
    )
    # A broad change that is spread over several coordinates passes for a trend in each.
    along_main_axis = Path(steps[first:], points[:, :1], floor).transitions(measure)
    found += [t for t in along_main_axis if not (is_sharp(t) or any(overlap(t, f) for f in found))]
    kept = [t for t in found if t.size >= LEAST_MOVE**2 or (is_sharp(t) and t.evidence >= CLEAR)]
    return joined(kept, size_of), spikes


def joined(changes: list[Transition], size_of: Callable[[Transition], float]) -> list[Transition]:
    """The changes in time order, with the stages of each made into one.

    A pause that is shorter than both of the changes around it is no phase. The whole is half done
    between the middles of its stages, nearer to that of the larger.
    """
    whole: list[Transition] = []
    for change in sorted(changes, key=lambda change: change.at):
        stages = [*whole[-1:], change]
        if whole and change.start - whole[-1].end < min(t.end - t.start for t in stages):
            moves = np.sqrt([t.size for t in stages]) + np.finfo(float).tiny
            both = replace(
                change,
                at=float(np.average([t.at for t in stages], weights=moves)),
                start=whole[-1].start,
                interval=(whole[-1].interval[0], change.interval[1]),
                evidence=max(t.evidence for t in stages),
            )
            whole[-1] = replace(both, size=size_of(both))
        else:
            whole.append(change)
    return whole


def _state(steps: Floats, distances: Distances, transitions: list[Transition]) -> State:
    """Settled if the shape has lately moved less than it jitters, or too slowly to matter.

    Too slowly means that another run as long as this one would take it less than `LEAST_MOVE`.
    """
    if transitions and transitions[-1].unfinished:
        return State.IN_TRANSITION
    first = np.searchsorted(steps, steps[-1] - LASTING_SHARE * np.ptp(steps))
    recent = np.arange(min(first, len(steps) - 1 - LONGEST_BURST), len(steps))
    side = max(min(SIDE, len(recent) // 3), 1)
    earlier, later = recent[:side], recent[-side:]
    jitter = np.median(np.diagonal(distances.among(recent[-2 * SIDE :]), 1))
    drift = np.median(distances.among(np.r_[earlier, later])[:side, side:]) - jitter
    share = (steps[later].mean() - steps[earlier].mean()) / np.ptp(steps)
    return State.SETTLED if drift <= max(jitter, (share * LEAST_MOVE) ** 2) else State.DRIFTING


def _change(distances: Distances, count: int) -> Floats:
    """The separation of the snapshots just before each one from those just after."""
    change = np.zeros(count)
    for index in range(2, count - 1):
        side = min(SIDE, max(count // 30, 2), index, count - index)
        around = np.arange(index - side, index + side)
        change[index] = max(distances.separation(around[:side], around[side:]), 0)
    return change
