"""Where a training loss rose and stayed up. Live alarms and the full analysis share these tests."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from phasescope.core.arrays import Floats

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
        from_the_start: Whether the loss never fell before it.
    """

    start: int
    end: int
    settled: int
    before: float
    after: float
    from_the_start: bool = False


def just_jumped(values: Floats) -> bool:
    """Whether the latest readings could be a jump. It is cheap enough to ask at every step."""
    return len(values) > 2 * HELD and values[-HELD:].min() > values[-HELD - LOOKBACK : -HELD].max()


def lasting_rises(values: Floats) -> Iterator[Rise]:
    """The jumps of finite values that never came back, in order, and then any other rise."""
    yield from _jumps(values)
    if len(values) >= 2 * HELD:
        yield from filter(None, [_blow_up(values), _slow_rise(values)])


def _jumps(values: Floats) -> Iterator[Rise]:
    if len(values) <= 2 * HELD:
        return
    padded = np.r_[np.full(LOOKBACK, -np.inf), values[:-HELD]]
    # Laid out this way round, the windows are reduced along the run, which is many times faster.
    highest_before = sliding_window_view(padded, len(values) - HELD + 1).max(axis=0)
    lowest_after = sliding_window_view(values, len(values) - HELD + 1).min(axis=0)
    stretches = values[len(values) % LOOKBACK :].reshape(-1, LOOKBACK)
    wander = _wander(np.median(stretches, axis=1))
    for index in np.flatnonzero(lowest_after > highest_before).tolist():
        if index <= HELD:
            continue
        recent = values[max(0, index - LOOKBACK) : index]
        level, noise = float(np.median(recent[-HELD:])), _noise(recent)
        if level >= values[: index - HELD].max() + noise:
            continue  # Some losses start with a climb, as MoCo's does while its queue fills.
        noise = max(noise, wander)
        undone = _JUMP_SHARE * (values[:HELD].max() - level)
        jump = np.median(values[index : index + HELD]) - level
        later = _block_medians(values[index:])
        if jump > max(_DEVIATIONS * noise, undone) and later.min() - level > max(noise, undone):
            final = np.abs(values[index:][:LOOKBACK] - later[-1]) <= noise
            yield Rise(index - 1, index, index + int(final.argmax()), level, float(later[-1]))


def _blow_up(values: Floats) -> Rise | None:
    """Last readings that are too few for a jump, but lie far above the range of all before."""
    for index in range(len(values) - HELD + 1, len(values) - 1):
        earlier = values[:index]
        if values[index:].min() > earlier.max() + np.ptp(earlier):
            return Rise(index - 1, index, index, float(values[index - 1]), float(values[-1]))
    return None


def _slow_rise(values: Floats) -> Rise | None:
    levels = _block_medians(values)
    best = int(levels.argmin())
    rise, fall = levels[-1] - levels[best], values[:HELD].max() - levels[best]
    blocks = np.array_split(np.arange(len(values)), len(levels))
    noise = max(_noise(values[blocks[best][0] :][:LOOKBACK]), _wander(levels))
    if rise <= max(_CREEP_SHARE * fall, _DEVIATIONS * noise):
        return None
    if best == 0 and levels.max() - levels[-1] > _JUMP_SHARE * rise:
        return None  # It climbed at the start, and has been falling since.
    done = (levels - levels[best]) / rise
    last_good = int(np.flatnonzero(done <= _JUMP_SHARE)[-1])
    risen = last_good + int(np.argmax(done[last_good:] >= 1 - _JUMP_SHARE))
    start, end = (int(np.median(blocks[number])) for number in (last_good, risen))
    return Rise(start, end, end, float(levels[best]), float(levels[-1]), best == 0)


def _noise(values: Floats) -> float:
    """The standard deviation of one reading, from the differences between neighbours."""
    return float(np.std(np.diff(values)) / np.sqrt(2))


def _wander(levels: Floats) -> float:
    """How far the levels of whole stretches stray from their trend, by their second differences.

    A loss that is logged as a running mean strays much further than its neighbours differ.
    """
    return float(np.median(np.abs(np.diff(levels, 2)))) if len(levels) > HELD else 0.0


def _block_medians(values: Floats) -> Floats:
    """The median of each block of `np.array_split`, whose first blocks are longer by one."""
    count = min(_BLOCKS, len(values) // HELD)
    size, longer = divmod(len(values), count)
    cut = longer * (size + 1)
    tables = values[:cut].reshape(-1, size + 1), values[cut:].reshape(-1, size)
    return np.concatenate([np.median(table, axis=1) for table in tables if table.size])
