"""An excursion that returned."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from phasescope.analysis.curves import Origin
from phasescope.analysis.events.detected import mid_sentence
from phasescope.analysis.events.event import Event
from phasescope.analysis.measurements import Measurements
from phasescope.core.arrays import Floats
from phasescope.core.wording import figures, step
from phasescope.transitions import Spike


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Excursion(Event):
    """A spike in the shape or in a logged curve. It ends where the run had recovered."""

    kind = "spike"

    @classmethod
    def find(cls, seen: Measurements) -> list[Event]:
        table, events = seen, []
        for happening in seen.curve_search.spikes:
            names = [n for n in happening.curves if table.quantities[n].origin != Origin.MEASURED]
            if names:
                spike, curve = happening.curves[names[0]], table.curves[names[0]]
                before, peak = figures(*np.interp([spike.start, spike.at], *curve))
                name = mid_sentence(table.quantities[names[0]])
                what = f"{name} {'jumped' if spike.size > 0 else 'dropped'} from {before} to {peak}"
                events.append(cls._of(spike, seen, what, curve.steps[-1], tuple(names)))
        if seen.shapes is not None:
            what, last = "the embeddings jumped to another shape", seen.history.steps[-1]
            events += [cls._of(spike, seen, what, last, ()) for spike in seen.detection.spikes]
        return [*cls._not_finite(seen), *events]

    @classmethod
    def _not_finite(cls, seen: Measurements) -> Iterator[Event]:
        """The snapshots that held NaN and were followed by a sound one."""
        steps, unit = seen.history.steps, seen.history.unit
        places, firsts = np.unique(np.searchsorted(steps, seen.broken_steps), return_index=True)
        for place, first in zip(places.tolist(), firsts.tolist(), strict=True):
            if place < len(steps):
                at, end = seen.broken_steps[first], float(steps[place])
                words = f"At {unit} {step(at)} the embeddings held NaN. "
                words += f"They were finite again by {unit} {step(end)}."
                yield cls(
                    at=at, start=float(steps[place - 1]) if place else at, end=end, words=words
                )

    def is_confirmed(self, steps: Floats) -> bool:
        return bool(self.end < steps.max(initial=-np.inf))

    @classmethod
    def _of(
        cls, spike: Spike, seen: Measurements, what: str, last: float, curves: tuple[str, ...]
    ) -> Event:
        unit = seen.history.unit
        ending = f"and had recovered by {unit} {step(spike.end)}"
        if spike.end >= last:
            ending = "too near the end to tell whether it recovers"
        return cls(
            at=spike.at,
            start=spike.start,
            end=spike.end,
            words=f"At {unit} {step(spike.at)} {what}, {ending}.",
            curves=curves,
            logged=bool(curves) and seen.quantities[curves[0]].origin == Origin.LOGGED,
            weight=spike.evidence,
        )
