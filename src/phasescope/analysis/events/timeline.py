"""From the findings of every kind and layer to one timeline, with one event for each happening."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from phasescope.analysis.curves import Origin
from phasescope.analysis.events.damage import collapses, divergences
from phasescope.analysis.events.event import Damage, Event, Impact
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


# Where several kinds see one happening and are equally grave, the first of them reports it.
KINDS = [
    Kind("collapse", collapses, Pace.AT_ONCE),
    Kind("diverged", divergences, Pace.AT_ONCE),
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
    for finding in sorted(findings, key=_gravest_first):
        for place, host in enumerate(hosts):
            # A happening lasts as long as the weightier findings that it has taken in.
            wider = [host, *(part for part in host.also if part.kind != finding.kind)]
            if any(_is_part_of(finding, one, layer_of(finding, layers)) for one in wider):
                curves = tuple(dict.fromkeys(host.curves + finding.curves))
                effect = (
                    "worse" if finding.effect == "worse" and host.kind == "spike" else host.effect
                )
                hosts[place] = replace(
                    host, curves=curves, effect=effect, also=(*host.also, finding)
                )
                break
        else:
            hosts.append(finding)
    events = (replace(one, impact=_impact(one, layer_of(one, layers))) for one in hosts)
    return sorted(events, key=lambda event: event.at)


def ranked(events: Iterable[Event]) -> list[Event]:
    """The most important first: damage, then sudden harm, news, and what a schedule explains."""

    def importance(event: Event) -> tuple[Damage, bool, bool, int, float]:
        is_news = not event.cause or event.effect == "worse"
        return event.damage, _is_harm(event), is_news, -_precedence(event), event.weight

    return sorted(events, key=importance, reverse=True)


def layer_of(event: Event, layers: Sequence[Measurements]) -> Measurements:
    """The layer in which an event was found. Logged curves are searched with the first."""
    return next((one for one in layers if one.history.layer == event.layer), layers[0])


def _precedence(event: Event) -> int:
    return [kind.name for kind in KINDS].index(event.kind)


def _is_harm(event: Event) -> bool:
    """Whether it is a sudden loss of quality that is not known to have passed."""
    return event.effect == "worse" and event.kind not in ("gradual", "spike")


def _gravest_first(event: Event) -> tuple[int, float, bool, int]:
    """Of several total losses the earliest comes first, since all that follows it is no news."""
    ruined_at = event.at if event.damage == Damage.CERTAIN else 0
    return -event.damage, ruined_at, not _is_harm(event), _precedence(event)


def _is_part_of(finding: Event, host: Event, measured: Measurements) -> bool:
    """Whether a finding is only another sign of the happening that `host` reports."""
    together = finding.overlaps(host) or (finding.is_ruined_by(host) and finding.end > host.start)
    match finding.kind, host.kind:
        case "local", "local" if finding.layer == host.layer:
            return False  # The detector has grouped one layer's parts already.
        case _ if finding.cause == host.cause == "rate change" or (finding.damage and host.damage):
            return together or finding.start == host.end or finding.end == host.start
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
        case "gradual", "spike" if host.start <= finding.start and finding.end <= host.end:
            return True  # It is the way out, or the way back.
        case "gradual", _:
            return together and _did_most_of(host, finding, measured)
    return together


def _did_most_of(sudden: Event, gradual: Event, measured: Measurements) -> bool:
    """A gradual change spans much of a run, so a sudden one within it need not be its reason."""
    if sudden.damage == Damage.CERTAIN and gradual.start >= sudden.start:
        return True
    during = measured.judge.change(sudden.start, sudden.end)
    if during is None or during.effect != gradual.effect or gradual.sign == "decline":
        return False
    return abs(during.estimate) >= gradual.weight / 2


def _impact(event: Event, measured: Measurements) -> Impact | None:
    """From the last reading before a happening to the worst within it, or for a gain the last."""
    if event.kind == "gradual" or event.effect == "unknown":
        return None
    until = max(one.end for one in event.findings(event.kind, "transition", "local", "step"))
    for series in filter(None, [measured.judge.series, measured.judge.companion]):
        name = series.criterion.metric or ""
        name = measured.key(name, Origin.LOGGED if series.logged else Origin.MEASURED) or name
        steps, values = measured.curves.get(name, np.empty((2, 0)))
        first, last = (
            np.searchsorted(steps, event.start, "right") - 1,
            np.searchsorted(steps, until),
        )
        if not 0 <= first < last < len(steps):
            continue
        if event.effect == "worse":
            last = first + 1 + np.argmax(series.criterion.sign * values[first + 1 : last + 1])
        change = series.change(steps[first], steps[last], broken=event.effect == "worse")
        if change and change.effect == event.effect:
            return Impact(name, *map(float, (values[first], values[last], steps[last], values[-1])))
    return None
