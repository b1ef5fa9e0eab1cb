"""A step in a measured curve, such as R² or risk, with no transition of the shape beside it."""

from dataclasses import dataclass

import numpy as np

from phasescope.analysis.changes import SMALLEST_SCORE_CHANGE, Move, move_across
from phasescope.analysis.curves import Origin, Role
from phasescope.analysis.events.detected import Detected, between, mid_sentence, went
from phasescope.analysis.events.event import Effect, Event
from phasescope.analysis.measurements import Measurements
from phasescope.core.history import Curve
from phasescope.core.wording import time
from phasescope.transitions import Transition
from phasescope.transitions.definition import SPEEDUP

# Measured curves are nearly free of noise, so the detector finds steps in them that are too small
# to matter. One that is no score must change by this share of its value.
_SMALLEST_SHARE = 0.1


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Step(Detected):
    """A sudden, lasting change of one or more curves in a run that has snapshots."""

    kind = "step"

    @classmethod
    def find(cls, seen: Measurements) -> list[Event]:
        if seen.shapes is None:  # In a log of curves alone, the steps are the transitions.
            return []
        events: list[Event] = []
        table, unit = seen, seen.history.unit
        for happening in seen.curve_search.steps:
            moves = [
                move_across(n, table.curves[n], found) for n, found in happening.curves.items()
            ]
            large = [m for m in moves if m and _matters(m, happening.curves[m.name], seen)]
            if not large:
                continue
            large.sort(key=lambda move: table.quantities[move.name].role != Role.SCORE)
            found, name = (
                happening.curves[large[0].name],
                mid_sentence(table.quantities[large[0].name]),
            )
            sentence = f"{between(found.start, found.end, unit)}, {name} suddenly {went(large[0])}."
            events.append(
                cls(
                    **cls.fields_of(found, seen, sentence),
                    logged=table.quantities[large[0].name].origin == Origin.LOGGED,
                    mention=f"a step in {name} at {unit} {time(found.at)}",
                    curves=tuple(move.name for move in large),
                    weight=found.evidence,
                )
            )
        return events

    def is_part_of(self, host: Event) -> bool:
        """A score such as R² answers to the first or the last trace of a change of shape.

        A step that is far from it for its own length is another happening.
        """
        lengths = host.end - host.start, SPEEDUP * (self.end - self.start)
        reach = min(lengths) if host.kind == "transition" else 0
        near = host.start - reach <= self.end and self.start <= host.end + reach
        return super().is_part_of(host) or near


def _matters(move: Move, found: Transition, seen: Measurements) -> bool:
    quantity = seen.quantities[move.name]
    size = abs(move.after - move.before)
    if quantity.origin != Origin.MEASURED:
        return True
    if quantity.role == Role.DETAIL:
        return False
    is_basis = seen.criterion.metric == move.name
    if is_basis and Effect.of(seen.change(found.start, found.end)) == Effect.UNKNOWN:
        return False  # Another probe of this size might not show it.
    if quantity.better:
        return size >= SMALLEST_SCORE_CHANGE and _is_fast(seen.curves[move.name], found)
    return size >= _SMALLEST_SHARE * abs(move.before)


def _is_fast(score: Curve, found: Transition) -> bool:
    """Whether a score moved faster than just before, in its own units.

    The detector may read a curve on a log scale, where the end of any steady fall to 0 is a cliff.
    """
    middle, length = (found.start + found.end) / 2, found.end - found.start
    moments = np.maximum(middle + length * np.array([-3, -1, 1]), score.steps[0])
    before, during = np.diff(np.interp(moments, *score)) * found.direction
    return bool(before * (moments[2] - moments[1]) <= during * (moments[1] - moments[0]))
