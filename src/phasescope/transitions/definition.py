"""What counts as a transition, and what as a spike.

A transition lasts, and outruns the drift beside it. A spike is a jump far beyond even heavy-tailed
noise, after which the run comes back.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from phasescope.core.arrays import Floats, Ints
from phasescope.transitions.findings import SIGNIFICANT, Spike
from phasescope.transitions.model import WINDOW, Fit, running_median
from phasescope.transitions.templates import (
    LASTING_SHARE,
    LONGEST_BURST,
    RISE,
    SLOWEST_DECAY,
    Template,
)

# By how much a transition outruns what is beside it. A half cosine, the most step-like schedule,
# reaches 2.4.
SPEEDUP = 3.0

# Student's t with 4 degrees of freedom, the usual model of heavy tails, exceeds x times its median
# size with a chance of about 20/x⁴.
TAIL = 20.0


class Rise(NamedTuple):
    """A transition of the fitted path, with the steps inside it. Places are in readings."""

    steps: list[Template]
    first: int
    middle: float
    last: int
    before: Floats
    after: Floats
    unfinished: bool


def find_rises(fit: Fit) -> list[Rise]:
    """The stretches of a fit that meet the definition of a transition, in time order."""
    times, points, final = fit.model.times, fit.model.points, len(fit.model.times) - 1
    # A step with no phase before it is the transient fall, which is drift like any other.
    steps = [step for step in fit.steps if step.place - RISE / 2 * step.width >= LONGEST_BURST]
    if not steps:
        return []
    path = fit.drift() + fit.sum_of(fit.steps)
    stairs = fit.sum_of(steps)
    drift = path - stairs
    spans = befores, firsts, lasts, afters = _spans_around(steps, times)
    shifts = path[lasts] - path[firsts]
    squared = np.vecdot(shifts, shifts)
    # For a logistic, distance²/length peaks on the span from a tenth to nine tenths of the way.
    scores = squared / (lasts - firsts)
    scores *= np.vecdot(stairs[lasts] - stairs[firsts], shifts) >= squared / 2
    for start, end in ((befores, firsts), (lasts, np.minimum(afters, final))):
        beside = np.abs(np.vecdot(path[end] - path[start], shifts)) * (times[lasts] - times[firsts])
        scores *= SPEEDUP * beside <= squared * (times[end] - times[start])
    rises = []
    while scores.size and scores.max() > 0:
        before, first, last, after = spans[:, scores.argmax()].tolist()
        scores[(firsts < after) & (lasts > before)] = 0
        level = np.median((points - path)[before : after + 1], axis=0)
        offsets = points - drift - level - stairs[first]
        if _lasts(offsets, stairs[last] - stairs[first], first, last):
            inside = [step for step in steps if first <= step.place <= last]
            progress = (path[first : last + 1] - path[first]) @ (path[last] - path[first])
            middle, ends = first + _halfway(progress), level + path[[before, min(after, final)]]
            rises.append(Rise(inside, first, middle, last, ends[0], ends[1], after > final))
    return sorted(rises, key=lambda rise: rise.first)


def _spans_around(steps: list[Template], times: Floats) -> Ints:
    """Spans of all lengths that hold the core of a step, and have a phase before them.

    A span has a side half as long before and after it. The 4×M readings are those at which the
    first side begins, the span begins, the span ends, and the second side would end.
    """
    reaches = np.unique(np.geomspace(1, len(times), 32).astype(int)) - 1
    pairs = []
    for _, centre, width in steps:
        firsts, lasts = np.meshgrid(int(centre) - reaches, int(centre) + 1 + reaches)
        holds = (lasts - firsts >= 2 * width) & (firsts >= LONGEST_BURST)
        pairs.append([firsts[holds], np.minimum(lasts[holds], len(times) - 1)])
    first, last = np.hstack(pairs)
    side = (times[last] - times[first]) / 2
    before = np.searchsorted(times, times[first] - side, side="right") - 1
    after = np.searchsorted(times, times[last] + side)
    before, after = (
        np.minimum(before, first - LONGEST_BURST),
        np.maximum(after, last + LONGEST_BURST),
    )
    # With no side after it, a change must end a long calm, or any turn of the trend would pass.
    calm_since = times[first] - SPEEDUP * 2 * side
    has_sides = np.where(after < len(times), before >= 0, calm_since >= times[0])
    return np.array([before, first, last, after])[:, has_sides]


def _halfway(progress: Floats) -> float:
    return float(np.interp(progress[-1] / 2, np.maximum.accumulate(progress), range(len(progress))))


def _lasts(offsets: Floats, shift: Floats, first: int, last: int) -> bool:
    """Whether a change is neither soon undone, nor itself the undoing of a recent one.

    `offsets` are the readings as seen from the start of the change.
    """
    reach = max(round(LASTING_SHARE * len(offsets)), LONGEST_BURST + 2, last - first)
    few = max(reach // 3, 3)
    earlier = np.median(offsets[max(first - reach, 0) : first + 1][:few], axis=0)
    later = np.median(offsets[last : last + reach + 1][-few:], axis=0)
    kept = np.linalg.norm([later, shift - earlier, later - earlier], axis=1)
    return bool(kept.min() > np.linalg.norm(shift) / 2)


def find_spikes(
    steps: Floats, points: Floats, floor: Floats, size_of: Callable[[int, int], float]
) -> list[Spike]:
    """The clear spikes of T×k points, in time order. `size_of` takes their start and peak."""
    moves = np.linalg.norm(np.diff(points, axis=0), axis=1)
    usual = np.maximum(running_median(moves, WINDOW), floor[1:])
    # Where the noise changes, a jump must stand out from the louder side. The side after it is
    # tried near and far, as the near one holds the recovery.
    offsets = np.array([[-1], [1], [3]]) * (WINDOW // 2)
    before, near, far = usual.take(np.arange(len(moves)) + offsets, mode="clip")
    usual = np.maximum(before, np.minimum(near, far))
    evidence = np.log10(np.maximum(moves / usual, 1) ** 4 / (TAIL * len(moves)))
    found: list[Spike] = []
    for start in np.flatnonzero(evidence >= SIGNIFICANT).tolist():
        if start < 2 or (found and steps[start] < found[-1].end):
            continue
        if ends := _recovery(points, start, usual[start]):
            peak, end = ends
            at, since, until = steps[[peak, start, end]].tolist()
            clearest = float(evidence[start:peak].max())
            found.append(Spike(at, since, until, size_of(start, peak), clearest))
    return found


def _recovery(points: Floats, start: int, usual: float) -> tuple[int, int] | None:
    """The peak and the end of a jump after `start`, if half of it is soon undone."""
    reach = max(int(LASTING_SHARE * len(points)), SLOWEST_DECAY)
    level = np.median(points[start - 2 : start + 1], axis=0)
    offsets = points[start + 1 : start + 1 + 3 * reach] - level
    jump = points[start + 1] - points[start]
    heights = offsets @ jump / np.linalg.norm(jump)
    highest = np.maximum.accumulate(heights)
    near = np.linalg.norm(offsets, axis=1) < highest / 2
    if heights[0] < np.linalg.norm(jump) / 2 or not near[: reach + 1].any():
        return None
    half = int(near.argmax())
    back = np.flatnonzero(heights[half:] <= max(highest[half] / 10, usual))
    end = half + back[0] if back.size else len(heights) - 1
    return start + 1 + int(heights[:half].argmax()), start + 1 + int(end)
