"""Where a training loss rose and stayed up. Live alarms and the full analysis share these tests."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from phasescope.arrays import Floats

# A jump is this many readings in a row that all lie above the LOOKBACK before them. Independent
# noise does that once in 50,000 readings, and a single bad batch never does.
HELD = 5
LOOKBACK = 20
# A jump must also be this many times the noise, and undo this share of the loss's fall so far.
_DEVIATIONS = 3.0
_JUMP_SHARE = 0.1
# Many healthy losses creep up, as a teacher or a curriculum changes. A slow rise must undo more.
_CREEP_SHARE = 0.5
_BLOCKS = 20


class Rise(NamedTuple):
    """A rise, by the indices of readings.

    Attributes:
        start: The last reading before it.
        end: The first reading after it.
        settled: The first at its final level, if it soon comes there. Otherwise `end`.
        before: The level at `start`.
        after: The level at the last readings.
    """

    start: int
    end: int
    settled: int
    before: float
    after: float


def just_jumped(values: Floats) -> bool:
    """Whether the latest readings could be a jump. It is cheap enough to ask at every step."""
    return len(values) > 2 * HELD and values[-HELD:].min() > values[-HELD - LOOKBACK : -HELD].max()


def lasting_rises(values: Floats) -> Iterator[Rise]:
    """The jumps of finite values that never came back, in order, and then any slow rise."""
    yield from _jumps(values)
    if len(values) >= 2 * HELD and (rise := _slow_rise(values)):
        yield rise


def _jumps(values: Floats) -> Iterator[Rise]:
    if len(values) <= 2 * HELD:
        return
    padded = np.r_[np.full(LOOKBACK, -np.inf), values[:-HELD]]
    highest_before = sliding_window_view(padded, LOOKBACK).max(axis=1)
    lowest_after = sliding_window_view(values, HELD).min(axis=1)
    for index in np.flatnonzero(lowest_after > highest_before).tolist():
        if index <= HELD:
            continue
        recent = values[max(0, index - LOOKBACK) : index]
        level, noise = float(np.median(recent[-HELD:])), _noise(recent)
        undone = _JUMP_SHARE * (values[:HELD].max() - level)
        jump = np.median(values[index : index + HELD]) - level
        later = _block_medians(values[index:])
        if jump > max(_DEVIATIONS * noise, undone) and later.min() - level > max(noise, undone):
            final = np.abs(values[index:][:LOOKBACK] - later[-1]) <= noise
            yield Rise(index - 1, index, index + int(final.argmax()), level, float(later[-1]))


def _slow_rise(values: Floats) -> Rise | None:
    levels = _block_medians(values)
    best = int(levels.argmin())
    rise, fall = levels[-1] - levels[best], values[:HELD].max() - levels[best]
    blocks = np.array_split(np.arange(len(values)), len(levels))
    noise = _noise(values[blocks[best][0] :][:LOOKBACK])
    if rise <= max(_CREEP_SHARE * fall, _DEVIATIONS * noise):
        return None
    done = (levels - levels[best]) / rise
    last_good = int(np.flatnonzero(done <= _JUMP_SHARE)[-1])
    risen = last_good + int(np.argmax(done[last_good:] >= 1 - _JUMP_SHARE))
    start, end = (int(np.median(blocks[number])) for number in (last_good, risen))
    return Rise(start, end, end, float(levels[best]), float(levels[-1]))


def _noise(values: Floats) -> float:
    """The standard deviation of one reading, from the differences between neighbours."""
    return float(np.std(np.diff(values)) / np.sqrt(2))


def _block_medians(values: Floats) -> Floats:
    blocks = np.array_split(values, min(_BLOCKS, len(values) // HELD))
    return np.array([np.median(block) for block in blocks])
