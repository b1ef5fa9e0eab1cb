"""Lasting changes of quality that are too slow for a step: learning, overfitting, forgetting."""

from collections.abc import Iterator
from dataclasses import replace

from phasescope.analysis.events.event import Event
from phasescope.analysis.measurements import Measurements
from phasescope.analysis.series import Series, Span


def gradual_changes(measured: Measurements) -> Iterator[Event]:
    """The gains and losses by the run's criterion."""
    if series := measured.judge.series:
        yield from (_event(series, span) for span in measured.judge.spans())


def decline(measured: Measurements) -> Iterator[Event]:
    """The sign "decline": a live run is surely behind its best, in its latest readings."""
    if found := measured.judge.decline():
        yield replace(_event(*found), sign="decline")


def _event(series: Series, span: Span) -> Event:
    return Event(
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
