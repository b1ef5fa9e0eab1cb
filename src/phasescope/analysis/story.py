"""The answer to "what happened, and when?": the main events, or that nothing sudden did."""

from collections import Counter

from phasescope.analysis.analysis import Analysis
from phasescope.analysis.curves import Role
from phasescope.analysis.events import Event, PhaseTransition
from phasescope.analysis.events.gradual import Gradual
from phasescope.analysis.events.step import Step
from phasescope.core.wording import listing, plural, shape_called, step
from phasescope.transitions import MIN_READINGS

MOST_LINES = 5
_TOLD_OF_MANY = 3
_COUNTED = {
    "transition": "transition",
    "local": "local transition",
    "step": "step",
    "gradual": "gradual change",
    "diverged": "divergence",
}


def story(analysis: Analysis) -> list[str]:
    """At most five lines, in time order, however many events there are."""
    events, told = analysis.ranked_events, told_events(analysis)
    calm = [calm_words(analysis)] if _is_calm(events) else []
    lines = [_line(event, event is events[0]) for event in sorted(told, key=lambda one: one.at)]
    return [*lines, *_the_rest(events[len(told) :]), *calm]


def told_events(analysis: Analysis) -> list[Event]:
    """The events that get a line of their own, the most important first."""
    events = analysis.ranked_events
    return events if len(events) + _is_calm(events) <= MOST_LINES else events[:_TOLD_OF_MANY]


def calm_words(analysis: Analysis) -> str:
    """That no sudden change was found, and where none could have been."""
    if (between := analysis.searched_between) is None:
        return _too_few(analysis)
    units = plural(analysis.unit)
    if analysis.phase_map is None:
        what = listing(analysis.searched, 3)
        first = min(analysis.curves[name].steps[0] for name in analysis.searched)
        last = max(analysis.curves[name].steps[-1] for name in analysis.searched)
    else:
        what = "the embeddings" if analysis.history.paired else "the singular values"
        first, last = analysis.history.steps[[0, -1]]
    start, end = map(step, between)
    words = f"No sudden change was found in {what} between {units} {start} and {end}."
    blind = ["before"] * bool(between[0] > first) + ["after"] * bool(between[1] < last)
    if blind:
        words += f" One {' or '.join(blind)} that could not have been seen."
    if short := _too_short_to_search(analysis):
        words += f" There are too few readings of {listing(short, 3)} to search."
    if analysis.phase_names and analysis.phase_names[0]:
        words += f" The cloud is {shape_called(analysis.phase_names[0])}."
    return words


def _too_short_to_search(analysis: Analysis) -> list[str]:
    if analysis.phase_map is not None:
        return []
    telling = (name for name, what in analysis.quantities.items() if what.role != Role.CONTEXT)
    return [name for name in telling if name not in analysis.searched]


def _is_calm(events: list[Event]) -> bool:
    """Whether nothing sudden happened to the embeddings, or to a log that has none."""
    return all(isinstance(event, Gradual | Step) for event in events)


def _line(event: Event, is_main: bool) -> str:
    if not is_main:
        return event.words
    others = event.curves[1:] if event.logged and isinstance(event, PhaseTransition) else ()
    elsewhere = f"It also shows in {listing(others, 3)}." if others else ""
    return " ".join(filter(None, [event.words, elsewhere, event.certainty]))


def _the_rest(events: list[Event]) -> list[str]:
    if not events:
        return []
    counts = Counter(_COUNTED.get(event.kind, event.kind) for event in events)
    kinds = [f"{count} more {kind}{'s' * (count > 1)}" for kind, count in counts.items()]
    return [f"The report also shows {listing(kinds, len(kinds))}."]


def _too_few(analysis: Analysis) -> str:
    what, count = "snapshots", len(analysis.history.steps)
    if analysis.phase_map is None:
        lengths = (len(analysis.curves[name].steps) for name in analysis.searched)
        what, count = "readings", max(lengths, default=0)
    if count >= MIN_READINGS:
        return "There are too few examples to speak of a shape, so no change could be sought."
    return (
        f"It takes {MIN_READINGS} {what} to tell a sudden change from smooth learning, and this "
        f"run has {count}, so there may have been one."
    )
