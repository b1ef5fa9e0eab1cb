"""The result of analysing one run."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field

from phasescope.analysis.changes import Change
from phasescope.analysis.curves import Origin, Quantity, key_of
from phasescope.analysis.events import KINDS, Event
from phasescope.analysis.events.timeline import ranked
from phasescope.analysis.measurements import Measurements
from phasescope.analysis.rule import RuleOutcome
from phasescope.analysis.scoring import RowChange, Score, Scorer
from phasescope.analysis.selection import Selection
from phasescope.analysis.series import ClassCourse
from phasescope.analysis.shapes import PhaseMap
from phasescope.core.history import Curve, History
from phasescope.transitions import Phase, Transition

COLLAPSED = "collapsed"


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    """All that is known about one training run. Times are in its own steps.

    The core is `events`, the timeline, and `keep`, the advice. In a run with several layers, those
    two cover all of them, and the other attributes are those of the first.

    Attributes:
        events: What happened, in time order, with one event for each happening.
        keep: How the run went and which weights to keep. None if no step is usable.
        history: What was analysed, without the snapshots that were not finite.
        transitions: The detector's transitions on the timeline. Finding none is a normal answer.
        phases: The stretches before, between and after them.
        phase_names: What the probe calls each phase, or "".
        changes: For each transition, what it changed.
        state: "settled", "still drifting", "in a transition", "collapsed" or "cannot tell".
        collapsed_at: The step of a collapse from which the run did not recover.
        checkpoint: `keep.step`, if it is known to have weights.
        polyhedron: The regular figure that the class means form at the end, if they form one.
        rule: What the paper's R² rule says, where the probe names an order parameter.
        curves: Measured, custom and logged curves by name. Where two share a name, the one that
            is first in the order custom, measured, logged has it, and the other is "ORIGIN/NAME".
        curve_steps: The steps in each curve that was searched for steps of its own.
        quantities: The words for each curve, and its origin.
        custom: The names of the curves that are the user's own metrics.
        phase_map: The distance between every two snapshots. None for a log of curves alone.
        searched: For such a log, the curves that were searched.
        found_in: For such a log, the curve that shows each transition most clearly.
        skipped: Metrics that were left out, each with the reason.
        notes: How the source was understood, and what was cut down to size.
        searched_between: The steps between which a sudden change could have been seen, if any.
        measurements: What all this was made from.
        scorer: The measure of quality that the probe allows, if any.
        scores: The score of each snapshot that was scored, by step.
        classes: Each class's risk over time, with when it was learnt and whether it was lost.
        worse: The rows that lost most from `keep.step` to the last snapshot.
        layers: In a run with named layers, the analysis of each by itself, in order.
    """

    history: History
    transitions: list[Transition]
    phases: list[Phase]
    phase_names: list[str]
    changes: list[Change]
    state: str
    collapsed_at: float | None
    checkpoint: float | None
    polyhedron: str | None
    rule: RuleOutcome | None
    curves: Mapping[str, Curve]
    curve_steps: Mapping[str, list[Transition]]
    quantities: Mapping[str, Quantity]
    custom: list[str]
    phase_map: PhaseMap | None
    searched: list[str]
    found_in: list[str]
    skipped: Mapping[str, str]
    notes: list[str]
    _: KW_ONLY
    events: list[Event] = field(default_factory=list)
    keep: Selection | None = None
    searched_between: tuple[float, float] | None = None
    measurements: Measurements
    scorer: Scorer | None = None
    scores: Mapping[float, Score] = field(default_factory=dict)
    classes: list[ClassCourse] = field(default_factory=list)
    worse: list[RowChange] = field(default_factory=list)
    layers: Mapping[str, "Analysis"] = field(default_factory=dict)

    @property
    def unit(self) -> str:
        """What a step is: "epoch", "step", or "snapshot" where the source has no steps."""
        return self.history.unit

    @property
    def main_change(self) -> Change | None:
        """The largest transition; among curves, whose sizes have no common unit, the clearest."""
        if self.phase_map is None:
            return max(self.changes, key=lambda change: change.transition.evidence, default=None)
        return max(self.changes, key=lambda change: change.transition.size, default=None)

    @property
    def ranked_events(self) -> list[Event]:
        """The events, the most important first."""
        return ranked(self.events, KINDS)

    def measured(self, name: str) -> Curve | None:
        """A curve that the analysis measured, and never a logged or custom one of that name."""
        return self.curves.get(key_of(name, Origin.MEASURED, self.quantities) or "")

    def logged(self, name: str) -> Curve | None:
        """A curve that the run logged, and never a measured or custom one of that name."""
        return self.curves.get(key_of(name, Origin.LOGGED, self.quantities) or "")

    def score_at(self, step: float) -> Score:
        """The quality of the snapshot at `step`."""
        return self.measurements.score_at(step)

    def worse_between(self, first: float, second: float, most: int | None = 20) -> list[RowChange]:
        """The queries or examples that lost most from one step to another, the worst first."""
        before, after = self.score_at(first), self.score_at(second)
        assert self.scorer is not None
        return self.scorer.losers(before, after, most)
