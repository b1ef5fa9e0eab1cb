"""From the findings of every kind and layer to one timeline, with one event a happening."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from phasescope.analysis.events.event import Damage, Effect, Event
from phasescope.arrays import Floats

Kind = TypeVar("Kind", bound=Event)


def merge(findings: Iterable[Event]) -> list[Event]:
    """Fold each finding into the first before it that it is part of, and sort by time."""
    hosts: list[Event] = []
    for finding in findings:
        place = next((i for i, host in enumerate(hosts) if finding.is_part_of(host)), None)
        if place is None:
            hosts.append(finding)
        else:
            hosts[place] = _joined(hosts[place], finding)
    return sorted(hosts, key=lambda event: event.at)


def findings_in(events: Iterable[Event], kind: type[Kind] = Event) -> Iterator[Kind]:  # type: ignore[assignment]
    """The findings of one kind, whether they stand on the timeline or are part of another."""
    for event in events:
        yield from (found for found in (event, *event.also) if isinstance(found, kind))


def ranked(events: Sequence[Event], kinds: Sequence[type[Event]]) -> list[Event]:
    """The most important first: damage, then news, then what a schedule explains."""

    def importance(event: Event) -> tuple[object, ...]:
        is_news = not event.cause or event.effect == Effect.WORSE
        return event.damage, is_news, -kinds.index(type(event)), event.weight

    return sorted(events, key=importance, reverse=True)


def damaged_from(events: Iterable[Event], least: Damage, steps: Floats) -> float | None:
    """The first of the run's `steps` whose weights an event of at least this damage may spoil."""
    onsets = [
        float(steps[steps > found.start].min(initial=found.at))
        for found in findings_in(events)
        if found.damage >= least
    ]
    return min(onsets, default=None)


def _joined(host: Event, part: Event) -> Event:
    """The host's words gain one aside, from another kind of finding of the same moment."""
    together = part.start < host.end and part.kind != host.kind
    first = not any(other.aside and other.aside in host.words for other in host.also)
    adds = together and first and part.aside and host.damage != Damage.CERTAIN
    return replace(
        host,
        words=f"{host.words} {part.aside}" if adds else host.words,
        curves=tuple(dict.fromkeys(host.curves + part.curves)),
        also=(*host.also, part),
    )
