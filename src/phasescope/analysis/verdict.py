"""The verdict in plain words, the same in the terminal and in the report."""

from typing import NamedTuple

import numpy as np

from phasescope.analysis.analysis import Analysis
from phasescope.analysis.changes import Change
from phasescope.analysis.findings import findings
from phasescope.analysis.wording import figure, listing, plural, step, with_article
from phasescope.transitions import MIN_READINGS, Transition


class Verdict(NamedTuple):
    """A headline, a short paragraph, and answers to the questions that follow, by label."""

    headline: str
    summary: str
    findings: dict[str, str]


def verdict(analysis: Analysis) -> Verdict:
    """Say what happened in a run."""
    unit, change = analysis.unit, analysis.main_change
    if analysis.collapsed_at is not None:
        headline = f"The representation collapsed at {unit} {step(analysis.collapsed_at)}"
        summary = (
            "From then on every example gets the same embedding, so nothing can be told apart "
            "and a contrastive loss is at chance."
        )
    elif change is not None:
        headline, summary = _transitions_headline(analysis), _summary(analysis, change)
    elif (readings := _readings(analysis)) < MIN_READINGS:
        what = "readings" if analysis.phase_map is None else "snapshots"
        headline = f"Too few {what} to tell"
        summary = (
            f"It takes {MIN_READINGS} {what} to tell a transition from drift, and this run has "
            f"{readings}, so we cannot tell whether there was one. Record more often."
        )
    else:
        headline, summary = "No transition: the run stayed in one phase", _calm_summary(analysis)
    return Verdict(headline, summary, findings(analysis))


def timing(transition: Transition, unit: str) -> str:
    """When a transition happened, and how sure that is."""
    low, high = transition.interval
    odds = "a million" if transition.evidence >= 6 else figure(10**transition.evidence)
    sentences = [
        f"It was half done at {unit} {step(transition.at)} "
        f"(95% interval: {step(low)} to {step(high)}).",
        f"Smooth drift with this run's noise shows so clear a step in at most 1 run in {odds}.",
    ]
    return " ".join(sentences + _cautions(transition))


def _transitions_headline(analysis: Analysis) -> str:
    times = [step(transition.at) for transition in analysis.transitions]
    if len(times) > 1:
        return f"{len(times)} phase transitions, at {plural(analysis.unit)} {listing(times, 4)}"
    if analysis.transitions[0].unfinished:
        began = step(analysis.transitions[0].start)
        return f"A phase transition is under way, since {analysis.unit} {began}"
    return f"One phase transition, at {analysis.unit} {times[0]}"


def _summary(analysis: Analysis, change: Change) -> str:
    transition, index = change.transition, analysis.changes.index(change)
    span = f"{plural(analysis.unit)} {step(transition.start)} and {step(transition.end)}"
    if analysis.phase_map is None:
        opening = "Between" if len(analysis.changes) == 1 else "In the clearest, between"
        verb = "rose" if transition.direction > 0 else "fell"
        what = f"{analysis.found_in[index]} {verb} much faster than its trend explains."
        return " ".join([f"{opening} {span}, {what}", *_cautions(transition)])
    opening = "Between" if len(analysis.changes) == 1 else "In the largest, between"
    before, after = [*analysis.phase_names, ""][index : index + 2]
    renamed = before and after and before != after
    shapes = f", from {with_article(before)} into {with_article(after)}" if renamed else ""
    sentences = [f"{opening} {span}, the model's representation changed shape{shapes}."]
    if change.distances is not None:
        typical = np.median(change.distances)
        sentences.append(f"A typical point moved {typical:.0%} of the cloud's radius.")
    return " ".join(sentences + _cautions(transition))


def _cautions(transition: Transition) -> list[str]:
    cautions = {
        "The learning rate jumped at the same time.": transition.at_rate_change,
        "It was unfinished at the last reading.": transition.unfinished,
    }
    return [caution for caution, applies in cautions.items() if applies]


def _calm_summary(analysis: Analysis) -> str:
    phase = analysis.phases[0]
    span = f"From {analysis.unit} {step(phase.start)} to {step(phase.end)}"
    if analysis.phase_map is None:
        curves = analysis.history.scalars
        short = [name for name in curves if len(curves[name].steps) < MIN_READINGS]
        but = f" There are too few readings of {listing(short)} to tell." if short else ""
        return f"{span}, {listing(analysis.searched)} showed no step beyond a smooth trend.{but}"
    what = "the model's representation" if analysis.history.paired else "the singular values"
    name = f" It is {with_article(analysis.phase_names[0])}." if analysis.phase_names[0] else ""
    return f"{span}, {what} changed no faster than smooth learning explains.{name}"


def _readings(analysis: Analysis) -> int:
    if analysis.phase_map is not None:
        return len(analysis.history.steps)
    return max(len(analysis.history.scalars[name].steps) for name in analysis.searched)
