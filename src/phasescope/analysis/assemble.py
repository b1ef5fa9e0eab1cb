"""From the histories of a run's layers, through the analyzer and the timeline, to its analysis."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from phasescope import geometry
from phasescope.analysis.analysis import COLLAPSED, Analysis
from phasescope.analysis.curves import Origin
from phasescope.analysis.events import (
    Collapse,
    Damage,
    Event,
    PhaseTransition,
    find_all,
    timeline_of,
)
from phasescope.analysis.events.timeline import damaged_from, findings_in
from phasescope.analysis.measurements import Measurements, Progress, measure
from phasescope.analysis.metrics import METRICS, Metrics, custom_metric
from phasescope.analysis.notes import notes, skipped
from phasescope.analysis.rule import phase_names, rule_of
from phasescope.analysis.selection import Selection
from phasescope.core.criterion import Criterion
from phasescope.core.errors import InputError
from phasescope.core.history import History
from phasescope.transitions import State


def analyze_history(
    history: History | Sequence[History],
    metrics: Metrics | None = None,
    *,
    topology: bool = False,
    progress: Progress | None = None,
    select: str | None = None,
    direction: str | None = None,
) -> Analysis:
    """Analyse one history, or several that are the layers of one run. The first is the basis."""
    layers = [history] if isinstance(history, History) else list(history)
    custom = custom_metric(metrics)
    chosen = (*METRICS, custom) if custom else METRICS
    total, done, measured = sum(len(layer.steps) for layer in layers), 0, list[Measurements]()
    for layer in layers:
        asked = None if measured else Criterion.by("user", metric=select, better=direction)
        shown = progress and _shifted(progress, done, total)
        measured.append(measure(layer, asked, chosen, topology=topology, progress=shown))
        done += len(layer.steps)
    analysis = assemble(measured[0], measured[1:])
    for measurements in measured:
        measurements.save()
    return analysis


def assemble(seen: Measurements, other_layers: Sequence[Measurements] = ()) -> Analysis:
    """The analysis of a run as it stands."""
    if seen.broken_steps and not len(seen.history.steps):
        raise InputError(
            f"every snapshot of {seen.history.name} holds NaN or infinite values, so there is "
            "nothing to analyse; check how the embeddings were computed"
        )
    findings = find_all(seen)
    alone = _analysis(seen, findings)
    if not other_layers:
        return alone
    layers, elsewhere = {seen.history.layer: alone}, []
    for other in other_layers:
        found = find_all(other)
        elsewhere += [event for event in found if not event.logged]
        if len(other.history.steps):
            layers[other.history.layer] = _analysis(other, found)
    keep = _keep(seen, findings, elsewhere)
    events = timeline_of([*findings, *elsewhere])
    checkpoint = keep.checkpoint if keep else None
    return replace(alone, events=events, keep=keep, checkpoint=checkpoint, layers=layers)


def _analysis(seen: Measurements, findings: list[Event]) -> Analysis:
    history, table, search = seen.history, seen, seen.curve_search
    events, keep = timeline_of(findings), _keep(seen, findings)
    transitions = sorted(findings_in(events, PhaseTransition), key=lambda event: event.at)
    collapses = [event for event in findings_in(events, Collapse) if event.damage]
    broke = any(event.damage == Damage.CERTAIN for event in findings)
    state = State.UNKNOWN if broke else seen.detection.state
    is_log = seen.shapes is None
    basis = seen.scorer
    analysis = Analysis(
        events=events,
        keep=keep,
        history=history,
        transitions=[event.transition for event in transitions],
        phases=seen.detection.phases,
        phase_names=phase_names(seen),
        changes=[event.change for event in transitions],
        state=COLLAPSED if collapses else state.value,
        collapsed_at=collapses[0].at if collapses else None,
        checkpoint=keep.checkpoint if keep else None,
        polyhedron=_final_polyhedron(history),
        rule=rule_of(seen),
        curves=table.curves,
        curve_steps={
            name: [step.curves[name] for step in search.steps if name in step.curves]
            for name in dict.fromkeys(filter(None, [seen.loss_key, *seen.searched]))
        },
        quantities=table.quantities,
        custom=[name for name, what in table.quantities.items() if what.origin == Origin.CUSTOM],
        phase_map=None if seen.shapes is None else seen.shapes.phase_map,
        searched=seen.searched if is_log else [],
        found_in=[event.curves[0] for event in transitions] if is_log else [],
        skipped=skipped(seen),
        notes=notes(seen),
        searched_between=seen.detection.searched,
        measurements=seen,
        scorer=basis,
        scores=seen.scores,
        classes=seen.classes,
    )
    if basis is None or keep is None or keep.step not in history.steps:
        return analysis
    return replace(analysis, worse=analysis.worse_between(keep.step, history.steps[-1]))


def _keep(
    seen: Measurements, own: list[Event], elsewhere: Sequence[Event] = ()
) -> Selection | None:
    history = seen.history
    logged = (curve.steps for curve in history.scalars.values())
    steps = np.unique(np.concatenate([history.steps, history.weight_steps, *logged]))
    damaged = damaged_from([*own, *elsewhere], Damage.PRESUMED, steps)
    return seen.select(damaged, damaged_from(own, Damage.CERTAIN, steps))


def _final_polyhedron(history: History) -> str | None:
    """The regular figure that the class means form in the last snapshot, if they form one."""
    if history.probe.labels is None or not len(history.steps):
        return None
    last = history.snapshots[len(history.steps) - 1]
    scaled = last / (np.abs(last).max() or 1)
    figure = geometry.class_polyhedron(scaled, history.probe.labels.codes)
    return figure.name if figure and figure.fits else None


def _shifted(progress: Progress, earlier: int, total: int) -> Progress:
    return lambda done, _: progress(earlier + done, total)
