"""The whole analysis of one history."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from phasescope.analysis.changes import Change, explain
from phasescope.analysis.curves import Measurements, Progress, measure_history
from phasescope.analysis.custom import Metrics, named_metrics
from phasescope.analysis.outcome import (
    COLLAPSED,
    RuleOutcome,
    apply_rule,
    checkpoint_step,
    collapse_step,
    final_polyhedron,
    name_phases,
)
from phasescope.analysis.pairing import rows_correspond
from phasescope.analysis.quantities import Quantity, describe_logged, describe_measured
from phasescope.analysis.search import PhaseMap, search_curves, search_snapshots, searched_curves
from phasescope.history import Curve, History
from phasescope.probe import Probe
from phasescope.transitions import Phase, Transition, detect_in_curve

# Clusters can bud while the overall shape holds, so their scores get a search of their own.
_WATCHED = ("loss", "ari", "ami")
_UNPAIRED = (
    "Rows do not correspond from one snapshot to the next, so only metrics that need no pairing "
    "are used, and transitions are sought in the singular values. Embedding the same examples in "
    "the same order each time shows much more."
)


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    """All that is known about one training run. Times are in its own steps.

    Attributes:
        history: What was analysed.
        transitions: In time order. Finding none is a normal answer.
        phases: The stretches before, between and after them.
        phase_names: What the probe calls each phase, or "".
        changes: For each transition, what it changed.
        state: "settled", "still drifting", "in a transition", "collapsed" or "cannot tell".
        collapsed_at: The step from which all embeddings are equal.
        checkpoint: The earliest step of the last phase that has weights.
        polyhedron: The regular figure that the class means form at the end, if they form one.
        rule: What the paper's R² rule says, where the probe names an order parameter.
        curves: Logged and measured curves by name.
        curve_steps: The steps in the loss, ARI, AMI and users' metrics, each searched by itself.
        quantities: The words for each curve.
        custom: The names of the curves that are the user's own metrics.
        phase_map: The distance between every two snapshots. None for a log of curves alone.
        searched: For such a log, the curves that were searched.
        found_in: For such a log, the curve that shows each transition most clearly.
        skipped: Metrics that were left out, each with the reason.
        notes: How the source was understood, and what was cut down to size.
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


def analyze_history(
    history: History,
    metrics: Metrics | None = None,
    *,
    topology: bool = False,
    progress: Progress | None = None,
) -> Analysis:
    """Measure a history, find its transitions, and work out what they mean."""
    custom = named_metrics(metrics)
    phase_map, collapse, searched = None, None, {}
    found_in: list[str] = []
    if len(history.snapshots):
        history = _with_pairing_checked(history)
        detection, phase_map = search_snapshots(history)
        found = measure_history(
            history, detection.transitions, custom, topology=topology, progress=progress
        )
        views = {"shape_distance": phase_map.distances[-1], "change": detection.change}
        for name, values in views.items():
            found.add(name, describe_measured(name, history.probe), history.steps, values)
        collapse = collapse_step(history, found.curves["radius"])
    else:
        searched = searched_curves(history)
        detection, found_in = search_curves(searched, history.rate_changes)
        found = Measurements(skipped={"Metrics of embeddings": "the source holds only curves"})
    _add_logged(found, history)
    watched = [name for name in (*_WATCHED, *custom) if name in found.curves]
    curve_steps = {name: detect_in_curve(*found.curves[name]) for name in watched}
    loss_steps = curve_steps.get("loss", [])
    unfinished = any(transition.unfinished for transition in detection.transitions)
    return Analysis(
        history=history,
        transitions=detection.transitions,
        phases=detection.phases,
        phase_names=name_phases(history, found.curves, detection.phases),
        changes=explain(history, found.curves, phase_map, detection.transitions, loss_steps),
        state=detection.state.value if collapse is None else COLLAPSED,
        collapsed_at=collapse,
        checkpoint=checkpoint_step(history, [] if unfinished else detection.phases, collapse),
        polyhedron=final_polyhedron(history),
        rule=apply_rule(history, found.curves),
        curves=found.curves,
        curve_steps=curve_steps,
        quantities=found.quantities,
        custom=list(custom),
        phase_map=phase_map,
        searched=list(searched),
        found_in=found_in,
        skipped=found.skipped,
        notes=[*history.notes, *found.notes],
    )


def _with_pairing_checked(history: History) -> History:
    if history.paired and rows_correspond(history.snapshots):
        return history
    # Labels and latents belong to rows, so they mean nothing once the rows change.
    return replace(history, paired=False, probe=Probe(), notes=(*history.notes, _UNPAIRED))


def _add_logged(found: Measurements, history: History) -> None:
    for name, (steps, values) in history.scalars.items():
        key = f"logged/{name}" if name in found.curves else name
        words = describe_logged(key, history.probe)
        found.add(key, words, np.asarray(steps, np.float64), np.asarray(values, np.float64))
