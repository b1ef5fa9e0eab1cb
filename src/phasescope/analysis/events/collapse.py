"""The one definition of collapse: the cloud lost its spread, its directions or its units."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from phasescope.analysis.events.event import Damage, Effect, Event, Pace
from phasescope.analysis.measurements import Measurements
from phasescope.analysis.metrics import SHAPE
from phasescope.analysis.shapes import FEWEST_ROWS
from phasescope.core.arrays import Floats
from phasescope.core.history import Curve
from phasescope.core.wording import figures, step


class _Sign(NamedTuple):
    """A reading that shows a collapse by falling to a share of the highest level that it held.

    Attributes:
        reading: Its name among the readings of the shape.
        share: Healthy training, in which classes tighten, does not take it this low.
        words: What that means, with places for the values before and after.
        damage: What it means for later weights. Unless certain, measured quality overrules it.
    """

    reading: str
    share: float
    words: str
    damage: Damage


_POINT = _Sign("radius", 0, "all embeddings became equal", Damage.CERTAIN)
_SIZE = _Sign("radius", 1e-4, "the cloud's radius fell from {} to {}", Damage.PRESUMED)
_DIRECTION = _Sign(
    "angular_spread", 1 / 20, "all embeddings came to point the same way", Damage.CERTAIN
)
_RANK = _Sign("directions", 1 / 5, "the directions in use fell from {} to {}", Damage.PRESUMED)
_UNITS = _Sign("live_units", 1 / 2, "the units that still vary fell from {} to {}", Damage.NONE)
# Self-supervised trainers log the standard deviation of their outputs for just this purpose.
_LOGGED = _Sign("", 1 / 50, "NAME fell from {} to {}, as it does in a collapse", Damage.PRESUMED)
_LOGGED_SPREAD = re.compile(
    r"(^|[^a-z])(output|embed\w*?|feat\w*?|repr\w*?|proj\w*?|latent|z\d?).?(std|var|spread)",
    re.IGNORECASE,
)
# While a reading falls by more than this share from one snapshot to the next, the fall goes on.
_FALLING = 0.2


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Collapse(Event):
    """A collapse, whole or partial. If it is not `lasting`, the run had recovered by `end`."""

    kind = "collapse"
    pace = Pace.AT_ONCE

    lasting: bool

    @classmethod
    def find(cls, seen: Measurements) -> list[Event]:
        found = [
            cls._of(seen, sign, curve, shown, *episode)
            for sign, curve, shown in _signs(seen)
            for episode in _episodes(curve.values, sign)
        ]
        return sorted(found, key=lambda event: (-event.damage, event.at))

    @classmethod
    def _of(
        cls,
        seen: Measurements,
        sign: _Sign,
        curve: Curve,
        shown: str,
        start: int,
        at: int,
        end: int,
    ) -> Event:
        (steps, values), unit = curve, seen.history.unit
        lasting = end == len(steps)
        levels = values[start], values[at]
        counts = sign in (_RANK, _UNITS)
        what = sign.words.format(*([f"{n:,.0f}" for n in levels] if counts else figures(*levels)))
        words = f"By {unit} {step(steps[at])}, {what}."
        if sign is _POINT and not values[0]:
            words = "From the first snapshot on, all embeddings were equal."
        if not lasting:
            words += f" The run had recovered by {unit} {step(steps[end])}."
        effect, damage = Effect.WORSE, sign.damage
        if damage != Damage.CERTAIN:
            change = seen.change(steps[start], steps[end - 1], broken=True)
            effect = Effect.of(change, unmeasured="worse" if damage else "unknown")
            if not counts and effect == Effect.UNKNOWN:  # No healthy run does this for no gain.
                effect = Effect.WORSE
            damage = Damage.PRESUMED if effect == Effect.WORSE else Damage.NONE
        whole, when = not counts, f"at {unit} {step(steps[at])}"
        mention = f"a {'' if whole else 'partial '}collapse {when}"
        return cls(
            at=float(steps[at]),
            start=float(steps[start]),
            end=float(steps[at if lasting else end]),
            words=words,
            headline=f"The representation {'' if whole else 'partly '}collapsed {when}",
            mention="" if effect == Effect.BETTER else mention,
            logged=not sign.reading,
            effect=effect,
            damage=damage if lasting else Damage.NONE,
            curves=(shown,),
            weight=float(whole),
            lasting=lasting,
        )


def _signs(seen: Measurements) -> Iterator[tuple[_Sign, Curve, str]]:
    """Each sign that this run can show, with its readings and the curve to show it in."""
    history, meter = seen.history, seen
    if not len(history.steps):
        for name, (steps, values) in history.scalars.items():
            if _LOGGED_SPREAD.search(name) and (finite := np.isfinite(values)).any():
                words = _LOGGED.words.replace("NAME", name.replace("{", "{{").replace("}", "}}"))
                yield _LOGGED._replace(words=words), Curve(steps[finite], values[finite]), name
    elif meter.sample.examples >= FEWEST_ROWS:
        shown = {_POINT: "radius", _SIZE: "radius", _DIRECTION: "uniformity"}
        if_wide = (_DIRECTION, _RANK, _UNITS) if meter.sample.shape[1] > 1 else ()
        for sign in (_POINT, _SIZE, *if_wide):
            curve = Curve(history.steps, meter.column(SHAPE, sign.reading))
            yield sign, curve, shown.get(sign, "effective_rank")


def _episodes(values: Floats, sign: _Sign) -> Iterator[tuple[int, int, int]]:
    """The indices of the last reading before each fall, the first low one, and the first after.

    A fall is over once the reading is back to halfway, on a log scale. One low reading between
    healthy ones is a spike, and one high reading sets no level.
    """
    padded = np.r_[values[0], values, values[-1]]
    held = np.maximum.accumulate(np.median([padded[:-2], values, padded[2:]], axis=0))
    low = (values <= sign.share * held) & ((held > 0) | (sign is _POINT))
    healthy = values > np.sqrt(sign.share) * held
    end = 0
    while (later := np.flatnonzero(low[end:])).size:
        at = end + int(later[0])
        start = int(np.flatnonzero(healthy[:at]).max(initial=0))
        while start > end and values[start] < (1 - _FALLING) * values[start - 1] <= held[start]:
            start -= 1
        end = at + int(np.flatnonzero(healthy[at:]).min(initial=len(values) - at))
        if end == len(values) or end - at > 1:
            yield start, at, end
