"""A change may come in stages. With no phase between them, they are one transition."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from phasescope.transitions.findings import Transition, overlap


def joined(changes: list[Transition], size_of: Callable[[Transition], float]) -> list[Transition]:
    """The changes in time order, with the stages of each made into one."""
    whole: list[Transition] = []
    for change in sorted(changes, key=lambda change: change.at):
        if whole and not _has_phase_between(whole[-1], change):
            both = _as_one(whole.pop(), change)
            whole.append(replace(both, size=size_of(both)))
        else:
            whole.append(change)
    return whole


def adds_to(change: Transition, known: list[Transition]) -> bool:
    """Whether a change is none of those known, or goes on well beyond the one that it overlaps."""
    same = [other for other in known if overlap(change, other)]
    if len(same) != 1:
        return not same
    beyond = max(same[0].start - change.start, change.end - same[0].end)
    return beyond > (same[0].end - same[0].start) / 2


def _has_phase_between(first: Transition, second: Transition) -> bool:
    """A pause that is shorter than both of the changes around it is no phase."""
    return second.start - first.end >= min(first.end - first.start, second.end - second.start)


def _as_one(first: Transition, second: Transition) -> Transition:
    """It is half done between the middles of its stages, nearer to that of the larger."""
    moves = np.sqrt([first.size, second.size]) + np.finfo(float).tiny
    bounds = *first.interval, *second.interval
    return replace(
        second,
        at=float(np.average([first.at, second.at], weights=moves)),
        start=min(first.start, second.start),
        end=max(first.end, second.end),
        interval=(min(bounds), max(bounds)),
        evidence=max(first.evidence, second.evidence),
    )
