"""What counts as a transition, and what as a spike.

A transition lasts, and outruns the drift beside it. A spike is a jump far beyond even heavy-tailed
noise, after which the run comes back.
"""

from typing import NamedTuple

import numpy as np

from phasescope.core.arrays import Bools, Floats, Ints
from phasescope.transitions.findings import SIGNIFICANT, Spike
from phasescope.transitions.model import WINDOW, Fit, running_median
from phasescope.transitions.search import is_tooth
from phasescope.transitions.templates import (
    LASTING_SHARE,
    LONGEST_BURST,
    RISE,
    SLOWEST_DECAY,
    Template,
)

SPEEDUP = 3.0  # Along the change. A half cosine, the most step-like schedule, reaches 2.4.
MIN_SIDE = 2  # Gaps between readings that a phase needs.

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


class Spans(NamedTuple):
    """Stretches from `first` to `last`, with sides half as long out to `before` and `after`."""

    before: Ints
    first: Ints
    last: Ints
    after: Ints
    unfinished: Bools


def find_rises(fit: Fit) -> list[Rise]:
    """The stretches of a fit that meet the definition of a transition, in time order."""
    times, points = fit.model.times, fit.model.points
    # A step with no phase before it is the transient fall, which is drift like any other.
    steps = [step for step in fit.steps if step.place - RISE / 2 * step.width >= MIN_SIDE]
    steps = [step for step in steps if not is_tooth(step, fit)]
    if not steps:
        return []
    path = fit.drift() + fit.sum_of(fit.steps)
    stairs = fit.sum_of(steps)
    drift = path - stairs
    spans = _spans_around(steps, times)
    shifts = path[spans.last] - path[spans.first]
    squared = np.vecdot(shifts, shifts)
    # For a logistic, distance²/length peaks on the span from a tenth to nine tenths of the way.
    scores = squared / (spans.last - spans.first) * _outruns_drift(spans, times, path)
    scores *= np.vecdot(stairs[spans.last] - stairs[spans.first], shifts) >= squared / 2
    rises = []
    while scores.size and scores.max() > 0:
        before, first, last, after, unfinished = (part[scores.argmax()].item() for part in spans)
        scores[(spans.first < after) & (spans.last > before)] = 0
        shift = path[last] - path[first]
        level = np.median((points - path)[before : after + 1], axis=0)
        if _lasts(
            points - drift - level - stairs[first], stairs[last] - stairs[first], first, last
        ):
            inside = [step for step in steps if first <= step.place <= last]
            middle = first + _halfway((path[first : last + 1] - path[first]) @ shift)
            ends = level + path[[before, after]]
            rises.append(Rise(inside, first, middle, last, ends[0], ends[1], unfinished))
    return sorted(rises, key=lambda rise: rise.first)


def _spans_around(steps: list[Template], times: Floats) -> Spans:
    """Spans of all lengths that hold the core of a step, and have a phase before them."""
    reaches = np.unique(np.geomspace(1, len(times), 32).astype(int)) - 1
    pairs = []
    for _, centre, width in steps:
        firsts, lasts = np.meshgrid(int(centre) - reaches, int(centre) + 1 + reaches)
        holds = (lasts - firsts >= 2 * width) & (firsts >= MIN_SIDE)
        pairs.append([firsts[holds], np.minimum(lasts[holds], len(times) - 1)])
    first, last = np.hstack(pairs)
    side = (times[last] - times[first]) / 2
    keep = times[first] - side >= times[0]
    first, last, side = first[keep], last[keep], side[keep]
    before = np.searchsorted(times, times[first] - side, side="right") - 1
    after = np.searchsorted(times, times[last] + side)
    before, after = np.minimum(before, first - MIN_SIDE), np.maximum(after, last + MIN_SIDE)
    return Spans(before, first, last, np.minimum(after, len(times) - 1), after >= len(times))


def _outruns_drift(spans: Spans, times: Floats, path: Floats) -> Bools:
    def velocity(start: Ints, end: Ints) -> Floats:
        return (path[end] - path[start]) / np.maximum(times[end] - times[start], 1e-300)[:, None]

    inside = velocity(spans.first, spans.last)
    squared = np.vecdot(inside, inside)

    def outruns(side: Floats) -> Bools:
        return SPEEDUP * np.abs(np.vecdot(side, inside)) <= squared

    # With no side after it, a change must end a long calm, or any turn of the trend would pass.
    calm_since = times[spans.first] - SPEEDUP * (times[spans.last] - times[spans.first])
    earlier = np.minimum(np.searchsorted(times, calm_since), spans.before)
    second = np.where(spans.unfinished, [earlier, spans.first], [spans.last, spans.after])
    has_sides = ~spans.unfinished | (calm_since >= times[0])
    return has_sides & outruns(velocity(spans.before, spans.first)) & outruns(velocity(*second))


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


class Excursion(NamedTuple):
    """A spike, by the numbers of its readings."""

    start: int
    peak: int
    end: int
    recovered: bool
    evidence: float

    def described(self, steps: Floats, size: float) -> Spike:
        """The spike in the run's own steps."""
        at, start, end = steps[[self.peak, self.start, self.end]].tolist()
        return Spike(at, start, end, float(size), self.evidence)


def find_excursions(steps: Floats, points: Floats, floor: Floats) -> list[Excursion]:
    """The clear spikes of T×k points, in time order."""
    moves = np.linalg.norm(np.diff(points, axis=0), axis=1)
    usual = np.maximum(running_median(moves, WINDOW), floor[1:])
    # Where the noise changes, a jump must stand out from the louder side. The side after it is
    # tried near and far, as the near one holds the recovery.
    offsets = np.array([[-1], [1], [3]]) * (WINDOW // 2)
    before, near, far = usual.take(np.arange(len(moves)) + offsets, mode="clip")
    usual = np.maximum(before, np.minimum(near, far))
    evidence = np.log10(np.maximum(moves / usual, 1) ** 4 / (TAIL * len(moves)))
    found: list[Excursion] = []
    for start in np.flatnonzero(evidence >= SIGNIFICANT).tolist():
        if start < 2 or (found and start < found[-1].end):
            continue
        if ends := _recovery(points, start, usual[start]):
            found.append(Excursion(start, *ends, float(evidence[start : ends[0]].max())))
    return found


def _recovery(points: Floats, start: int, usual: float) -> tuple[int, int, bool] | None:
    """The peak, end and full recovery of a jump after `start`, if half of it is soon undone."""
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
    return start + 1 + int(heights[:half].argmax()), start + 1 + int(end), bool(back.size)
