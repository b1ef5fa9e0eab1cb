"""From the findings of every kind and layer to one timeline, with one event for each happening."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from enum import Enum, auto
from typing import NamedTuple

from phasescope.analysis.events.damage import collapses, divergences
from phasescope.analysis.events.event import Damage, Event
from phasescope.analysis.events.gradual import gradual_changes
from phasescope.analysis.events.sudden import local_transitions, spikes, steps, transitions
from phasescope.analysis.measurements import Measurements
from phasescope.transitions.definition import SPEEDUP


class Pace(Enum):
    """How often a live run is searched for a kind of event, which depends on what that costs."""

    AT_ONCE = auto()
    OFTEN = auto()
    SELDOM = auto()
    AT_THE_END = auto()


class Kind(NamedTuple):
    """A kind of event, and the function that finds all such events in one layer of a run."""

    name: str
    find: Callable[[Measurements], Iterable[Event]]
    pace: Pace = Pace.SELDOM


# Where several kinds see one happening, the first of them reports it.
KINDS = [
    Kind("diverged", divergences, Pace.AT_ONCE),
    Kind("collapse", collapses, Pace.AT_ONCE),
    Kind("transition", transitions, Pace.OFTEN),
    Kind("local", local_transitions),
    Kind("step", steps),
    Kind("spike", spikes),
    # A live run has a sequential test instead, which allows for its repeated looks.
    Kind("gradual", gradual_changes, Pace.AT_THE_END),
]


def find(measured: Measurements, kinds: Iterable[Kind] = KINDS) -> list[Event]:
    """What each kind finds in one layer, before the findings of one happening are merged."""
    found = (event for kind in kinds for event in kind.find(measured))
    return [one if one.logged else replace(one, layer=measured.history.layer) for one in found]


def timeline(findings: Iterable[Event], layers: Sequence[Measurements]) -> list[Event]:
    """One event for each happening among the findings of these layers, in time order."""
    hosts: list[Event] = []
    for finding in sorted(findings, key=_precedence):
        for place, host in enumerate(hosts):
            # A happening lasts as long as the weightier findings that it has taken in.
            wider = [host, *(part for part in host.also if part.kind != finding.kind)]
            if any(_is_part_of(finding, one, layer_of(finding, layers)) for one in wider):
                curves = tuple(dict.fromkeys(host.curves + finding.curves))
                hosts[place] = replace(host, curves=curves, also=(*host.also, finding))
                break
        else:
            hosts.append(finding)
    return sorted(hosts, key=lambda event: event.at)


def ranked(events: Iterable[Event]) -> list[Event]:
    """The most important first: damage, then news, then what a schedule explains."""

    def importance(event: Event) -> tuple[Damage, bool, int, float]:
        is_news = not event.cause or event.effect == "worse"
        return event.damage, is_news, -_precedence(event), event.weight

    return sorted(events, key=importance, reverse=True)


def layer_of(event: Event, layers: Sequence[Measurements]) -> Measurements:
    """The layer in which an event was found. Logged curves are searched with the first."""
    return next((one for one in layers if one.history.layer == event.layer), layers[0])


def _precedence(event: Event) -> int:
    return [kind.name for kind in KINDS].index(event.kind)


def _is_part_of(finding: Event, host: Event, measured: Measurements) -> bool:
    """Whether a finding is only another sign of the happening that `host` reports."""
    together = finding.overlaps(host) or (finding.is_ruined_by(host) and finding.end > host.start)
    match finding.kind, host.kind:
        case "local", "local" if finding.layer == host.layer:
            return False  # The detector has grouped one layer's parts already.
        case "local", _:
            return together or finding.start == host.end  # Parts may trail a wider change.
        case "step", _:
            # A score such as R² answers to the first or the last trace of a change of shape.
            lengths = host.end - host.start, SPEEDUP * (finding.end - finding.start)
            reach = min(lengths) if host.kind == "transition" else 0
            near = host.start - reach <= finding.end and finding.start <= host.end + reach
            return together or near
        case "gradual", "gradual":
            return together and finding.effect == host.effect
        case "gradual", _:
            return together and _did_most_of(host, finding, measured)
    return together


def _did_most_of(sudden: Event, gradual: Event, measured: Measurements) -> bool:
    """A gradual change spans much of a run, so a sudden one within it need not be its reason."""
    if sudden.damage == Damage.CERTAIN and gradual.start >= sudden.start:
        return True
    during = measured.change(sudden.start, sudden.end)
    if during is None or during.effect != gradual.effect or gradual.sign == "decline":
        return False
    return abs(during.estimate) >= gradual.weight / 2
