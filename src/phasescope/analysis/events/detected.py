"""Events that the detector found as a sudden, lasting change, and the words that they share."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from phasescope.analysis.changes import Move
from phasescope.analysis.curves import Origin, Quantity
from phasescope.analysis.events.event import Effect, Event
from phasescope.analysis.measurements import Measurements
from phasescope.core.arrays import Floats
from phasescope.core.wording import figures, plural, step, time, times
from phasescope.transitions import VERIFIED_EVIDENCE, Transition
from phasescope.transitions.findings import CLEAR

_HELD = 3  # Snapshots.


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Detected(Event):
    """An event with the detector's record behind it, as `transition`."""

    transition: Transition

    def is_confirmed(self, steps: Floats) -> bool:
        return has_held(self.transition, steps)

    @staticmethod
    def fields_of(transition: Transition, seen: Measurements, *sentences: str) -> dict[str, Any]:
        """The fields that follow from the detector's record, given sentences on what changed."""
        causes = {
            "rate change": transition.at_rate_change,
            "epoch boundary": transition.at_epoch_boundary,
            "regular interval": transition.periodic,
        }
        cause = next((name for name, applies in causes.items() if applies), "")
        remarks = {
            "The learning rate jumped at the same time.": cause == "rate change",
            "That is where a new epoch began.": cause == "epoch boundary",
            "Such jumps recur evenly, as at epochs or in a schedule.": cause == "regular interval",
            "It was still under way at the last reading.": transition.unfinished,
        }
        words = [*sentences, *(remark for remark, applies in remarks.items() if applies)]
        return {
            "transition": transition,
            "at": transition.at,
            "start": transition.start,
            "end": transition.end,
            "words": " ".join(filter(None, words)),
            "effect": Effect.of(seen.change(transition.start, transition.end)),
            "certainty": timing(transition, seen.history.unit),
            "cause": cause,
        }


def has_held(transition: Transition, steps: Floats) -> bool:
    """Whether a change is sure enough to announce in a live run, which is searched many times."""
    held = np.count_nonzero(steps > transition.end) >= _HELD and not transition.unfinished
    return bool(held) and transition.evidence >= CLEAR


def timing(transition: Transition, unit: str) -> str:
    """When a transition happened, and how sure that is. No odds go past what was verified."""
    low, high = times(*transition.interval)
    runs = 10 ** min(transition.evidence, VERIFIED_EVIDENCE)
    digit = 10 ** (len(str(int(runs))) - 1)
    return (
        f"It was half done at {unit} {time(transition.at)} (95% interval: {low} to {high}). "
        f"Noise alone shows so clear a change in at most 1 run in {int(runs) // digit * digit:,}."
    )


def between(start: float, end: float, unit: str) -> str:
    """The opening of a sentence on a stretch of time."""
    return f"Between {plural(unit)} {step(start)} and {step(end)}"


def went(move: Move) -> str:
    """What a curve did, as in "rose from about 0.1 to 0.8". Both are levels, not readings."""
    before, after = figures(move.before, move.after)
    if before == after:
        return f"stayed at {after}"
    return f"{'rose' if move.after > move.before else 'fell'} from about {before} to {after}"


def mid_sentence(quantity: Quantity) -> str:
    """A curve's title as it stands within a sentence. Users' own names are left as they are."""
    title = quantity.title
    ours = quantity.origin == Origin.MEASURED or (
        quantity.origin == Origin.LOGGED and quantity.meaning
    )
    if not ours:
        return title
    return f"the {title[0].lower() + title[1:] if title[1].islower() else title}"
