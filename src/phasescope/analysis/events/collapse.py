"""The one definition of collapse: the cloud lost its spread, its directions or its units."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from phasescope.analysis.events.event import Damage, Event
from phasescope.analysis.measurements import Measurements
from phasescope.analysis.metrics import SHAPE
from phasescope.analysis.shapes import FEWEST_ROWS
from phasescope.core.arrays import Floats
from phasescope.core.history import Curve


class _Sign(NamedTuple):
    """A reading that shows a collapse by falling to a share of the highest level that it held.

    Attributes:
        name: The `sign` of its events.
        reading: Its name among the readings of the shape, or "" for a logged curve.
        share: Healthy training, in which classes tighten, does not take it this low.
        damage: What it means for later weights. Unless certain, measured quality overrules it.
        curve: The curve in which to show it.
    """

    name: str
    reading: str
    share: float
    damage: Damage
    curve: str


# The last three need more than one dimension.
_SIGNS = (
    _Sign("point", "radius", 0, Damage.CERTAIN, "radius"),
    _Sign("size", "radius", 1e-4, Damage.PRESUMED, "radius"),
    _Sign("direction", "angular_spread", 1 / 20, Damage.CERTAIN, "uniformity"),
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
        for episode in _episodes(curve.values, sign.share)
    ]
    return sorted(found, key=lambda event: (-event.damage, event.at))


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


def _collapse(
    measured: Measurements, sign: _Sign, curve: Curve, start: int, at: int, end: int
) -> Event:
    steps, values = curve
    lasting, whole = end == len(steps), sign.name not in PARTIAL
    change = measured.change(steps[start], steps[end - 1], broken=True)
    effect = change.effect if change else "worse" if sign.damage else "unknown"
    # No healthy run loses its whole spread for no gain.
    if sign.damage == Damage.CERTAIN or (whole and effect == "unknown"):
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
        levels=(float(values[start]), float(values[at])),
        lasting=lasting,
        curves=(sign.curve,),
        logged=not sign.reading,
        weight=float(whole),
    )


def _episodes(values: Floats, share: float) -> Iterator[tuple[int, int, int]]:
    """The indices of the last reading before each fall, the first low one, and the first after.

    A fall is over once the reading is back to halfway, on a log scale. One low reading between
    healthy ones is a spike, and one high reading sets no level.
    """
    padded = np.r_[values[0], values, values[-1]]
    held = np.maximum.accumulate(np.median([padded[:-2], values, padded[2:]], axis=0))
    low = (values <= share * held) & ((held > 0) | (share == 0))
    healthy = values > np.sqrt(share) * held
    end = 0
    while (later := np.flatnonzero(low[end:])).size:
        at = end + int(later[0])
        start = int(np.flatnonzero(healthy[:at]).max(initial=0))
        while start > end and values[start] < (1 - _FALLING) * values[start - 1] <= held[start]:
            start -= 1
        end = at + int(np.flatnonzero(healthy[at:]).min(initial=len(values) - at))
        if end == len(values) or end - at > 1:
            yield start, at, end
