"""Which stretches of a fitted run are transitions: they last, and outrun the drift beside them."""

from typing import NamedTuple

import numpy as np

from phasescope.arrays import Bools, Floats, Ints
from phasescope.transitions.model import Fit
from phasescope.transitions.shapes import Shape

SPEEDUP = 3.0  # Along the change. A half cosine, the most step-like schedule, reaches 2.4.
OVERALL_SPEEDUP = 1.25  # In any direction. A steady drift around a bend reaches 1.
MIN_SIDE = 2  # Gaps between readings that a phase needs.
OPENING_READINGS = 8  # Nothing starts within these, or the first eighth of a shorter run.
LASTING_SHARE = 0.1  # A change that is undone within this share of the run was a spike.


class Change(NamedTuple):
    """A transition of the fitted path, with the steps inside it. Places are in readings."""

    parts: list[Shape]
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


def find_changes(fit: Fit, skipped: int = 0) -> list[Change]:
    """The transitions of a fit, in time order. The run had `skipped` readings before the fit's."""
    times = fit.series.times
    steps = [shape for shape in fit.shapes if not shape.returns]
    if not steps:
        return []
    path, stairs = fit.path, fit.stairs
    products = path @ path.T
    spans = _spans_around(steps, times, skipped)
    squared = _overlap(products, spans.first, spans.last, spans.first, spans.last)
    # For a logistic, distance²/length peaks on the span from a tenth to nine tenths of the way.
    scores = squared / (spans.last - spans.first) * _outruns_drift(spans, times, products)
    stepped = path @ stairs.T
    scores *= _overlap(stepped, spans.first, spans.last, spans.first, spans.last) >= squared / 2
    changes = []
    while scores.size and scores.max() > 0:
        before, first, last, after, unfinished = (
            column[scores.argmax()].item() for column in spans
        )
        scores[(spans.first < after) & (spans.last > before)] = 0
        shift = path[last] - path[first]
        if _lasts(stairs @ shift, first, last):
            parts = [step for step in steps if first <= step.centre <= last]
            middle = first + _halfway((path[first : last + 1] - path[first]) @ shift)
            changes.append(
                Change(parts, first, middle, last, path[before], path[after], unfinished)
            )
    return sorted(changes, key=lambda change: change.first)


def _spans_around(steps: list[Shape], times: Floats, skipped: int) -> Spans:
    """Every span that holds the core of a step, and has a phase before it."""
    first, last = np.triu_indices(len(times), 1)
    side = (times[last] - times[first]) / 2
    holds = np.zeros(len(first), dtype=bool)
    for step in steps:
        holds |= (first <= step.centre) & (step.centre <= last) & (last - first >= 2 * step.width)
    # With no phase before it, a change is the opening fall.
    opening = max(min(len(times) // OPENING_READINGS, OPENING_READINGS) - skipped, MIN_SIDE)
    keep = holds & (first >= opening) & (times[first] - side >= times[0])
    first, last, side = first[keep], last[keep], side[keep]
    before = np.searchsorted(times, times[first] - side, side="right") - 1
    after = np.searchsorted(times, times[last] + side)
    unfinished = np.maximum(after, last + MIN_SIDE) >= len(times)
    return Spans(before, first, last, np.minimum(after, len(times) - 1), unfinished)


def _outruns_drift(spans: Spans, times: Floats, products: Floats) -> Bools:
    def outruns(start: Ints, end: Ints) -> Bools:
        share = (times[end] - times[start]) / (times[spans.last] - times[spans.first])
        squared = _overlap(products, spans.first, spans.last, spans.first, spans.last)
        along = _overlap(products, start, end, spans.first, spans.last)
        overall = _overlap(products, start, end, start, end)
        return (SPEEDUP * np.abs(along) <= share * squared) & (
            OVERALL_SPEEDUP**2 * overall <= share**2 * squared
        )

    # With no side after it, a change needs a longer one before, or any turn would pass.
    earlier = np.maximum(2 * spans.before - spans.first, 0)
    second = np.where(spans.unfinished, [earlier, spans.before], [spans.last, spans.after])
    return outruns(spans.before, spans.first) & outruns(*second)


def _overlap(products: Floats, a: Ints, b: Ints, c: Ints, d: Ints) -> Floats:
    """(x_b − x_a)·(x_d − x_c), from the inner products of the points x."""
    return products[b, d] - products[b, c] - products[a, d] + products[a, c]


def _halfway(progress: Floats) -> float:
    return float(np.interp(progress[-1] / 2, np.maximum.accumulate(progress), range(len(progress))))


def _lasts(progress: Floats, first: int, last: int) -> bool:
    """Whether a change is neither soon undone, nor itself the undoing of a recent one."""
    reach = max(round(LASTING_SHARE * len(progress)), MIN_SIDE, last - first)
    before = progress[max(first - reach, 0) : first + 1]
    after = progress[last : last + reach + 1]
    return bool(before.max() < (progress[first] + progress[last]) / 2 < after.min())
