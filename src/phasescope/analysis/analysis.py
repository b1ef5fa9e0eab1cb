"""What is known of a run: its measurements, the events found in them, and the weights to keep."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from phasescope.analysis.class_courses import ClassCourse
from phasescope.analysis.curves import Origin, Quantity
from phasescope.analysis.events import Damage, Event, find, timeline
from phasescope.analysis.measurements import Measurements
from phasescope.analysis.scoring import RowChange
from phasescope.analysis.selection import Selection
from phasescope.analysis.series import Series
from phasescope.analysis.training_data import TrainingData
from phasescope.core.errors import InputError
from phasescope.core.history import Curve, History
from phasescope.transitions import Phase, State, Transition


class Remarks(NamedTuple):
    """What the program that made a run can add about it, from knowledge that the analysis lacks.

    Attributes:
        findings: Sentences for the verdict, by label.
        json: Further keys of the JSON.
        phase_names: What each phase is called, or "".
        latent: The latent that matters most.
        quantities: The words for curves that it logged.
        featured: Those of them that a page should show at once.
        guides: For a curve, a level to compare it with, and that level's label.
    """

    findings: Mapping[str, str] = {}
    json: Mapping[str, Any] = {}
    phase_names: Sequence[str] = ()
    latent: str | None = None
    quantities: Mapping[str, Quantity] = {}
    featured: Sequence[str] = ()
    guides: Mapping[str, tuple[str, Curve]] = {}


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    """The facts of a `Result`. All that is not one of these fields is a view of them.

    In a run with several layers, `events` and `keep` cover all, and the rest is of the first.

    Attributes:
        measurements: The curves and the scores.
        events: What happened, in time order, with one event for each happening.
        keep: How the run went and which weights to keep. None if no step is usable.
        layers: In a run with several layers, each by itself, in order.
        remarks: What the program that made the run adds.
        training_data: Leaks, the gap, suspects and duplicates, if the run holds any of that data.
    """

    measurements: Measurements
    events: list[Event]
    keep: Selection | None
    layers: Mapping[str, "Analysis"] = field(default_factory=dict)
    remarks: Remarks = field(default_factory=Remarks)
    training_data: TrainingData | None = None

    @classmethod
    def of(cls, layers: Sequence[Measurements]) -> Self:
        """Find the events in the layers of one run, and choose weights by the first."""
        if layers[0].broken_steps and not len(layers[0].history.steps):
            raise InputError(
                f"every snapshot of {layers[0].history.name} holds NaN or infinite values, so "
                "there is nothing to analyse; check how the embeddings were computed"
            )
        findings = [find(layer) for layer in layers]
        alone = [
            cls(layer, timeline(own, [layer]), _select(layer, own))
            for layer, own in zip(layers, findings, strict=True)
        ]
        if len(layers) == 1:
            return alone[0]._with_training_data()
        elsewhere = [event for own in findings[1:] for event in own if not event.logged]
        declined = {
            one.history.layer: series
            for one in alone[1:]
            if one.keep and one.keep.trend == "worse" and (series := one.keep.series)
        }
        return replace(
            alone[0],
            events=timeline([*findings[0], *elsewhere], layers),
            keep=_select(layers[0], findings[0], elsewhere, declined),
            layers={one.history.layer: one for one in alone if len(one.history.steps)},
        )._with_training_data()

    def _with_training_data(self) -> Self:
        if (training := self.history.training) is None:
            return self
        kept = self.keep.step if self.keep else None
        return replace(self, training_data=TrainingData(self.measurements, training, kept))

    @property
    def history(self) -> History:
        """What was analysed, without the snapshots that were not finite."""
        return self.measurements.history

    @property
    def all_measurements(self) -> list[Measurements]:
        """Those of each layer, in order."""
        return [layer.measurements for layer in self.layers.values()] or [self.measurements]

    @property
    def unit(self) -> str:
        """What a step is: "epoch", "step", or "snapshot" where the source has no steps."""
        return self.history.unit

    @property
    def curves(self) -> Mapping[str, Curve]:
        """The measured, custom and logged curves by name."""
        return self.measurements.curves

    @cached_property
    def quantities(self) -> Mapping[str, Quantity]:
        """The words for each curve, and its origin."""
        return {**self.measurements.quantities, **self.remarks.quantities}

    def curve(self, name: str, origin: Origin) -> Curve | None:
        """The curve of this name and origin, and never another that shares its name."""
        return self.curves.get(self.measurements.key(name, origin) or "")

    def findings(self, kind: str) -> list[Event]:
        """This layer's findings of one kind, whether they report a happening or are part of one."""
        found = (one for event in self.events for one in event.findings(kind))
        return [one for one in found if one.logged or one.layer == self.history.layer]

    @property
    def transitions(self) -> list[Transition]:
        """The detector's records of the transitions, in time order. None is a normal answer."""
        found = (event.transition for event in self.findings("transition"))
        return sorted(filter(None, found), key=lambda transition: transition.at)

    @property
    def main_transition(self) -> Event | None:
        """The largest transition; among curves, whose sizes have no common unit, the clearest."""
        return max(self.findings("transition"), key=lambda event: event.weight, default=None)

    @property
    def phases(self) -> list[tuple[Phase, str]]:
        """The stretches before, between and after the transitions, each with its name or ""."""
        phases = self.measurements.detection.phases
        return list(zip(phases, self.remarks.phase_names or [""] * len(phases), strict=True))

    @property
    def collapsed_at(self) -> float | None:
        """The step of a collapse from which the run did not recover."""
        return next((event.at for event in self.findings("collapse") if event.damage), None)

    @property
    def state(self) -> str:
        """One of "settled", "still drifting", "in a transition", "collapsed" and "cannot tell"."""
        if self.collapsed_at is not None:
            return "collapsed"
        broke = any(event.damage == Damage.CERTAIN for event in self.findings("diverged"))
        return (State.UNKNOWN if broke else self.measurements.detection.state).value

    @property
    def checkpoint(self) -> float | None:
        """`keep.step`, if it is known to have weights."""
        return self.keep.checkpoint if self.keep else None

    @property
    def classes(self) -> list[ClassCourse]:
        """Each class's risk over time, with when it was learnt and whether it was lost."""
        return self.measurements.classes

    @cached_property
    def worse(self) -> list[RowChange]:
        """The rows that lost most from `keep.step` to the last snapshot."""
        steps = self.history.steps
        if self.measurements.scorer is None or self.keep is None or self.keep.step not in steps:
            return []
        return self.worse_between(self.keep.step, steps[-1])

    def worse_between(self, first: float, second: float, most: int | None = 20) -> list[RowChange]:
        """The queries or examples that lost most from one step to another, the worst first."""
        before, after = self.measurements.score_at(first), self.measurements.score_at(second)
        assert self.measurements.scorer is not None  # Without one, there would have been no scores.
        return self.measurements.scorer.losers(before, after, most)


def _select(
    measured: Measurements,
    own: Sequence[Event],
    elsewhere: Sequence[Event] = (),
    declined: Mapping[str, Series] = {},
) -> Selection | None:
    """Damage in any layer casts doubt on later weights, but only its own can rule them out."""
    history = measured.history
    logged = (curve.steps for curve in history.scalars.values())
    steps = np.concatenate([history.steps, history.weight_steps, *logged])

    def spoilt_from(findings: Iterable[Event]) -> float | None:
        onsets = (float(steps[steps > one.start].min(initial=one.end)) for one in findings)
        return min(onsets, default=None)

    def is_lasting_harm(event: Event) -> bool:
        """Whether it is a sudden loss of what training had built, which was never made good."""
        if event.effect != "worse" or not event.transition or event.logged:
            return False
        since = measured.judge.change(event.start, history.steps[-1], broken=True)
        if since is None or event.start <= history.steps[0]:
            return False
        # Other classes may gain enough to hide the loss of those that it struck.
        lost = (one.lost_at for one in measured.classes if one.lost_at is not None)
        return since.effect == "worse" or any(event.start < at <= event.end for at in lost)

    doubts = [*(one for one in (*own, *elsewhere) if one.damage), *filter(is_lasting_harm, own)]
    ruins = (one for one in own if one.damage == Damage.CERTAIN)
    return measured.judge.select(spoilt_from(doubts), spoilt_from(ruins), declined)
