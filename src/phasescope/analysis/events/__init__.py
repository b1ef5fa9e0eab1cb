"""What happened in a run. To add a kind of event, write a function and list it in `KINDS`."""

from phasescope.analysis.events.event import Damage, Event, Move
from phasescope.analysis.events.timeline import KINDS, Kind, Pace, find, layer_of, ranked, timeline

__all__ = [
    "KINDS",
    "Damage",
    "Event",
    "Kind",
    "Move",
    "Pace",
    "find",
    "layer_of",
    "ranked",
    "timeline",
]
