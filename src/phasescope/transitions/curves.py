"""Steps and spikes in logged series, each reported once however many curves of a log show it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from phasescope.core.arrays import Floats
from phasescope.transitions.definition import SPEEDUP
from phasescope.transitions.findings import (
    MIN_READINGS,
    SIGNIFICANT,
    CurveSearch,
    Detection,
    Finding,
    Happening,
    LogSearch,
    State,
    Transition,
    phases_between,
)
from phasescope.transitions.model import Fit, running_median
from phasescope.transitions.path import RESOLUTION, Path, mark_known_causes
from phasescope.transitions.readings import curve_readings
from phasescope.transitions.templates import LONGEST_BURST
from phasescope.transitions.transient import Moved, Transient


def detect_in_curve(
    steps: Any, values: Any, rate_changes: Sequence[float] = (), *, epoch_ends: Sequence[float] = ()
) -> list[Transition]:
    """Find the steps in a curve that go beyond a smooth trend with correlated noise.

    Args:
        steps: The time of each reading, at any spacing. Of a repeated step, as after a resume,
            the last reading counts.
        values: The readings. Missing and infinite ones are left out; with fewer than 12 left
            nothing can be told, and the list is empty.
        rate_changes: Steps at which the learning rate is known to have jumped.
        epoch_ends: Steps at which an epoch is known to have ended.
    """
    return search_curve(steps, values, rate_changes, epoch_ends=epoch_ends).steps


def search_curve(
    steps: Any,
    values: Any,
    rate_changes: Sequence[float] = (),
    *,
    epoch_ends: Sequence[float] = (),
    opening_end: float | None = None,
) -> CurveSearch:
    """`detect_in_curve`, and also the curve's spikes and the stretch that could be searched.

    A curve that was measured on snapshots should be given the `opening_end` of their detection.
    Otherwise its own first rise or fall may be taken for the transient.
    """
    steps, values = curve_readings(steps, values)
    if len(values) < MIN_READINGS:
        return CurveSearch([], [], None)
    levels = running_median(values, 3)
    if opening_end is None:
        transient = Transient.find(steps, _along(levels))
    else:
        transient = Transient.ending_at(steps, opening_end)
    steps, values = steps[transient.first :], values[transient.first :]
    if values.min() == values.max():
        return CurveSearch([], [], transient.searched)
    unit = np.abs(values).max()
    quantum = _quantum(values / unit)
    path, logarithmic = _on_likelier_scale(steps, values / unit, quantum, rate_changes)
    moved = _along(np.log(np.maximum(levels, values[values > 0].min())) if logarithmic else levels)

    def measure(change: Transition, before: Floats, after: Floats) -> Transition | None:
        move = (np.exp(after) - np.exp(before) if logarithmic else after - before).item()
        is_rounding = abs(move) <= 2 * quantum  # That alone makes steps of one quantum.
        if (
            is_rounding
            or transient.holds(change, moved)
            or _follows_no_phase(change, path, transient)
        ):
            return None
        sized = replace(change, size=float(abs(move) * unit), direction=int(np.sign(move)))
        return mark_known_causes(sized, steps, rate_changes, epoch_ends)

    found, spikes = path.search(measure, lambda start, peak: float(values[peak] - values[start]))
    return CurveSearch(found, spikes, transient.searched)


def _along(levels: Floats) -> Moved:
    return lambda start, end: float(abs(levels[end] - levels[start]))


def _follows_no_phase(change: Transition, path: Path, transient: Transient) -> bool:
    """Whether a change closely follows another move of half its size.

    Momentum makes a loss ring, and between two turning points each swing looks like a step. Near
    the start, where the transient comes in fits, a move in either direction counts.
    """
    first, last = np.searchsorted(path.steps, [change.start, change.end]).tolist()
    length = last - first
    stride, is_broad = max(length // 8, 1), length >= LONGEST_BURST
    # A sharp change may have taken one gap more than its readings show.
    lag, reach = length // stride, round(SPEEDUP * (length if is_broad else length + 1))
    levels = path.points[max(first - reach, 0) : last + 1 : stride, 0]
    levels = running_median(levels, 3) if is_broad else levels
    moves = levels[lag:] - levels[:-lag]
    if first <= reach and not transient.fallen and np.ptp(levels[:-lag]) >= abs(moves[-1]) / 2:
        return True
    return is_broad and bool(np.min(moves * moves[-1]) < -(moves[-1] ** 2) / 2)


def _on_likelier_scale(
    steps: Floats, values: Floats, quantum: float, rate_changes: Sequence[float]
) -> tuple[Path, bool]:
    """The path of the values or of their logarithms, whichever the null model fits better."""
    linear = _path(steps, values, quantum, rate_changes)
    # Within a factor of two a logarithm is nearly a straight line, so there is nothing to choose.
    if values.min() < 0 or values.max() < 2 * values.min():
        return linear, False
    # A score that climbs from nearly 0 spans decades only by the accident of its first readings.
    if np.median(values[:3]) < np.median(values) / 2:
        return linear, False
    positive = np.maximum(values, values[values > 0].min())
    if values.min() == 0 and positive.min() > 2 * quantum:  # Its zeros are true, and not rounded.
        return linear, False
    logarithmic = _path(steps, np.log(positive), quantum / positive, rate_changes)
    jacobian = -logarithmic.model.points[1:].sum()
    if _log_likelihood(logarithmic) + jacobian > _log_likelihood(linear):
        return logarithmic, True
    return linear, False


def _log_likelihood(path: Path) -> float:
    model = path.model
    return float(Fit(model, []).log_likelihood[0] - np.log(model.scale * model.unit).sum())


def _path(
    steps: Floats, values: Floats, quantum: Floats | float, rate_changes: Sequence[float]
) -> Path:
    # A wild reading or two must not set the range.
    spare = len(values) // 20 + 1
    usual = np.sort(values)[spare:-spare]
    # Values have often been single-precision numbers, whatever they are stored as.
    least = max(RESOLUTION * np.ptp(usual), np.spacing(np.float32(np.abs(usual).max())), 1e-12)
    floor = np.maximum(np.full(len(values), least), quantum / 2)
    return Path(steps, values[:, None], floor, rate_changes)


def _quantum(values: Floats) -> float:
    """The unit to which the values were rounded, or 0. An exact curve with few moves has none."""
    levels = np.unique(values)
    rounded = len(levels) < len(values) and np.count_nonzero(np.diff(values)) >= MIN_READINGS
    return float(np.diff(levels).min()) if rounded else 0.0


def search_curves(
    curves: Mapping[str, tuple[Any, Any]],
    rate_changes: Sequence[float] = (),
    *,
    epoch_ends: Sequence[float] = (),
    opening_ends: Mapping[str, float | None] | None = None,
) -> LogSearch:
    """Search curves, given by name as (steps, values), with one rate of false alarms for all.

    `opening_ends` holds the `opening_end` of `search_curve`, for the curves that have one.
    """
    ends = opening_ends or {}
    found = {
        name: search_curve(*curve, rate_changes, epoch_ends=epoch_ends, opening_end=ends.get(name))
        for name, curve in curves.items()
    }
    times = np.concatenate([steps for steps, _ in curves.values()])
    slack = 0.01 * np.ptp(times)
    steps = _happenings({name: each.steps for name, each in found.items()}, slack)
    spikes = _happenings({name: each.spikes for name, each in found.items()}, slack)
    transitions = [step.clearest for step in steps]
    stretches = [each.searched for each in found.values() if each.searched]
    detection = Detection(
        transitions,
        phases_between(times.min(), times.max(), transitions),
        State.IN_TRANSITION if transitions and transitions[-1].unfinished else State.UNKNOWN,
        np.empty(0),
        spikes=[spike.clearest for spike in spikes],
        searched=(min(s[0] for s in stretches), max(s[1] for s in stretches))
        if stretches
        else None,
    )
    return LogSearch(steps, spikes, detection)


def _happenings(found: dict[str, list[Finding]], slack: float) -> list[Happening[Finding]]:
    named = [
        (name, replace(finding, evidence=finding.evidence - math.log10(len(found))))
        for name, findings in found.items()
        for finding in findings
    ]
    happenings: list[Happening[Finding]] = []
    for name, finding in sorted(named, key=lambda pair: -pair[1].evidence):
        if same := next(
            (
                h
                for h in happenings
                if name not in h.curves and _together(h.clearest, finding, slack)
            ),
            None,
        ):
            same.curves[name] = finding
        elif finding.evidence >= SIGNIFICANT:
            happenings.append(Happening({name: finding}))
    return sorted(happenings, key=lambda happening: happening.clearest.at)


def _together(first: Finding, second: Finding, slack: float) -> bool:
    return first.start <= second.end + slack and second.start <= first.end + slack
