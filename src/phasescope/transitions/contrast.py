"""How a change of shape compares with the run's moves around it, counting all directions.

A walk through many directions looks like a path of steps in the few leading ones. Over all of
them it covers nearly the same distance in every stretch of the same length, and a transition
does not.
"""

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from phasescope.core.arrays import Floats, Ints
from phasescope.transitions.definition import SPEEDUP
from phasescope.transitions.findings import SIGNIFICANT, Transition

SIDE = 6  # The most snapshots that are averaged into one shape, or moves that are compared.


def evidence_by_contrast(
    change: Transition, steps: Floats, separation: Callable[[Ints, Ints], float]
) -> float:
    """The most evidence that a change can have. Under `SIGNIFICANT`, it is no transition.

    It grows with the logarithm of the change's squared move over the usual one, and is significant
    where that ratio is `SPEEDUP`. `separation` gives the squared distance between the mean shapes
    of two sets of snapshots.
    """
    first, last = np.searchsorted(steps, [change.start, change.end]).tolist()
    block, final, duration = _block(first, last), len(steps) - 1, change.end - change.start

    def squared_move(start: int, end: int, earliest: int = 0, latest: int = final) -> float:
        """As a walk would make it in the change's time, but never more than doubled by that."""
        before, after = np.maximum(start - block, earliest), np.minimum(end + block, latest)
        share = max(float(steps[end] - steps[start]) / duration, 0.5)
        return separation(np.unique(before), np.unique(after)) / share

    # The earlier half of the time before a change may hold the transient, which outruns anything.
    calm = max(min(_nearest(steps, (steps[0] + change.start) / 2), first - 2), 0)
    before = [
        squared_move(start, end, max(calm - 1, 0), first)
        for start, end in _stretches(steps, first - block[-1], calm, -duration)
    ]
    after = [squared_move(*each) for each in _stretches(steps, last + block[-1], final, duration)]
    move, usual = squared_move(first, last), float(np.median(np.abs(before + after or [0])))
    if before and after:  # Further off there may be other transitions, so calm sides will do too.
        usual = min(usual, SPEEDUP * max(abs(before[-1]), abs(after[0])))
    if move <= max(min(before, default=0), 0):
        return 0.0
    return SIGNIFICANT * math.log(move / usual, SPEEDUP) if usual else math.inf


def sides_of(transition: Transition, steps: Floats) -> tuple[Ints, Ints]:
    """The numbers of a few snapshots from before a transition, and of a few from after it."""
    first, last = np.searchsorted(steps, [transition.start, transition.end])
    offsets = _block(first, last) + (last - first + 1) // 2  # Its ends are only nine tenths done.
    before, after = np.maximum(first - offsets, 0), np.minimum(last + offsets, len(steps) - 1)
    return np.unique(before), np.unique(after)


def _stretches(steps: Floats, near: int, limit: int, duration: float) -> list[tuple[int, int]]:
    """A few stretches end to end from snapshot `near` to `limit`; backwards if `duration` < 0."""
    way, edges = int(np.sign(duration)), [near]
    while len(edges) <= SIDE // 2 and (room := way * (limit - edges[-1])) > 0:
        gaps = way * (_nearest(steps, steps[edges[-1]] + duration) - edges[-1])
        edges.append(edges[-1] + way * min(max(gaps, 1), room))
    return list(pairwise(sorted(edges)))


def _nearest(steps: Floats, moment: float) -> int:
    return int(np.abs(steps - moment).argmin())


def _block(first: int, last: int) -> Ints:
    """The offsets of the snapshots that are averaged beside a change, the more the longer it is."""
    return np.unique(np.linspace(0, max((last - first) // 4, 1), SIDE).astype(int))
