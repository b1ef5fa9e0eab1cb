"""What changed in a transition: which curves, which points and classes, and whether the loss."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from phasescope.analysis.meter import MOST_COMPONENTS
from phasescope.analysis.sample import example_rows
from phasescope.analysis.search import PhaseMap, is_bookkeeping
from phasescope.arrays import Floats
from phasescope.geometry import displacements, principal_components
from phasescope.history import Curve, History
from phasescope.transitions import Transition
from phasescope.transitions.findings import overlap

# A curve has moved when its change is this many times its jitter, this share of its range over
# the run, and this share of its own size.
JITTERS = 4.0
SHARE_OF_RANGE = 0.25
SHARE_OF_SIZE = 0.02
LISTED = 5

# These restate the transition, or qualify another curve.
_RESTATEMENTS = ("shape_distance", "change", "cka", "neighbour_overlap")
_NO_NEWS = (*_RESTATEMENTS, "risk_low", "risk_high", "epsilon")
# Scores out of 1 tell what was learnt, so they come first, but only for a change that matters.
_SCORES = ("r2/", "knn_accuracy", "linear_probe_accuracy")
_SMALLEST_SCORE_CHANGE = 0.05

Span = tuple[float, float]


class Move(NamedTuple):
    """A curve's median value shortly before a transition, and shortly after it."""

    name: str
    before: float
    after: float


class Mover(NamedTuple):
    """An example or a class, and how far it moved, in radii of the cloud."""

    name: str
    distance: float


@dataclass(frozen=True, eq=False)
class Change:
    """What one transition did.

    Attributes:
        transition: The transition.
        moves: The curves that moved, the most telling first.
        loss: What the training loss did, if it was logged.
        loss_stepped: Whether the loss, searched by itself, shows a transition at the same time.
        snapshots: The indices of a typical snapshot from before it and of one from after it.
        distances: How far each row moved between those two, where rows correspond.
        points: The examples that moved most.
        classes: The classes whose examples moved most on average.
    """

    transition: Transition
    moves: list[Move]
    loss: Move | None
    loss_stepped: bool
    snapshots: tuple[int, int] | None
    distances: Floats | None
    points: list[Mover]
    classes: list[Mover]


def explain(
    history: History,
    curves: Mapping[str, Curve],
    phase_map: PhaseMap | None,
    transitions: Sequence[Transition],
    loss_steps: Sequence[Transition],
) -> list[Change]:
    """Say what changed in each transition."""
    if not transitions:
        return []
    loss = curves.get("loss")
    opening = min(float(curve.steps[0]) for curve in curves.values())
    floors = [opening, *(transition.end for transition in transitions[:-1])]
    ceilings = [*(transition.start for transition in transitions[1:]), np.inf]
    changes = []
    for transition, floor, ceiling in zip(transitions, floors, ceilings, strict=True):
        spans = _spans_beside(transition, floor, ceiling)
        pair = distances = None
        if phase_map is not None:
            before, after = (phase_map.most_typical(*span) for span in spans)
            pair = before, after
            distances = _distances(history, pair) if history.paired else None
        changes.append(
            Change(
                transition=transition,
                moves=_moves(curves, spans),
                loss=None if loss is None else _move("loss", loss, spans),
                loss_stepped=any(overlap(transition, step) for step in loss_steps),
                snapshots=pair,
                distances=distances,
                points=[] if distances is None else _farthest_points(history, distances),
                classes=[] if distances is None else _farthest_classes(history, distances),
            )
        )
    return changes


def _spans_beside(transition: Transition, floor: float, ceiling: float) -> tuple[Span, Span]:
    """Twice as long as the transition on each side, but at most half of the phase there."""
    start, end = transition.start, transition.end
    before = min(2 * (end - start), (start - floor) / 2)
    after = min(2 * (end - start), (ceiling - end) / 2)
    return (start - before, start), (end, end + after)


def _move(name: str, curve: Curve, spans: tuple[Span, Span]) -> Move | None:
    (first, start), (end, last) = spans
    earlier, later = curve.steps <= start, curve.steps >= end
    if not earlier.any() or not later.any():
        return None
    # A curve that is logged seldom may have no reading in a span; its nearest one stands in.
    before = curve.values[earlier & (curve.steps >= min(first, curve.steps[earlier][-1]))]
    after = curve.values[later & (curve.steps <= max(last, curve.steps[later][0]))]
    return Move(name, float(np.median(before)), float(np.median(after)))


def _moves(curves: Mapping[str, Curve], spans: tuple[Span, Span]) -> list[Move]:
    ranked = []
    for name, curve in curves.items():
        move = None if name in _NO_NEWS or is_bookkeeping(name) else _move(name, curve, spans)
        if move is None:
            continue
        size = abs(move.after - move.before)
        reach = max(size, float(np.ptp(np.percentile(curve.values, [5, 95]))))
        smallest = max(
            JITTERS * np.median(np.abs(np.diff(curve.values))),
            SHARE_OF_RANGE * reach,
            SHARE_OF_SIZE * abs(move.before),
            _SMALLEST_SCORE_CHANGE * name.startswith((*_SCORES, "r2_quadratic/")),
        )
        if size > smallest:
            is_score = name.startswith(_SCORES)
            ranked.append(((is_score, size if is_score else size / reach), move))
    return [move for _, move in sorted(ranked, key=lambda entry: entry[0], reverse=True)]


def _distances(history: History, pair: tuple[int, int]) -> Floats:
    first, second = (history.snapshots[index] for index in pair)
    if first.shape[1] > MOST_COMPONENTS:
        first, second = (
            principal_components(z).scores[:, :MOST_COMPONENTS] for z in (first, second)
        )
    return displacements(first, second)


def _farthest_points(history: History, distances: Floats) -> list[Mover]:
    probe, movers = history.probe, []
    rows = example_rows(probe, len(distances))
    for row in rows[np.argsort(-distances[rows])[:LISTED]]:
        name = f"row {row}" if probe.ids is None else probe.ids[row]
        if probe.labels is not None:
            name += f" (class {probe.labels.names[probe.labels.codes[row]]})"
        movers.append(Mover(name, float(distances[row])))
    return movers


def _farthest_classes(history: History, distances: Floats) -> list[Mover]:
    labels = history.probe.labels
    if labels is None:
        return []
    rows = example_rows(history.probe, len(distances))
    present, place, sizes = np.unique(labels.codes[rows], return_inverse=True, return_counts=True)
    means = np.bincount(place, distances[rows]) / sizes
    return [Mover(labels.names[present[i]], float(means[i])) for i in np.argsort(-means)[:LISTED]]
