"""A lasting change of quality that is too slow for a step: learning, overfitting, forgetting."""

from collections.abc import Callable
from dataclasses import dataclass

from phasescope.analysis.events.detected import between
from phasescope.analysis.events.event import Damage, Effect, Event, Pace
from phasescope.analysis.measurements import Measurements
from phasescope.analysis.series import Series, Span
from phasescope.analysis.words import noun
from phasescope.core.difference import Difference
from phasescope.core.wording import figures


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Gradual(Event):
    """A gain or a loss by the run's basis, of the size `weight`.

    `change_over(start, end)` gives the change of that basis over any stretch of the run.
    """

    kind = "gradual"
    pace = Pace.AT_THE_END  # A live run has a sequential test instead, which allows for its looks.

    change_over: Callable[[float, float], Difference | None] = lambda start, end: None

    @classmethod
    def find(cls, seen: Measurements) -> list[Event]:
        series, unit = seen.series, seen.history.unit
        if series is None:
            return []
        return [
            cls(
                at=span.at,
                start=span.start,
                end=span.end,
                words=_words(span, series, unit),
                effect=Effect.of(span.change),
                curves=(series.criterion.metric or "",),
                logged=series.logged,
                weight=abs(span.change.estimate),
                change_over=series.change,
            )
            for span in series.spans()
        ]

    def is_part_of(self, host: Event) -> bool:
        """It spans much of a run, so it belongs to a sudden event only if that did most of it."""
        if not super().is_part_of(host):
            return False
        if host.kind == self.kind:
            return host.effect == self.effect
        if host.damage == Damage.CERTAIN and self.start >= host.start:
            return True
        during = self.change_over(host.start, host.end)
        if during is None or during.effect != self.effect:
            return False
        return abs(during.estimate) >= self.weight / 2


def _words(span: Span, series: Series, unit: str) -> str:
    before, after = figures(span.before, span.after, digits=3)
    did = "improved" if span.change.effect == "better" else "got worse"
    stretch = between(span.start, span.end, unit)
    return f"{stretch}, the {noun(series)} {did}, from {before} to {after}."
