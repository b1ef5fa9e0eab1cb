"""What the detector finds, as events, and which curves, examples and classes moved in them."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from phasescope.analysis.curves import Origin, Role
from phasescope.analysis.events.event import Event, Move
from phasescope.analysis.measurements import Measurements
from phasescope.analysis.metrics import CLOUD, cloud_rows
from phasescope.analysis.sample import MOST_COMPONENTS, example_rows
from phasescope.core.arrays import Floats, Ints
from phasescope.core.history import Curve, History
from phasescope.core.probe import Probe
from phasescope.geometry import displacements
from phasescope.geometry.procrustes import unit_cloud
from phasescope.geometry.spectrum import leading_components
from phasescope.transitions import MIN_READINGS, Spike, Transition, detect_local
from phasescope.transitions.embeddings import LEAST_MOVE
from phasescope.transitions.findings import CLEAR, overlap
from phasescope.transitions.local import REFITS
from phasescope.transitions.model import OUTLIER, running_median
from phasescope.transitions.templates import LONGEST_BURST

# The detector finds steps that are too small to matter, above all in curves that are nearly free of
# noise. A change is large if it is this share of the curve's level, and this share of its range.
_SHARE_OF_LEVEL, _SHARE_OF_RANGE = 0.1, 0.25
# For a score out of 1, this much stands in for those two shares.
_SMALLEST_SCORE_CHANGE = 0.03
# Two classes have parted or merged when their overlap, from 0 to 1, has changed by this much.
_PARTING = 0.5

# The first and last step of a stretch before a change, and of one after it.
Sides = tuple[tuple[float, float], tuple[float, float]]


def transitions(measured: Measurements) -> Iterator[Event]:
    """The transitions of the whole cloud's shape, or else those in the curves of a log."""
    history, everyone = measured.history, measured.detection.transitions
    for number, found in enumerate(everyone):
        first = min(float(curve.steps[0]) for curve in measured.curves.values())
        beside = _sides(found, first, everyone)
        moved = _curves_moved(measured, beside)
        if measured.shapes is None:
            curves = tuple(measured.curve_search.steps[number].curves)
            levels = _levels_across(measured.curves[curves[0]], found)
            facts: dict[str, Any] = {"levels": levels, "logged": True, "weight": found.evidence}
        else:
            curves, phase_map = tuple(move.name for move in moved), measured.shapes.phase_map
            typical = [phase_map.steps[phase_map.most_typical(*side)] for side in beside]
            pair = tuple(np.searchsorted(history.steps, typical).tolist())
            distances = _distances_moved(history, pair) if history.paired else None
            facts = {"snapshots": pair, "distances": distances, "weight": found.size}
        yield _event("transition", found, measured, curves=curves, moves=moved, **facts)


def local_transitions(measured: Measurements) -> Iterator[Event]:
    """Sudden changes of some rows while the rest of the cloud held.

    The sign is "parted" or "merged" for two classes, "changed" for others, and "moved" for rows.
    """
    history = measured.history
    if len(history.steps) < MIN_READINGS or not history.paired:
        return
    sample, labels = measured.sample, history.probe.labels
    rows = sample.rows[cloud_rows(sample)]
    times, clouds = history.steps[measured.grid(CLOUD)], measured.column(CLOUD, "points")
    codes = None if labels is None or sample.codes is None else labels.codes[rows]
    found = detect_local(
        times,
        clouds,
        codes,
        history.rate_changes,
        epoch_ends=history.epoch_ends,
        whole=measured.detection.transitions,
    )
    for place, local in enumerate(found):
        transition, sign, classes = local.transition, "moved", local.parts
        if codes is not None and classes:
            beside = clouds[np.searchsorted(times, [transition.start, transition.end])]
            sign, classes = _what_classes_did(classes, beside, codes)
        members = tuple(_members(measured, transition, rows, rows[local.rows]).tolist())
        yield _event(
            "local", transition, measured, sign=sign, classes=classes, rows=members, weight=-place
        )


def steps(measured: Measurements) -> Iterator[Event]:
    """Steps in curves such as R², the risk or the loss, in a run that has snapshots."""
    if measured.shapes is None:  # In a log of curves alone, the steps are the transitions.
        return
    for happening in measured.curve_search.steps:
        large = {
            name: levels
            for name, found in happening.curves.items()
            if (levels := _levels_across(measured.curves[name], found))
            and _matters(measured, name, found, *levels)
        }
        if curves := sorted(large, key=lambda name: measured.quantities[name].role != Role.SCORE):
            found = happening.curves[curves[0]]
            yield _event(
                "step",
                found,
                measured,
                curves=tuple(curves),
                levels=large[curves[0]],
                logged=measured.quantities[curves[0]].origin == Origin.LOGGED,
                weight=found.evidence,
            )


def spikes(measured: Measurements) -> Iterator[Event]:
    """Excursions, with the sign "not finite" for snapshots that were, and "curve" or "shape"."""
    times, broken = measured.history.steps, measured.broken_steps
    rates = measured.history.rate_changes
    places, firsts = np.unique(np.searchsorted(times, broken), return_index=True)
    for place, first in zip(places.tolist(), firsts.tolist(), strict=True):
        if place < len(times):
            at, end = broken[first], float(times[place])
            start = float(times[place - 1]) if place else at
            yield Event(kind="spike", sign="not finite", at=at, start=start, end=end, lasting=False)
    for happening in measured.curve_search.spikes:
        origins = {name: measured.quantities[name].origin for name in happening.curves}
        if names := tuple(name for name in origins if origins[name] != Origin.MEASURED):
            spike, curve = happening.curves[names[0]], measured.curves[names[0]]
            levels = tuple(np.interp([spike.start, spike.at], *curve).tolist())
            logged = origins[names[0]] == Origin.LOGGED
            yield _spike(
                "curve", spike, curve.steps, rates, curves=names, levels=levels, logged=logged
            )
    if measured.shapes is not None:
        yield from (_spike("shape", spike, times, rates) for spike in measured.detection.spikes)


def is_slight(event: Event, measured: Measurements) -> bool:
    """Whether a sudden change is too unsure, small or fleeting to make a headline."""
    if (found := event.transition) is None:
        return False
    if max(one.transition.evidence for one in event.findings() if one.transition) < CLEAR:
        return True
    if not event.levels:
        return found.size < LEAST_MOVE**2 and event.effect == "unknown"
    curve, (before, after) = measured.curves[event.curves[0]], event.levels
    later = running_median(curve.values, LONGEST_BURST)[curve.steps >= found.end]
    if event.logged and np.any(found.direction * (later - before) <= 0):
        return True  # It was undone, however much later, as the swings of a wandering curve are.
    # Drift comes in fits and starts, so a change that took a while must be a large one.
    if np.ptp(np.searchsorted(curve.steps, [found.start, found.end])) > LONGEST_BURST:
        return not _is_large(curve, before, after)
    return abs(after - before) < _SHARE_OF_LEVEL * abs(before) and event.effect == "unknown"


def lacks_a_phase(event: Event, measured: Measurements) -> bool:
    """Whether a step in a logged curve is not seen to lie between two levels that each held.

    It may then be the curve's opening fall, a flicker, a swing, or only a turn of its trend.
    """
    if (found := event.transition) is None or not event.logged or not event.levels:
        return False
    (times, values), length = measured.curves[event.curves[0]], found.end - found.start
    lately = values[times <= found.start][-MIN_READINGS:]
    was_away = len(lately) == MIN_READINGS and all(found.direction * (event.levels[1] - lately) > 0)
    has_room = found.start - times[0] >= 2 * length and times[-1] - found.end >= length
    return found.unfinished or not (was_away and has_room)


def _is_large(curve: Curve, before: float, after: float) -> bool:
    return abs(after - before) > max(_SHARE_OF_LEVEL * abs(before), _SHARE_OF_RANGE * _range(curve))


def _range(curve: Curve) -> float:
    return float(np.ptp(np.quantile(curve.values, [0.05, 0.95])))


def _event(kind: str, found: Transition, measured: Measurements, **facts: Any) -> Event:
    causes = {
        "rate change": found.at_rate_change,
        "epoch boundary": found.at_epoch_boundary,
        "regular interval": found.periodic,
    }
    change = measured.judge.change(found.start, found.end)
    return Event(
        kind=kind,
        transition=found,
        at=found.at,
        start=found.start,
        end=found.end,
        effect=change.effect if change else "unknown",
        change=change,
        cause=next((cause for cause, applies in causes.items() if applies), ""),
        **facts,
    )


def _spike(sign: str, found: Spike, times: Floats, rates: Sequence[float], **facts: Any) -> Event:
    return Event(
        kind="spike",
        sign=sign,
        at=found.at,
        start=found.start,
        end=found.end,
        cause="rate change" * any(found.start <= step < found.at for step in rates),
        lasting=bool(found.end >= times[-1]),
        weight=found.evidence,
        **facts,
    )


def _matters(
    measured: Measurements, name: str, found: Transition, before: float, after: float
) -> bool:
    """Whether a step in a curve is large enough to tell."""
    quantity, size = measured.quantities[name], abs(after - before)
    if quantity.origin != Origin.MEASURED:
        return True
    if quantity.role == Role.DETAIL:
        return False
    if name == measured.criterion.metric:
        change = measured.judge.change(found.start, found.end)
        if change is None or change.effect == "unknown":
            return False  # Another probe of this size might not show it.
    if quantity.better:
        return size >= _SMALLEST_SCORE_CHANGE and _is_fast(measured.curves[name], found)
    return size >= _SHARE_OF_LEVEL * abs(before)


def _is_fast(score: Curve, found: Transition) -> bool:
    """Whether a score moved faster than just before, in its own units.

    The detector may read a curve on a log scale, where the end of any steady fall to 0 is a cliff.
    """
    middle, length = (found.start + found.end) / 2, found.end - found.start
    moments = np.maximum(middle + length * np.array([-3, -1, 1]), score.steps[0])
    before, during = np.diff(np.interp(moments, *score)) * found.direction
    return bool(before * (moments[2] - moments[1]) <= during * (moments[1] - moments[0]))


def _members(measured: Measurements, transition: Transition, searched: Ints, moved: Ints) -> Ints:
    """The searched rows that moved, and each other row whose nearest searched one is among them."""
    history, rows = measured.history, measured.sample.rows
    if len(searched) == len(rows):
        return moved
    edges = np.searchsorted(history.steps, [transition.start, transition.end]).tolist()
    both = np.hstack([unit_cloud(history.snapshots[i][rows]) for i in edges]).astype(np.float32)
    is_searched = np.isin(rows, searched)
    known = both[is_searched]
    nearest = (both[~is_searched] @ known.T - np.sum(known**2, axis=1) / 2).argmax(axis=1)
    return np.r_[moved, rows[~is_searched][np.isin(searched[nearest], moved)]]


def _what_classes_did(
    changed: tuple[int, ...], beside: Floats, codes: Ints
) -> tuple[str, tuple[int, ...]]:
    """The sign of a change of classes, and which classes it is about."""
    before, after = (_overlaps(z, codes, changed[0]) for z in beside)
    growth = after - before
    other = int(np.abs(growth).argmax())
    if abs(growth[other]) < _PARTING:
        return "changed", changed
    return "merged" if growth[other] > 0 else "parted", tuple(sorted((changed[0], other)))


def _overlaps(z: Floats, codes: Ints, code: int) -> Floats:
    """exp(−g²/2) for each class, whose centre lies g of their spreads from that of `code`."""
    sizes = np.maximum(np.bincount(codes), 1)
    means = np.zeros((len(sizes), z.shape[1]))
    np.add.at(means, codes, z / sizes[codes, None])
    variances = np.bincount(codes, np.sum((z - means[codes]) ** 2, axis=1)) / sizes
    spreads = np.sqrt((variances + variances[code]) / 2) + 1e-9
    gaps = np.linalg.norm(means - means[code], axis=1) / spreads
    return np.exp(-(gaps**2) / 2) * (np.bincount(codes) > 0)


def _sides(found: Transition, first: float, others: Sequence[Transition] = ()) -> Sides:
    """Twice as long as a transition, but at most half the way to another or to the `first` step."""
    floor = max((other.end for other in others if other.at < found.at), default=first)
    ceiling = min((other.start for other in others if other.at > found.at), default=np.inf)
    before = min(2 * (found.end - found.start), (found.start - floor) / 2)
    after = min(2 * (found.end - found.start), (ceiling - found.end) / 2)
    return (found.start - before, found.start), (found.end, found.end + after)


def _curves_moved(measured: Measurements, beside: Sides) -> tuple[Move, ...]:
    """Scores come first, by their size; other curves follow, by the share of their range."""
    ranked = []
    for name, curve in measured.curves.items():
        role = measured.quantities[name].role
        if role == Role.CONTEXT or len(curve.steps) < 2 or not (levels := _medians(curve, beside)):
            continue
        size, is_score = abs(levels[1] - levels[0]), role == Role.SCORE
        jitter = float(np.median(np.abs(np.diff(curve.values))))
        is_large = size > _SMALLEST_SCORE_CHANGE if is_score else _is_large(curve, *levels)
        if is_large and size > OUTLIER * jitter:
            rank = is_score, size if is_score else size / max(size, _range(curve))
            ranked.append((rank, Move(name, *levels)))
    return tuple(move for _, move in sorted(ranked, key=lambda entry: entry[0], reverse=True))


def _levels_across(curve: Curve, found: Transition) -> tuple[float, ...]:
    """A curve's levels at the start and end of a transition, if it has readings on both sides."""
    if not (medians := _medians(curve, _sides(found, float(curve.steps[0])))):
        return ()
    # The medians beside it are free of noise, but on a trend they are not the levels at its ends.
    ends = np.interp([found.start, found.end], *curve)
    noise = np.median(np.abs(np.diff(curve.values, 2))) if len(curve.values) > 2 else 0
    return tuple(np.clip(medians, ends - noise, ends + noise).tolist())


def loss_showed(measured: Measurements, found: Transition) -> bool | None:
    """Whether the training loss, searched by itself, steps with a transition, if it was logged."""
    if (name := measured.loss_key) is None or not _levels_across(measured.curves[name], found):
        return None
    steps = (one.curves[name] for one in measured.curve_search.steps if name in one.curves)
    return any(overlap(found, step) for step in steps)


def _distances_moved(history: History, pair: tuple[int, int]) -> Floats:
    """How far each row moved between two snapshots, apart from shift, scale and rotation."""
    first, second = (history.snapshots[index] for index in pair)
    if first.shape[1] > MOST_COMPONENTS:
        first, second = _narrowed(first), _narrowed(second)
    return displacements(first, second, refits=REFITS)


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
    """Even rows that stand still jitter, so a mover must have gone further than the average."""
    order = np.argsort(-distances)[:most]
    order = order[distances[order] > distances.mean()]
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
