"""What changed in a transition: which curves, which points and classes, and whether the loss."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from phasescope.analysis.curves import Role
from phasescope.analysis.measurements import Measurements
from phasescope.analysis.movers import Mover, distances_moved, farthest_classes, farthest_points
from phasescope.core.arrays import Floats
from phasescope.core.history import Curve
from phasescope.transitions import Transition
from phasescope.transitions.findings import overlap

# A curve has moved when its change is this many times its jitter, and also this share of its
# range over the run and this share of its own size.
JITTERS = 4.0
SHARE_OF_RANGE = 0.25
SHARE_OF_SIZE = 0.02
# For a score out of 1, this much stands in for those two shares.
SMALLEST_SCORE_CHANGE = 0.03

Stretch = tuple[float, float]


class Move(NamedTuple):
    """A curve's median value shortly before a transition, and shortly after it."""

    name: str
    before: float
    after: float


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


def explain(seen: Measurements, transitions: Sequence[Transition]) -> list[Change]:
    """Say what changed in each transition."""
    if not transitions:
        return []
    history, table = seen.history, seen
    loss_key = seen.loss_key or ""
    loss_steps = [s.curves[loss_key] for s in seen.curve_search.steps if loss_key in s.curves]
    opening = min(float(curve.steps[0]) for curve in table.curves.values())
    floors = [opening, *(transition.end for transition in transitions[:-1])]
    ceilings = [*(transition.start for transition in transitions[1:]), np.inf]
    least = {name: _least_move(table, name) for name in table.curves}
    changes = []
    for transition, floor, ceiling in zip(transitions, floors, ceilings, strict=True):
        stretches = _stretches_beside(transition, floor, ceiling)
        pair = _typical_snapshots(seen, stretches)
        distances = distances_moved(history, pair) if pair and history.paired else None
        changes.append(
            Change(
                transition=transition,
                moves=_moves(table, least, stretches),
                loss=_move(loss_key, table.curves[loss_key], stretches) if loss_key else None,
                loss_stepped=any(overlap(transition, step) for step in loss_steps),
                snapshots=pair,
                distances=distances,
                points=[] if distances is None else farthest_points(history.probe, distances),
                classes=[] if distances is None else farthest_classes(history.probe, distances),
            )
        )
    return changes


def move_across(name: str, curve: Curve, transition: Transition) -> Move | None:
    """A curve's levels at the start and end of a transition, if it has readings on both sides."""
    beside = _move(name, curve, _stretches_beside(transition, float(curve.steps[0]), np.inf))
    if beside is None:
        return None
    # The medians beside it are free of noise, but on a trend they are not the levels at its ends.
    ends = np.interp([transition.start, transition.end], *curve)
    noise = np.median(np.abs(np.diff(curve.values, 2))) if len(curve.values) > 2 else 0
    return Move(name, *np.clip([beside.before, beside.after], ends - noise, ends + noise).tolist())


def _stretches_beside(
    transition: Transition, floor: float, ceiling: float
) -> tuple[Stretch, Stretch]:
    """Twice as long as the transition on each side, but at most half of the phase there."""
    start, end = transition.start, transition.end
    before = min(2 * (end - start), (start - floor) / 2)
    after = min(2 * (end - start), (ceiling - end) / 2)
    return (start - before, start), (end, end + after)


def _typical_snapshots(
    seen: Measurements, stretches: tuple[Stretch, Stretch]
) -> tuple[int, int] | None:
    if seen.shapes is None:
        return None
    phase_map = seen.shapes.phase_map
    steps = [phase_map.steps[phase_map.most_typical(*stretch)] for stretch in stretches]
    before, after = np.searchsorted(seen.history.steps, steps).tolist()
    return before, after


def _move(name: str, curve: Curve, stretches: tuple[Stretch, Stretch]) -> Move | None:
    (first, start), (end, last) = stretches
    earlier, later = curve.steps <= start, curve.steps >= end
    if not earlier.any() or not later.any():
        return None
    # A curve that is logged seldom may have no reading in a stretch; its nearest one stands in.
    before = curve.values[earlier & (curve.steps >= min(first, curve.steps[earlier][-1]))]
    after = curve.values[later & (curve.steps <= max(last, curve.steps[later][0]))]
    return Move(name, float(np.median(before)), float(np.median(after)))


def _least_move(table: Measurements, name: str) -> tuple[float, float]:
    """The smallest move of a curve that stands out from its jitter, and the curve's range."""
    values, role = table.curves[name].values, table.quantities[name].role
    if role == Role.CONTEXT or len(values) < 2:
        return np.inf, 0.0
    jitter = float(np.median(np.abs(np.diff(values))))
    low, high = np.quantile(values, [0.05, 0.95]).tolist()
    return max(JITTERS * jitter, SMALLEST_SCORE_CHANGE * (role == Role.SCORE)), high - low


def _moves(
    table: Measurements, least: dict[str, tuple[float, float]], stretches: tuple[Stretch, Stretch]
) -> list[Move]:
    """Scores come first, by their size; other curves follow, by the share of their range."""
    ranked = []
    for name, (smallest, reach) in least.items():
        if smallest == np.inf or (move := _move(name, table.curves[name], stretches)) is None:
            continue
        size = abs(move.after - move.before)
        is_score = table.quantities[name].role == Role.SCORE
        notable = 0 if is_score else max(SHARE_OF_RANGE * reach, SHARE_OF_SIZE * abs(move.before))
        if size > max(smallest, notable):
            ranked.append(((is_score, size if is_score else size / max(size, reach)), move))
    return [move for _, move in sorted(ranked, key=lambda entry: entry[0], reverse=True)]
