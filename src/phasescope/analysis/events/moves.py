"""What a sudden change did: which curves moved, and which examples and classes moved most."""

from collections.abc import Sequence

import numpy as np

from phasescope.analysis.curves import Role
from phasescope.analysis.events.event import Move
from phasescope.analysis.measurements import Measurements
from phasescope.analysis.sample import MOST_COMPONENTS, example_rows
from phasescope.core.arrays import Floats, Ints
from phasescope.core.history import Curve, History
from phasescope.core.probe import Probe
from phasescope.geometry import displacements
from phasescope.geometry.procrustes import unit_cloud
from phasescope.geometry.spectrum import leading_components
from phasescope.transitions import Transition
from phasescope.transitions.findings import overlap

# A curve has moved when its change is this many times its jitter, and also this share of its
# range over the run and this share of its own size.
_JITTERS = 4.0
_SHARE_OF_RANGE = 0.25
_SHARE_OF_SIZE = 0.02
# For a score out of 1, this much stands in for those two shares.
SMALLEST_SCORE_CHANGE = 0.03
# Even rows that stand still jitter, so a mover must lie this far from the stillest to the farthest.
_SHARE_OF_FARTHEST = 0.4

# The first and last step of a stretch before a change, and of one after it.
Sides = tuple[tuple[float, float], tuple[float, float]]


def sides(found: Transition, first: float, others: Sequence[Transition] = ()) -> Sides:
    """Twice as long as a transition, but at most half the way to another or to the `first` step."""
    floor = max((other.end for other in others if other.at < found.at), default=first)
    ceiling = min((other.start for other in others if other.at > found.at), default=np.inf)
    before = min(2 * (found.end - found.start), (found.start - floor) / 2)
    after = min(2 * (found.end - found.start), (ceiling - found.end) / 2)
    return (found.start - before, found.start), (found.end, found.end + after)


def curves_moved(measured: Measurements, beside: Sides) -> tuple[Move, ...]:
    """Scores come first, by their size; other curves follow, by the share of their range."""
    ranked = []
    for name, curve in measured.curves.items():
        role = measured.quantities[name].role
        if role == Role.CONTEXT or len(curve.steps) < 2 or not (levels := _medians(curve, beside)):
            continue
        size, is_score = abs(levels[1] - levels[0]), role == Role.SCORE
        jitter = float(np.median(np.abs(np.diff(curve.values))))
        reach = float(np.ptp(np.quantile(curve.values, [0.05, 0.95])))
        notable = max(_SHARE_OF_RANGE * reach, _SHARE_OF_SIZE * abs(levels[0]))
        if size > max(_JITTERS * jitter, SMALLEST_SCORE_CHANGE if is_score else notable):
            rank = is_score, size if is_score else size / max(size, reach)
            ranked.append((rank, Move(name, *levels)))
    return tuple(move for _, move in sorted(ranked, key=lambda entry: entry[0], reverse=True))


def levels_across(curve: Curve, found: Transition) -> tuple[float, ...]:
    """A curve's levels at the start and end of a transition, if it has readings on both sides."""
    if not (medians := _medians(curve, sides(found, float(curve.steps[0])))):
        return ()
    # The medians beside it are free of noise, but on a trend they are not the levels at its ends.
    ends = np.interp([found.start, found.end], *curve)
    noise = np.median(np.abs(np.diff(curve.values, 2))) if len(curve.values) > 2 else 0
    return tuple(np.clip(medians, ends - noise, ends + noise).tolist())


def loss_showed(measured: Measurements, found: Transition) -> bool | None:
    """Whether the training loss, searched by itself, steps with a transition, if it was logged."""
    if (name := measured.loss_key) is None or not levels_across(measured.curves[name], found):
        return None
    steps = (one.curves[name] for one in measured.curve_search.steps if name in one.curves)
    return any(overlap(found, step) for step in steps)


def distances_moved(history: History, pair: tuple[int, int]) -> Floats:
    """How far each row moved between two snapshots, apart from shift, scale and rotation."""
    first, second = (history.snapshots[index] for index in pair)
    if first.shape[1] > MOST_COMPONENTS:
        first, second = _narrowed(first), _narrowed(second)
    return displacements(first, second, refits=3)


def farthest_rows(probe: Probe, distances: Floats | None) -> dict[int, float]:
    """The few examples that moved most and their distances, by row, the farthest first."""
    if distances is None:
        return {}
    rows = example_rows(probe, len(distances))
    return _farthest(rows, distances[rows])


def farthest_classes(probe: Probe, distances: Floats | None) -> dict[int, float]:
    """Likewise the classes whose examples moved most on average, by code."""
    if distances is None or probe.labels is None:
        return {}
    rows = example_rows(probe, len(distances))
    present, codes = np.unique(probe.labels.codes[rows], return_inverse=True)
    return _farthest(present, np.bincount(codes, distances[rows]) / np.bincount(codes))


def _farthest(keys: Ints, distances: Floats, most: int = 5) -> dict[int, float]:
    order = np.argsort(-distances)[:most]
    beyond = distances[order] - distances.min()
    order = order[beyond >= _SHARE_OF_FARTHEST * beyond[0]]
    return dict(zip(keys[order].tolist(), distances[order].tolist(), strict=True))


def _medians(curve: Curve, beside: Sides) -> tuple[float, ...]:
    (first, start), (end, last) = beside
    earlier, later = curve.steps <= start, curve.steps >= end
    if not earlier.any() or not later.any():
        return ()
    # A curve that is logged seldom may have no reading in a stretch; its nearest one stands in.
    before = curve.values[earlier & (curve.steps >= min(first, curve.steps[earlier][-1]))]
    after = curve.values[later & (curve.steps <= max(last, curve.steps[later][0]))]
    return float(np.median(before)), float(np.median(after))


def _narrowed(z: Floats) -> Floats:
    scores = leading_components(unit_cloud(z).astype(np.float32), MOST_COMPONENTS).scores
    return scores if scores.size else np.zeros((len(z), 1))
