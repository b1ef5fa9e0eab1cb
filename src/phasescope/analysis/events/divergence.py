"""A run that broke: values stopped being finite, or the training loss rose and stayed up."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from phasescope.analysis.events.event import Damage, Event, Move
from phasescope.analysis.measurements import Measurements
from phasescope.analysis.series import bad_from
from phasescope.core.arrays import Bools, Floats
from phasescope.core.curve_names import is_rate
from phasescope.core.history import History

# A jump is this many readings in a row that all lie above the LOOKBACK before them. Independent
# noise does that once in 50,000 readings, and a single bad batch never does.
HELD = 5
LOOKBACK = 20
# A jump must also be this many times the noise, and undo this share of the loss's fall so far.
_DEVIATIONS = 3.0
_JUMP_SHARE = 0.1
_BLOCKS = 20
# Beside the training loss, these show that the weights themselves are no longer numbers.
_VITAL = re.compile(r"loss|grad", re.IGNORECASE)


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


def divergences(measured: Measurements) -> list[Event]:
    """The breaks, with the signs "not finite" and "zero", and then a lasting rise of the loss.

    That has the sign "climb" if the loss never fell before it, and otherwise "rise".
    """
    return [*sorted(_breaks(measured), key=lambda event: event.at), *_rise(measured)]


def looks_wrong(losses: Floats) -> bool:
    """Whether the latest losses could be a break or a jump. It is cheap enough for every step."""
    now, earlier = losses[-HELD:], losses[-HELD - LOOKBACK : -HELD]
    stuck = len(earlier) > 0 and not now.any()
    jumped = len(earlier) > HELD and now.min() > earlier.max()
    return bool(stuck or jumped or not np.isfinite(losses[-1]))


def lasting_rises(values: Floats) -> Iterator[Rise]:
    """The jumps of finite values that never came back, in order, and then any other rise."""
    yield from _jumps(values)
    if len(values) >= 2 * HELD:
        yield from filter(None, [_blow_up(values), _slow_rise(values)])


def _breaks(measured: Measurements) -> Iterator[Event]:
    history = measured.history
    for name, (steps, values) in history.scalars.items():
        bad = ~np.isfinite(values)
        if name == history.loss_name:
            yield from _break("not finite", steps, bad, name)
            yield from _break("zero", steps, _fell_to_zero(values), name)
        # Mixed precision lets a gradient overflow now and then by design, so it takes three.
        elif _VITAL.search(name) and bad[-3:].all() and not bad.all():
            yield from _break("not finite", steps, bad, name)
    steps = np.sort([*history.steps, *measured.broken_steps])
    yield from _break("not finite", steps, np.isin(steps, measured.broken_steps))


def _break(sign: str, steps: Floats, bad: Bools, *curves: str) -> Iterator[Event]:
    """An event, if the readings are bad from some point to the end."""
    if (first := bad_from(bad)) < len(bad):
        yield Event(
            kind="diverged",
            sign=sign,
            at=float(steps[first]),
            start=float(steps[max(first - 1, 0)]),
            end=float(steps[first]),
            effect="worse",
            damage=Damage.CERTAIN,
            curves=curves,
            logged=bool(curves),
            weight=1,
        )


def _fell_to_zero(values: Floats) -> Bools:
    """The readings of a loss that is stuck at exactly 0, having come there from far above."""
    before = np.flatnonzero(values != 0)
    if not before.size or len(values) - before[-1] <= HELD:
        return np.zeros(len(values), dtype=bool)
    recent = values[max(0, before[-1] + 1 - HELD) : before[-1] + 1]
    return (values == 0) & (recent.min() > _JUMP_SHARE * abs(values[0]))


def _rise(measured: Measurements) -> Iterator[Event]:
    """The first lasting rise that nothing excuses. Its levels are before, after and at the end."""
    history = measured.history
    if (loss := history.scalars.get(history.loss_name)) is None:
        return
    steps, values = (column[np.isfinite(loss.values)] for column in loss)
    for rise in lasting_rises(values):
        start, end, settled = steps[[rise.start, rise.end, rise.settled]].tolist()
        lead_up = float(steps[max(rise.start - LOOKBACK, 0)])
        rate, is_restart = _rate_rise(history, lead_up, float(steps[rise.end :][:HELD][-1]))
        if is_restart:
            continue
        last = history.steps[-1] if len(history.steps) else steps[-1]
        change = measured.change(start, last, broken=True) if last >= end else None
        change = change or measured.change(start, end, broken=True)
        effect = change.effect if change else "worse"
        if effect == "better":
            continue  # The loss is no guide to this run, as where a teacher keeps changing.
        yield Event(
            kind="diverged",
            sign="climb" if rise.from_the_start else "rise",
            at=end,
            start=start,
            end=end,
            settled=settled,
            effect=effect,
            change=change,
            damage=Damage.PRESUMED if effect == "worse" else Damage.NONE,
            cause="rate change" if rate else "",
            levels=(rise.before, float(values[rise.end]), rise.after),
            curves=(history.loss_name,),
            moves=(rate,) if rate else (),
            logged=True,
        )
        return


def _rate_rise(history: History, start: float, end: float) -> tuple[Move | None, bool]:
    """How the learning rate rose in a stretch, if it doubled, and whether that is a warm restart.

    A warm restart goes back to a rate that the run has had before.
    """
    if (name := next(filter(is_rate, history.scalars), None)) is None:
        return None, False
    steps, rates = history.scalars[name]
    first, last = np.searchsorted(steps, [start, end], side="right").tolist()
    first = max(first - 1, 0)
    if last <= first:
        return None, False
    lowest = first + int(rates[first:last].argmin())
    move = Move(name, float(rates[lowest]), float(rates[lowest:last].max()))
    if not move.after > 2 * move.before:
        return None, False
    return move, bool(move.after <= rates[: lowest + 1].max())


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
    # Many healthy losses creep up, as a teacher or a curriculum changes, but undo less than half.
    if rise <= max(fall / 2, _DEVIATIONS * noise):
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
