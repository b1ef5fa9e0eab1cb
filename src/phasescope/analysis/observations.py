"""What can be observed of one layer of a run as it stands. Each part is computed on first use."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from phasescope.analysis.curves import (
    CurveTable,
    NamedCurve,
    logged_curves,
    measured_curves,
    shape_curves,
)
from phasescope.analysis.judges import CurveJudge, Judge, ScoreJudge
from phasescope.analysis.meter import Meter
from phasescope.analysis.metrics import LATENTS
from phasescope.analysis.quality import Basis, Score, pick_curve
from phasescope.analysis.quantities import Origin, Role
from phasescope.analysis.rule import RuleOutcome, first_passage, name_phases
from phasescope.analysis.scores import Scores
from phasescope.analysis.shapes import Shapes
from phasescope.core.history import Curve, History
from phasescope.transitions import MIN_READINGS, Detection, LogSearch, search_curves

# Costly metrics are also read at the start, middle and end of this many transitions.
_DETAILED_TRANSITIONS = 8


@dataclass(frozen=True, eq=False)
class Observations:
    """What events, advice and words are made from.

    Attributes:
        history: The run so far, with its finite snapshots only.
        broken_steps: The steps whose snapshots were not finite.
        meter: The readings of the snapshots.
        find_basis: Gives the measure of quality that the probe allows, if any.
        select: The curve that the user chose to judge by, if any.
        direction: Which way is better for that curve, if the user said.
    """

    history: History
    broken_steps: tuple[float, ...]
    meter: Meter
    find_basis: Callable[[], Basis | None]
    select: str | None = None
    direction: str | None = None

    @cached_property
    def shapes(self) -> Shapes | None:
        """The comparisons between snapshots. None for a log of curves alone."""
        return Shapes(self.meter, self.history) if len(self.history.steps) else None

    @cached_property
    def detection(self) -> Detection:
        """The transitions: of the cloud's shape, or else of the logged curves."""
        return self.curve_search.detection if self.shapes is None else self.shapes.detection

    @cached_property
    def scores(self) -> Scores | None:
        """The quality of the snapshots, if the probe allows a measure of it."""
        basis = self.find_basis() if self.shapes is not None and self.history.paired else None
        return None if basis is None else Scores(self.meter, basis)

    @cached_property
    def scored(self) -> dict[int, Score]:
        """The scores of the snapshots that are worth scoring, by index."""
        return {} if self.scores is None else self.scores.over_time(self.history, self._details)

    @cached_property
    def table(self) -> CurveTable:
        """Every curve: measured, custom and logged."""
        history, meter = self.history, self.meter
        named: list[NamedCurve] = []
        if self.shapes is not None:
            named += measured_curves(meter, meter.metrics, history, self._details)
            named += self.scores.curves(history, self.scored) if self.scores else []
            named += shape_curves(self.shapes, history)
        return CurveTable.of([*named, *logged_curves(history)])

    @property
    def loss_key(self) -> str | None:
        """Where the training loss stands in the table, if it was logged."""
        return self.table.key(self.history.loss_name, Origin.LOGGED)

    @cached_property
    def searched(self) -> list[str]:
        """The curves that are searched for steps of their own."""
        table = self.table
        if self.shapes is not None:
            logged = self.loss_key, self.judge.measure and self.judge.measure.name
            return [
                name for name, what in table.quantities.items() if what.watched or name in logged
            ]
        telling = [name for name, what in table.quantities.items() if what.role != Role.CONTEXT]
        chosen = telling or list(table.curves)
        return [name for name in chosen if len(table.curves[name].steps) >= MIN_READINGS] or chosen

    @cached_property
    def curve_search(self) -> LogSearch:
        """The steps and spikes in those curves."""
        history = self.history
        curves = {name: self.table.curves[name] for name in self.searched}
        curves = curves or dict(history.scalars) or {"": Curve(*np.zeros((2, 1)))}
        measured = [n for n, what in self.table.quantities.items() if what.origin != Origin.LOGGED]
        ends = dict.fromkeys(measured, self.shapes.detection.opening_end) if self.shapes else None
        return search_curves(
            curves, history.rate_changes, epoch_ends=history.epoch_ends, opening_ends=ends
        )

    @cached_property
    def judge(self) -> Judge:
        """The first basis that the run has, unless the user chose another."""
        history, scores = self.history, self.scores
        if scores and self.select in (None, scores.basis.name):
            return ScoreJudge(history, scores, lambda: self.scored, self.broken_steps)
        curves = {name: curve for name, _, curve in logged_curves(history)}
        source = ""
        if self.select is not None and self.select not in curves:
            curves, source = dict(self.table.curves), "the probe"
        if (measure := pick_curve(curves, self.select, self.direction)) is None:
            return Judge(history)
        return CurveJudge(history, replace(measure, source=source), curves[measure.name])

    @cached_property
    def order_parameter(self) -> Curve | None:
        """The R² of the latent that marks the phase, where the probe names one."""
        named = self.history.probe.order_parameter
        if named is None or self.shapes is None or named[0] not in self.meter.sample.targets:
            return None
        return Curve(self.history.steps, self.meter.column(LATENTS, f"r2/{named[0]}"))

    @cached_property
    def rule(self) -> RuleOutcome | None:
        """What the paper's R² rule says, where there is an order parameter."""
        r2, named = self.order_parameter, self.history.probe.order_parameter
        if r2 is None or named is None:
            return None
        latent, level = named
        return RuleOutcome(latent, level, first_passage(r2, level), float(r2.values.max()))

    @cached_property
    def phase_names(self) -> list[str]:
        """What the probe calls each phase, or ""."""
        r2, names, phases = (
            self.order_parameter,
            self.history.probe.phase_names,
            self.detection.phases,
        )
        if r2 is None or names is None or self.rule is None:
            return [""] * len(phases)
        return name_phases(r2, self.rule.level, names, phases)

    @cached_property
    def _details(self) -> list[int]:
        largest = sorted(self.detection.transitions, key=lambda found: -found.size)
        times = [time for t in largest[:_DETAILED_TRANSITIONS] for time in (t.start, t.at, t.end)]
        return [int(np.abs(self.history.steps - time).argmin()) for time in times]
