"""The steps and spikes of a whole log, each reported once however many curves show it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from phasescope.transitions.curves import search_curve
from phasescope.transitions.findings import (
    SIGNIFICANT,
    Detection,
    Finding,
    Happening,
    LogSearch,
    State,
    phases_between,
)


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
