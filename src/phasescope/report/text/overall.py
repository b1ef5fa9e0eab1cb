"""The verdict: how the run went, what happened and when, and which weights to keep."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from phasescope.analysis.analysis import Analysis
from phasescope.analysis.curves import Origin, Role
from phasescope.analysis.events import Damage, Event, layer_of, ranked
from phasescope.core.wording import figure, figures, listing, plural, printable, shape_called, step
from phasescope.report.text import quality
from phasescope.report.text.events import KIND_WORDS, damage_headline, mention
from phasescope.report.text.findings import dissenting_curves, findings
from phasescope.transitions import MIN_READINGS

CRITERION, WHAT_HAPPENED, WHAT_TO_KEEP = "Criterion", "What happened", "What to keep"
# What happened takes at most this many lines. Of more events, a few are told and the rest counted.
_MOST_LINES, _TOLD_OF_MANY = 5, 3
# The last level of a noisy loss is a median over one in this many of its readings.
_END_PARTS = 50


class Verdict(NamedTuple):
    """The answers to a user's three questions, the same in the terminal, the JSON and the page.

    Attributes:
        headline: The run in one line.
        summary: How the run went.
        findings: By label: the criterion, what happened, what to keep, and any details.
    """

    headline: str
    summary: str
    findings: dict[str, str]

    def __str__(self) -> str:
        answers = [f"{label}: {finding}" for label, finding in self.findings.items()]
        return printable("\n".join([f"{self.headline}.", self.summary, *answers]))


def verdict(run: Analysis) -> Verdict:
    """Say how a run went, what happened in it, and which weights to keep."""
    answers = {
        CRITERION: quality.criterion(run.measurements.judge.series),
        WHAT_HAPPENED: "\n".join(line for _, line in story(run)),
        WHAT_TO_KEEP: " ".join(quality.advice(run.keep)),
    }
    if run.measurements.scorer and run.layers:
        answers[CRITERION] += f" The advice goes by “{run.history.layer}”, which comes first."
    summary = quality.how_it_went(run.keep) or _unmeasured(run)
    if (flat := _flat_criterion(run)) is not None:
        summary = f"It is {figure(flat, 3)} at every reading, so it tells no steps apart."
    return Verdict(_headline(run), summary, answers | findings(run))


def leading_events(run: Analysis) -> list[Event]:
    """The events that get a line of their own, the most important first."""
    events = ranked(run.events)
    return events if len(events) + _is_calm(run) <= _MOST_LINES else events[:_TOLD_OF_MANY]


def story(run: Analysis) -> list[tuple[Event | None, str]]:
    """The lines on what happened, in time order, each with the event that it tells of."""
    leading = leading_events(run)
    lines: list[tuple[Event | None, str]] = [
        (event, event.words) for event in sorted(leading, key=lambda one: one.at)
    ]
    if rest := Counter(KIND_WORDS[one.kind].noun for one in ranked(run.events)[len(leading) :]):
        kinds = [f"{count} more {kind}{'s' * (count > 1)}" for kind, count in rest.items()]
        lines.append((None, f"The report also shows {listing(kinds, len(kinds))}."))
    return [*lines, (None, _calm(run))] if _is_calm(run) else lines


def _headline(run: Analysis) -> str:
    events, keep = ranked(run.events), run.keep
    outcome, trend = quality.outcome(keep), keep and keep.trend
    if keep and _flat_criterion(run) is not None:
        outcome = f"The {quality.noun(keep.series)} never changed"
    elif outcome and keep and dissenting_curves(run):
        outcome = f"Going by {keep.basis}, {outcome[0].lower()}{outcome[1:]}"
    if outcome and run.history.probe.trained_on and run.history.probe.leaked is not None:
        outcome = f"On its own training data, {outcome[0].lower()}{outcome[1:]}"
    damaging = [one for event in events for one in event.findings() if one.damage]
    # A collapse is always named. A rise of the loss gives way to what quality itself did.
    grave = [one for one in damaging if one.damage == Damage.CERTAIN or one.kind == "collapse"]
    if first := next(iter(grave if trend in ("better", "worse") else grave + damaging), None):
        return damage_headline(first, layer_of(first, run.all_measurements))
    news = _news(run, events)
    # True quantities show what a sudden change brought, which says more than views can.
    if quality.is_by_views(keep) and run.history.probe.latents and news and trend != "worse":
        outcome = ""
    if outcome:
        otherwise = _other_layers_otherwise(run)
        if trend == "no better" and otherwise and not quality.is_by_views(keep):
            outcome = f"The run {otherwise}, and ended with no clear gain in “{run.history.layer}”"
        elif trend != "worse" and otherwise:
            outcome += f" in “{run.history.layer}”, but {otherwise}"
        elif trend != "worse" and news:
            outcome += f", with {news}"
        return outcome + "; quality was not measured" * quality.is_by_views(keep)
    if (loss := run.curve(run.history.loss_name, Origin.LOGGED)) and not loss.values.any():
        return "The training loss is 0 throughout"
    if news:
        return news[0].upper() + news[1:]
    if run.measurements.detection.searched is None:
        return "Too little was recorded to tell how the run went"
    beyond = " beyond the schedule's" if any(event.cause for event in events) else ""
    slight = any(event.transition and not event.cause for event in events)
    kind = "large, clear sudden" if slight else "lasting sudden"
    return f"No {kind} change{beyond}, and no measure of quality"


def _other_layers_otherwise(run: Analysis) -> str:
    """A phrase for the layers that surely went another way than the first. Bad news comes first."""
    trends = {f"“{name}”": layer.keep and layer.keep.trend for name, layer in run.layers.items()}
    for trend in ("worse", "better"):
        names = [name for name in trends if trends[name] == trend]
        if names and run.keep and run.keep.trend != trend:
            return f"got {trend} in {listing(names, 3)}"
    return ""


def _news(run: Analysis, events: list[Event]) -> str:
    """A phrase for the main event. If that is a transition, any others are counted."""
    phrases = {one: mention(one, layer_of(one, run.all_measurements)) for one in events}
    if not (news := [event for event in phrases if phrases[event]]):
        return ""
    others = sum(event.kind == "transition" for event in news[1:])
    if not others or news[0].kind != "transition":
        return phrases[news[0]]
    lesser = "less clear" if news[0].logged else "smaller"
    return f"{phrases[news[0]]} and " + (
        f"{others} {lesser} ones" if others > 1 else f"a {lesser} one"
    )


def _flat_criterion(run: Analysis) -> float | None:
    """The criterion's value, if it has several readings and no limit explains that all agree."""
    curve = run.curves.get(run.keep.basis or "") if run.keep and not run.keep.limit else None
    is_flat = curve is not None and len(curve.values) > 1 and not np.ptp(curve.values)
    return float(curve.values[0]) if curve and is_flat else None


def _unmeasured(run: Analysis) -> str:
    """How the run went, as far as its training loss can say."""
    if run.keep is None:
        return "No step of this run is usable."
    unknown = "There is no measure of quality, so it is not known whether the model got better."
    loss = run.curve(run.history.loss_name, Origin.LOGGED)
    if loss is None or len(loss.values) < 2:
        return unknown
    if not loss.values.any():
        return f"{unknown} Check that the model trained at all."
    count = int(np.ceil(len(loss.values) / _END_PARTS)) if run.keep.damaged_from is None else 1
    first, last = figures(loss.values[0], float(np.median(loss.values[-count:])))
    final = run.history.scalars[run.history.loss_name].values[-1]
    ending = (
        "" if np.isfinite(final) else f", and then to {'NaN' if np.isnan(final) else 'infinity'}"
    )
    return f"{unknown} The training loss went from {first} to about {last}{ending}."


def _is_calm(run: Analysis) -> bool:
    """Whether nothing sudden happened."""
    return all(event.kind == "gradual" for event in run.events)


def _calm(run: Analysis) -> str:
    """That no sudden change was found, and where one could have been seen."""
    if (between := run.measurements.detection.searched) is None:
        if len(run.history.steps) >= MIN_READINGS:
            return "There are too few examples to speak of a shape, so no change could be sought."
        what = "snapshots" if len(run.history.steps) else "readings"
        return (
            f"It takes {MIN_READINGS} {what} to look for a sudden change, and this run has fewer."
        )
    start, end = map(step, between)
    words = f"No sudden change was found between {plural(run.unit)} {start} and {end}."
    telling = (name for name, what in run.quantities.items() if what.role != Role.CONTEXT)
    short = [name for name in telling if name not in run.measurements.searched]
    if short and not len(run.history.steps):
        words += f" There are too few readings of {listing(short, 3)} to search."
    return words + "".join(
        f" The cloud is {shape_called(name)}." for _, name in run.phases[:1] if name
    )


def so_far(run: Analysis) -> str:
    """How a run that is still going stands, in a few words."""
    clocks = [curve.steps for curve in run.curves.values()]
    if (keep := run.keep) is None or not clocks:
        return ""
    course = f"{quality.noun(keep.series)} {keep.trend} so far, " if keep.trend else ""
    course = course if keep.damaged_from is None else "damaged, so "
    now = step(max(steps[-1] for steps in clocks))
    return f"At {run.unit} {now}: {course}keep {run.unit} {step(keep.step)}."
