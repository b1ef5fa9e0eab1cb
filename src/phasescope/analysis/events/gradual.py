"""Lasting changes of quality that are too slow for a step: learning, overfitting, forgetting."""

from collections.abc import Iterator

from phasescope.analysis.events.event import Event
from phasescope.analysis.measurements import Measurements


def gradual_changes(measured: Measurements) -> Iterator[Event]:
    """The gains and losses by the run's criterion."""
    if (series := measured.series) is None:
        return
    for span in measured.spans():
        yield Event(
            kind="gradual",
            at=span.at,
            start=span.start,
            end=span.end,
            effect=span.change.effect,
            change=span.change,
            levels=(span.before, span.after),
            curves=(series.criterion.metric or "",),
            logged=series.logged,
            weight=abs(span.change.estimate),
        )


def decline(measured: Measurements) -> Iterator[Event]:
    """The sign "decline": a live run is surely behind its best, in its latest snapshots."""
    if (found := measured.decline()) and (scorer := measured.scorer):
        yield Event(
            kind="gradual",
            sign="decline",
            at=found.since,
            start=found.best_step,
            end=found.step,
            effect="worse",
            change=found.change,
            levels=(found.best_value, found.value),
            curves=(scorer.name,),
        )
