"""From the findings of every kind and layer to one timeline, with one event a happening."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from phasescope.analysis.events.event import Damage, Effect, Event
from phasescope.core.arrays import Floats

Kind = TypeVar("Kind", bound=Event)


def merge(findings: Iterable[Event]) -> list[Event]:
    """Fold each finding into the first before it that it is part of, and sort by time."""
    hosts: list[Event] = []
    for finding in findings:
        place = next((i for i, host in enumerate(hosts) if _belongs(finding, host)), None)
        if place is None:
            hosts.append(finding)
        else:
            host = hosts[place]
            curves = tuple(dict.fromkeys(host.curves + finding.curves))
            hosts[place] = replace(host, curves=curves, also=(*host.also, finding))
    return sorted(map(_with_aside, hosts), key=lambda event: event.at)


def findings_in(events: Iterable[Event], kind: type[Kind]) -> Iterator[Kind]:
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
        for event in events
        for found in (event, *event.also)
        if found.damage >= least
    ]
    return min(onsets, default=None)


def _belongs(finding: Event, host: Event) -> bool:
    """A happening lasts as long as the weightier findings that it has taken in."""
    wider = [part for part in host.also if part.kind != finding.kind]
    return any(finding.is_part_of(event) for event in (host, *wider))


def _with_aside(host: Event) -> Event:
    """Add what another finding says of who changed, or let it replace a vaguer sentence."""
    steps = [part for part in host.also if part.kind == "step"]
    if steps and host.kind == "local":  # Its own words say who moved, and not what that did.
        return _also_saying(host, steps[0].words)
    asides = [part.aside for part in host.also if part.aside]
    if not asides or host.damage == Damage.CERTAIN:
        return host
    if host.aside:  # Only a local finding knows more: not just who moved, but what they did.
        local = next((part for part in host.also if part.kind == "local"), host)
        return replace(host, words=host.words.replace(host.aside, local.aside))
    return _also_saying(host, asides[-1])


def _also_saying(event: Event, words: str) -> Event:
    """An event that comes from an earlier merge has these words already."""
    return event if words in event.words else replace(event, words=f"{event.words} {words}")
