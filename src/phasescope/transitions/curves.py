"""Transitions in one logged series, such as an accuracy or a validation loss."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from phasescope.arrays import Floats, Ints
from phasescope.errors import InputError
from phasescope.transitions.findings import CurveSearch, Transition
from phasescope.transitions.track import MIN_READINGS, Track, View, mark_rate_changes, to_numbers

RESOLUTION = 1e-3  # Of a curve's range: finer detail is not told from noise.
ROUNDING = 1e-6  # Of its values, which may have been float32.
ROUNDED_LEVELS = 10  # An exact staircase of more levels is a smooth curve that was rounded.
OPENING_SHARE = 1 / 8  # Of the readings.
LOG_RATIO = 10  # A positive curve that spans this factor is also read on a log scale,
LOG_FIRST_RATIO = 1000  # and a loss that falls by this factor is read on that scale first.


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
    """
    steps, values = _fresh_readings(*_ordered_readings(steps, values))
    if len(values) < MIN_READINGS or values.min() == values.max():
        return []
    found: list[Transition] = []
    curves = [_Curve(steps, values, logarithmic) for logarithmic in _scales(values)]
    for curve in curves:
        on_scale = View(curve, 0, len(steps)).transitions()
        if any(not transition.unfinished for transition in on_scale):
            return mark_rate_changes(on_scale, rate_changes, epoch_ends)
        found = found or on_scale
    return mark_rate_changes(found or _past_the_opening(curves[0]), rate_changes, epoch_ends)


def search_curve(
    steps: Any, values: Any, rate_changes: Sequence[float] = (), *, epoch_ends: Sequence[float] = ()
) -> CurveSearch:
    """`detect_in_curve`, with the stretch that could be searched."""
    found = detect_in_curve(steps, values, rate_changes, epoch_ends=epoch_ends)
    return CurveSearch(found, [], searched_stretch(_ordered_readings(steps, values)[0]))


def searched_stretch(steps: Floats) -> tuple[float, float] | None:
    """The first and last step between which a change can be seen."""
    if len(steps) < MIN_READINGS:
        return None
    return float(steps[max(min(len(steps) // 8, 8), 2)]), float(steps[-2])


def _past_the_opening(curve: Track) -> list[Transition]:
    """The bend of a steep opening fall passes for noise, and can hide a small step after it."""
    count = len(curve.steps)
    start = int(OPENING_SHARE * count)
    return View(curve, start, count).second_look() if count - start >= MIN_READINGS else []


class _Curve(Track):
    def __init__(self, steps: Floats, values: Floats, logarithmic: bool) -> None:
        self._logarithmic = logarithmic
        scaled = np.log(np.maximum(values, values[values > 0].min())) if logarithmic else values
        self._unit = np.abs(scaled).max()
        self._values = scaled / self._unit
        super().__init__(steps, _least_noise(self._values))

    def pool(self, bins: Ints) -> Floats:
        return np.median(self._values[bins], axis=1, keepdims=True)

    def describe(self, before: Floats, after: Floats) -> tuple[float, int]:
        levels = np.concatenate([before, after]) * self._unit
        move = np.diff(np.exp(levels) if self._logarithmic else levels).item()
        return abs(move), int(np.sign(move))


def _ordered_readings(steps: Any, values: Any) -> tuple[Floats, Floats]:
    steps, values = to_numbers(steps, "steps"), to_numbers(values, "values")
    if len(steps) != len(values):
        raise InputError(
            f"there are {len(steps)} steps but {len(values)} values; give one of each a reading"
        )
    known = np.isfinite(steps) & np.isfinite(values)
    steps, latest = np.unique(steps[known][::-1], return_index=True)
    return steps, values[known][::-1][latest]


def _fresh_readings(steps: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Without the copies that a logger makes when it repeats a value between evaluations."""
    starts = np.flatnonzero(np.diff(values, prepend=np.nan))
    if len(starts) < MIN_READINGS:
        return steps, values
    holds = np.diff(starts, append=len(values))
    fresh = (np.arange(len(values)) - np.repeat(starts, holds)) % int(np.median(holds)) == 0
    return steps[fresh], values[fresh]


def _scales(values: Floats) -> list[bool]:
    """Whether to take logarithms, for each reading of the curve to try, the likelier first."""
    if values.min() < 0 or values.max() < LOG_RATIO * values.min():
        return [False]
    if np.mean(values == 0) > 0.05:
        return [False]
    early, late = np.array_split(values, [len(values) // 2])
    falls = np.quantile(early, 0.95) >= LOG_FIRST_RATIO * np.quantile(late, 0.1)
    return [True, False] if falls else [False, True]


def _least_noise(values: Floats) -> float:
    # Neither the opening fall nor a wild reading may set the range.
    low, high = np.quantile(values[len(values) // 20 :], [0.02, 0.98])
    levels = np.unique(values)
    quantum = np.diff(levels).min() if ROUNDED_LEVELS < len(levels) < 0.9 * len(values) else 0
    return float(max(RESOLUTION * (high - low), quantum / 2, ROUNDING))
