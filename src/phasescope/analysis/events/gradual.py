"""A lasting change of quality that is too slow for a step: learning, overfitting, forgetting."""

from collections.abc import Callable
from dataclasses import dataclass

from phasescope.analysis.events.detected import between
from phasescope.analysis.events.event import Damage, Effect, Event, Pace
from phasescope.analysis.observations import Observations
from phasescope.analysis.quality import Difference, Measure, Span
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
    def find(cls, seen: Observations) -> list[Event]:
        judge, unit = seen.judge, seen.history.unit
        if (measure := judge.measure) is None:
            return []
        return [
            cls(
                at=span.at,
                start=span.start,
                end=span.end,
                words=_words(span, measure, unit),
                effect=Effect.of(span.change),
                curves=(measure.name,),
                logged=measure.name in seen.history.scalars and not measure.source,
                weight=abs(span.change.estimate),
                change_over=judge.change,
            )
            for span in judge.spans()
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


def _words(span: Span, measure: Measure, unit: str) -> str:
    before, after = figures(span.before, span.after, digits=3)
    did = "improved" if span.change.effect == "better" else "got worse"
    stretch = between(span.start, span.end, unit)
    return f"{stretch}, the {measure.noun} {did}, from {before} to {after}."
