"""Which findings are news, given what has been announced before."""

from collections.abc import Iterable

from phasescope.analysis.events import Damage, Effect, Event, PhaseTransition, timeline_of
from phasescope.analysis.events.gradual import Gradual
from phasescope.transitions import Transition


class Announcements:
    """Turns the new findings of any layers into news, with one announcement for each happening.

    Attributes:
        events: All that were announced.
    """

    def __init__(self) -> None:
        self.events: list[Event] = []

    def of(self, findings: Iterable[Event]) -> list[Event]:
        """The events among these findings that no earlier announcement covers."""
        news = [
            event
            for event in timeline_of(list(findings))
            if not any(repeats(event, old) for old in self.events)
        ]
        self.events += news
        return news


def transitions_among(findings: list[Event]) -> list[Transition]:
    """The finished transitions of the whole cloud."""
    found = [e.transition for e in findings if isinstance(e, PhaseTransition) and not e.logged]
    return [transition for transition in found if not transition.unfinished]


def repeats(event: Event, old: Event) -> bool:
    """Whether an event says nothing new after `old`. Worse news about the same time is new."""
    if event.damage > old.damage and event.damage == Damage.CERTAIN:
        return False
    if event.effect == Effect.WORSE and old.effect != Effect.WORSE:
        return False
    if isinstance(event, Gradual) and event.effect != old.effect:
        return False
    return event.overlaps(old)
