"""What the logged learning rate did: its warm-up, its jumps and its warm restarts."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from phasescope.core.curve_names import is_rate
from phasescope.core.history import Curve

_MOVED = 1 / 5  # Two readings of the rate differ if they are this share apart.
_RISEN = 2.0  # A rate has risen, at once or over a short warm-up, when it has grown by this factor.


class RateRise(NamedTuple):
    """A rise of the rate. It is a warm restart if the run has had about that rate before."""

    before: float
    after: float
    is_restart: bool


def rate_name(curves: Mapping[str, Curve]) -> str:
    """The name of the first of these curves that is a learning rate, or "" if none is."""
    return next(filter(is_rate, curves), "")


def learning_rate(curves: Mapping[str, Curve]) -> Curve | None:
    """The curve of that name."""
    return curves[name] if (name := rate_name(curves)) else None


def rate_jumps(curves: Mapping[str, Curve]) -> tuple[float, ...]:
    """The steps at which the learning rate moved by over a fifth, and five times as far as on
    either side. Warm-up and decay move it steadily, so they have none."""
    if (rate := learning_rate(curves)) is None:
        return ()
    moves = np.abs(np.diff(rate.values))
    beside = np.maximum(np.r_[np.inf, moves[:-1]], np.r_[moves[1:], 0.0])[: len(moves)]
    sudden = (moves > _MOVED * np.abs(rate.values[:-1])) & (moves > 5 * beside)
    return tuple(rate.steps[:-1][sudden].tolist())


def is_warming_up(rate: Curve, step: float) -> bool:
    """Whether the rate was still on its way up at a step."""
    so_far = rate.values[rate.steps <= step]
    return len(so_far) > 1 and bool(so_far[-1] > so_far[:-1].max())


def after_warmup(rate: Curve, origin: float) -> float:
    """The step at which the upheaval of a warm-up from `origin` is over, or −∞ without one."""
    steps, values = (column[rate.values > 0] for column in rate)
    if not len(steps):
        return -np.inf
    peaks = steps[np.diff(np.maximum.accumulate(values), prepend=0) > 0]
    # Momentum carries the transient past the warm-up, so as long again is allowed.
    ends = peaks + (peaks - origin)
    ends[0] = steps[:2][-1]  # It takes a second reading to see a rise.
    # A new peak that comes after the transient is over does not start it again.
    last = int(np.argmax(np.r_[peaks[1:] > ends[:-1], True]))
    return float(ends[last]) if last else -np.inf


def rate_rise(rate: Curve, start: float, end: float) -> RateRise | None:
    """How the rate rose from its lowest in a stretch, if it doubled."""
    first, last = np.searchsorted(rate.steps, [start, end], side="right").tolist()
    if last <= (first := max(first - 1, 0)):
        return None
    lowest = first + int(rate.values[first:last].argmin())
    before, after = float(rate.values[lowest]), float(rate.values[lowest:last].max())
    # A rate that is seldom logged is caught at another distance from each of its peaks.
    is_restart = bool(after <= (1 + _MOVED) * rate.values[: lowest + 1].max())
    return RateRise(before, after, is_restart) if after > _RISEN * before else None


def is_restart_setback(rate: Curve, best: float, since: float, now: float) -> bool:
    """Whether a run that has been behind its `best` step `since` another may yet recover by design.

    A warm restart throws the weights out of their minimum, and they settle again as the rate
    decays. So the run must have fallen behind in the present cycle, and its rate must still be far
    above the one at its best.
    """
    rise = rate_rise(rate, best, now)
    if rise is None or not rise.is_restart:
        return False
    steps, values = (column[rate.steps <= now] for column in rate)
    climbs = np.r_[False, np.diff(values) > 0]
    cycle_began = steps[:-1][climbs[1:] & ~climbs[:-1]].max(initial=-np.inf)
    return bool(since > cycle_began and values[-1] > _RISEN * np.interp(best, steps, values))
