"""Damage to a run: it diverged, or its cloud lost its spread, its directions or its units."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from phasescope.analysis.events.event import Damage, Event, Move
from phasescope.analysis.measurements import Measurements
from phasescope.analysis.metrics import SHAPE
from phasescope.analysis.series import bad_from
from phasescope.core.arrays import Bools, Floats
from phasescope.core.history import Curve
from phasescope.core.schedule import learning_rate, rate_name, rate_rise
from phasescope.transitions.findings import FEWEST_ROWS

# A jump is this many readings in a row that all lie above the LOOKBACK before them. Independent
# noise does that once in 50,000 readings, and a single bad batch never does.
HELD = 5
LOOKBACK = 20
# A jump must also be this many times the noise, and this share of the loss's fall so far.
_DEVIATIONS = 3.0
_JUMP_SHARE = 0.1
# Many healthy losses creep up, as a teacher or a curriculum changes. A slow rise must undo more.
_CREEP_SHARE = 0.5
_BLOCKS = 20  # A loss's level is followed by the medians of at most this many blocks.
# Beside the training loss, these show that the weights themselves are no longer numbers. That must
# have held, since mixed precision lets a gradient overflow now and then by design.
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
    """The breaks, and then a lasting rise of the loss.

    A break has the sign "NaN", "infinite" or "zero", or for embeddings "not finite". A rise has
    the sign "climb" if the loss never fell before it, and otherwise "rise".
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
        sign = "infinite" if np.isinf(values[bad_from(bad) :][:1]).any() else "NaN"
        if name == history.loss_name:
            yield from _break(sign, steps, bad, name)
            yield from _break("zero", steps, _fell_to_zero(values), name)
        elif _VITAL.search(name) and bad[-HELD:].all() and not bad.all():
            yield from _break(sign, steps, bad, name)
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
    """The readings of a loss that is stuck at exactly 0, having jumped there, as in an overflow."""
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
    rate, name = learning_rate(history.scalars), rate_name(history.scalars)
    for rise in lasting_rises(values):
        start, end, settled = steps[[rise.start, rise.end, rise.settled]].tolist()
        lead_up = float(steps[max(rise.start - LOOKBACK, 0)])
        raised = rate and rate_rise(rate, lead_up, float(steps[rise.end :][:HELD][-1]))
        if raised and raised.is_restart:
            continue
        last = history.steps[-1] if len(history.steps) else steps[-1]
        change = measured.judge.change(start, last, broken=True) if last >= end else None
        change = change or measured.judge.change(start, end, broken=True)
        effect = change.effect if change else "worse"
        at_once, in_all = values[rise.start + 1] - rise.before, rise.after - values.min()
        if effect == "better" and at_once < in_all / 2:
            continue  # A loss may creep up as a teacher keeps changing, but a jump is news.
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
            cause="rate change" if raised else "",
            levels=(rise.before, float(values[rise.end]), rise.after),
            curves=(history.loss_name,),
            moves=(Move(name, raised.before, raised.after),) if raised else (),
            logged=True,
        )
        return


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


class _Sign(NamedTuple):
    """A reading that shows a collapse by falling to a share of the highest level that it held.

    Attributes:
        name: The `sign` of its events.
        reading: Its name among the readings of the shape, or "" for a logged curve.
        share: Healthy training, in which classes tighten, does not take it this low.
        damage: What it means for later weights. Unless certain, measured quality overrules it.
        curve: The curve in which to show it.
        highest: The reading must be as low as this too.
    """

    name: str
    reading: str
    share: float
    damage: Damage
    curve: str
    highest: float = np.inf


# An angular spread of 1/20 is a mean cosine of 0.9975. A cloud may begin so narrow and do well, but
# no healthy run goes there from four times the spread. All but the first two need two dimensions.
_SIGNS = (
    _Sign("point", "radius", 0, Damage.CERTAIN, "radius"),
    _Sign("size", "radius", 1e-4, Damage.PRESUMED, "radius"),
    _Sign("direction", "angular_spread", 1 / 20, Damage.CERTAIN, "uniformity"),
    _Sign("narrow", "angular_spread", 1 / 4, Damage.PRESUMED, "uniformity", 1 / 20),
    _Sign("rank", "directions", 1 / 5, Damage.PRESUMED, "effective_rank"),
    _Sign("units", "live_units", 1 / 2, Damage.NONE, "effective_rank"),
)
# The signs of a collapse that leaves the rows apart.
PARTIAL = ("rank", "units")
# Self-supervised trainers log the standard deviation of their outputs for just this purpose.
_LOGGED_SPREAD = re.compile(
    r"(^|[^a-z])(output|embed\w*?|feat\w*?|repr\w*?|proj\w*?|latent|z\d?).?(std|var|spread)",
    re.IGNORECASE,
)
# While a reading falls by more than this share from one snapshot to the next, the fall goes on.
_FALLING = 0.2


def collapses(measured: Measurements) -> list[Event]:
    """Each collapse by each sign, whole or partial, lasting or not, with the gravest first."""
    found = [
        _collapse(measured, sign, curve, *episode)
        for sign, curve in _signs(measured)
        for episode in _episodes(curve.values, sign)
    ]
    found = [event for event in found if not _is_drift(event, measured)]
    return sorted(found, key=lambda event: (-event.damage, event.at))


def _is_drift(event: Event, measured: Measurements) -> bool:
    """A cloud that drifts from the origin loses its directions, but none of its distances."""
    if event.sign not in ("direction", "narrow"):
        return False
    if event.change is not None and event.change.effect == "better":
        return True
    radii = measured.column(SHAPE, "radius")
    before, after = radii[np.searchsorted(measured.history.steps, [event.start, event.end])]
    # The spread is about the radius over the distance from the origin. Which of them did more?
    if after <= before * np.sqrt(event.levels[1] / (event.levels[0] or 1)):
        return False
    return "euclidean" in (measured.criterion.similarity, measured.judge.better_by)


def _signs(measured: Measurements) -> Iterator[tuple[_Sign, Curve]]:
    """Each sign that this run can show, with its readings."""
    history = measured.history
    if not len(history.steps):
        for name, (steps, values) in history.scalars.items():
            if _LOGGED_SPREAD.search(name) and (finite := np.isfinite(values)).any():
                sign = _Sign("logged", "", 1 / 50, Damage.PRESUMED, name)
                yield sign, Curve(steps[finite], values[finite])
    elif measured.sample.examples >= FEWEST_ROWS:
        for sign in _SIGNS if measured.sample.shape[1] > 1 else _SIGNS[:2]:
            yield sign, Curve(history.steps, measured.column(SHAPE, sign.reading))
            if history.probe.retrieval and sign.name in ("narrow", "rank"):
                for tower in ("query", "document"):
                    readings = measured.column(SHAPE, f"{sign.reading}/{tower}")
                    yield sign._replace(curve=f"{tower}_rank"), Curve(history.steps, readings)


def _collapse(
    measured: Measurements, sign: _Sign, curve: Curve, start: int, at: int, end: int
) -> Event:
    steps, values = curve
    lasting, whole = end == len(steps), sign.name not in PARTIAL
    change = measured.judge.change(steps[start], steps[end - 1], broken=True)
    effect = change.effect if change else "worse" if sign.damage else "unknown"
    # No healthy run loses its whole size for no gain.
    if sign.damage == Damage.CERTAIN or (sign.name in ("size", "logged") and effect == "unknown"):
        effect = "worse"
    harmful = lasting and effect == "worse"
    return Event(
        kind="collapse",
        sign=sign.name,
        at=float(steps[at]),
        start=float(steps[start]),
        end=float(steps[at if lasting else end]),
        effect=effect,
        change=change,
        damage=max(sign.damage, Damage.PRESUMED) if harmful else Damage.NONE,
        levels=(float(values[start]), float(values[at]), float(values[end - 1])),
        lasting=lasting,
        curves=(sign.curve,),
        logged=not sign.reading,
        weight=float(whole),
    )


def _episodes(values: Floats, sign: _Sign) -> Iterator[tuple[int, int, int]]:
    """The indices of the last reading before each fall, the first low one, and the first after.

    A fall is over once the reading is back to halfway, on a log scale. One low reading between
    healthy ones is a spike, and one high reading sets no level.
    """
    padded = np.r_[values[0], values, values[-1]]
    held = np.maximum.accumulate(np.median([padded[:-2], values, padded[2:]], axis=0))
    limit = np.minimum(sign.share * held, sign.highest)
    low = (values <= limit) & ((held > 0) | (sign.share == 0))
    healthy = values > np.sqrt(limit) * np.sqrt(held)
    end = 0
    while (later := np.flatnonzero(low[end:])).size:
        at = end + int(later[0])
        start = int(np.flatnonzero(healthy[:at]).max(initial=0))
        while start > end and values[start] < (1 - _FALLING) * values[start - 1] <= held[start]:
            start -= 1
        end = at + int(np.flatnonzero(healthy[at:]).min(initial=len(values) - at))
        if end == len(values) or end - at > 1:
            yield start, at, end
