"""The kinds of event. To add one, write its file here and list it in `KINDS`."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from phasescope.analysis.events.collapse import Collapse
from phasescope.analysis.events.diverged import Diverged
from phasescope.analysis.events.event import Damage, Effect, Event, Pace
from phasescope.analysis.events.gradual import Gradual
from phasescope.analysis.events.local import Local
from phasescope.analysis.events.spike import Excursion
from phasescope.analysis.events.step import Step
from phasescope.analysis.events.timeline import merge
from phasescope.analysis.events.transition import PhaseTransition
from phasescope.analysis.measurements import Measurements

# Where several kinds see one happening, the first of them reports it.
KINDS: tuple[type[Event], ...] = (
    Diverged,
    Collapse,
    PhaseTransition,
    Local,
    Step,
    Excursion,
    Gradual,
)

__all__ = [
    "KINDS",
    "Collapse",
    "Damage",
    "Effect",
    "Event",
    "Pace",
    "PhaseTransition",
    "find_all",
    "in_layer",
    "timeline_of",
]


def find_all(seen: Measurements, kinds: Iterable[type[Event]] = KINDS) -> list[Event]:
    """What each kind finds in one layer, before findings of one happening are merged."""
    findings = (found for kind in kinds for found in kind.find(seen))
    return [in_layer(found, seen.history.layer) for found in findings]


def in_layer(event: Event, layer: str) -> Event:
    """The event, saying which layer shows it."""
    if event.logged or not layer:
        return event
    headline = event.headline.replace("The representation", f"“{layer}”")
    headline = headline.replace("the embeddings", f"the embeddings of “{layer}”")
    return replace(event, layer=layer, words=f"In “{layer}”: {event.words}", headline=headline)


def timeline_of(findings: Sequence[Event]) -> list[Event]:
    """One event for each happening among the findings of any layers, in time order."""
    return merge(sorted(findings, key=lambda found: KINDS.index(type(found))))
