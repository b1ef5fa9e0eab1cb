"""A change may come in stages. With no phase between them, they are one transition."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from phasescope.transitions.findings import Transition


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


def _has_phase_between(first: Transition, second: Transition) -> bool:
    """A pause that is shorter than both of the changes around it is no phase."""
    return second.start - first.end >= min(first.end - first.start, second.end - second.start)


def _as_one(first: Transition, second: Transition) -> Transition:
    """It is half done between the middles of its stages, nearer to that of the larger."""
    moves = np.sqrt([first.size, second.size]) + np.finfo(float).tiny
    return replace(
        second,
        at=float(np.average([first.at, second.at], weights=moves)),
        start=first.start,
        interval=(first.interval[0], second.interval[1]),
        evidence=max(first.evidence, second.evidence),
    )
