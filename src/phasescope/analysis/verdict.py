"""The verdict in plain words, the same in the terminal and in the report."""

from typing import NamedTuple

import numpy as np

from phasescope.analysis import words
from phasescope.analysis.analysis import Analysis
from phasescope.analysis.events import Damage, Event, PhaseTransition
from phasescope.analysis.findings import dissenting_curves, findings
from phasescope.analysis.story import story
from phasescope.core.wording import figures, listing

__all__ = ["WHAT_HAPPENED", "WHAT_TO_KEEP", "Verdict", "verdict"]

WHAT_HAPPENED, WHAT_TO_KEEP = "What happened", "What to keep"
# The first and the last level of a noisy loss are medians over this share of its readings.
_END_SHARE = 0.02


class Verdict(NamedTuple):
    """The answers to a user's three questions, and then the details.

    Attributes:
        headline: The run in one line.
        summary: How the run went.
        findings: By label: what happened, with a line for each event; what to keep; and the rest.
    """

    headline: str
    summary: str
    findings: dict[str, str]


def verdict(analysis: Analysis) -> Verdict:
    """Say how a run went, what happened in it, and which weights to keep."""
    answers = {
        WHAT_HAPPENED: "\n".join(story(analysis)),
        WHAT_TO_KEEP: words.what_to_keep(analysis.keep),
    }
    summary = words.opening(analysis.keep) or _unmeasured(analysis)
    if analysis.scorer is not None and len(analysis.layers) > 1:
        summary += f" This, and the advice, go by the first layer, “{analysis.history.layer}”."
    return Verdict(_headline(analysis), summary, answers | findings(analysis))


def _headline(analysis: Analysis) -> str:
    events, keep = analysis.ranked_events, analysis.keep
    outcome = words.headline(keep)
    if outcome and keep and dissenting_curves(analysis):
        outcome = f"Going by {keep.basis}, {outcome[0].lower()}{outcome[1:]}"
    if events and events[0].damage == Damage.CERTAIN:
        return events[0].headline
    if outcome and keep and keep.trend == "worse":
        return outcome
    if events and events[0].damage and not (keep and keep.trend == "better"):
        return events[0].headline
    news = _news(analysis, [event for event in events if event.mention and not event.cause])
    if outcome and (otherwise := _other_layers_otherwise(analysis)):
        return f"{outcome} in “{analysis.history.layer}”, but {otherwise}"
    if outcome:
        return f"{outcome}, with {news}" if news else outcome
    if news:
        return news[0].upper() + news[1:]
    if analysis.searched_between is None:
        return "Too little was recorded to tell how the run went"
    beyond = " beyond the schedule's" if any(event.cause for event in events) else ""
    return f"No lasting sudden change{beyond}, and no measure of quality"


def _other_layers_otherwise(analysis: Analysis) -> str:
    """A phrase for the layers that surely went another way than the first. Bad news comes first."""
    trends = {
        f"“{name}”": layer.keep and layer.keep.trend for name, layer in analysis.layers.items()
    }
    for trend in ("worse", "better"):
        names = [name for name in trends if trends[name] == trend]
        if names and analysis.keep and analysis.keep.trend != trend:
            return f"got {trend} in {listing(names, 3)}"
    return ""


def _news(analysis: Analysis, events: list[Event]) -> str:
    """A phrase for the main event. If that is a transition, any others are counted."""
    if not events:
        return ""
    others = sum(isinstance(event, PhaseTransition) for event in events[1:])
    if not others or not isinstance(events[0], PhaseTransition):
        return events[0].mention
    lesser = "less clear" if analysis.phase_map is None else "smaller"
    count = f"a {lesser} one" if others == 1 else f"{others} {lesser} ones"
    return f"{events[0].mention} and {count}"


def _unmeasured(analysis: Analysis) -> str:
    """How the run went, as far as its training loss can say."""
    if analysis.keep is None:
        return "No step of this run is usable."
    unknown = "There is no measure of quality, so it is not known whether the model got better."
    loss = analysis.logged(analysis.history.loss_name)
    if loss is None or len(loss.values) < 2:
        return unknown
    sound = analysis.keep.damaged_from is None
    count = int(np.ceil(_END_SHARE * len(loss.values))) if sound else 1
    first, last = figures(loss.values[0], float(np.median(loss.values[-count:])))
    broke = analysis.history.scalars[analysis.history.loss_name].steps[-1] > loss.steps[-1]
    ending = ", and then to NaN" if broke else ""
    return f"{unknown} The training loss went from {first} to about {last}{ending}."
