"""An analysis as JSON."""

from typing import Any

from phasescope.analysis.analysis import Analysis
from phasescope.analysis.changes import Change
from phasescope.analysis.events import PhaseTransition
from phasescope.analysis.events.step import Step
from phasescope.analysis.events.timeline import findings_in
from phasescope.analysis.verdict import verdict


def summary(analysis: Analysis) -> dict[str, Any]:
    """Everything but the curves, of which only the last values are given."""
    transitions = [_transition(change) for change in analysis.changes]
    for transition, curve in zip(transitions, analysis.found_in, strict=False):
        transition["curve"] = curve
    between = analysis.searched_between
    return {
        "name": analysis.history.name,
        "unit": analysis.unit,
        "keep": None if analysis.keep is None else analysis.keep.to_json(),
        "events": [event.to_json() for event in analysis.events],
        "worse": [row.to_json() for row in analysis.worse],
        "classes": [course.to_json() for course in analysis.classes],
        "layers": {name: _layer(layer) for name, layer in analysis.layers.items()},
        "searched_between": None if between is None else {"start": between[0], "end": between[1]},
        "transitions": transitions,
        "phases": [
            phase.to_json() | ({"name": name} if name else {})
            for phase, name in zip(analysis.phases, analysis.phase_names, strict=True)
        ],
        "state": analysis.state,
        "collapsed_at": analysis.collapsed_at,
        "checkpoint": analysis.checkpoint,
        "r2_rule": None if analysis.rule is None else analysis.rule._asdict(),
        "polyhedron": analysis.polyhedron,
        "snapshots": len(analysis.history.steps),
        "paired": analysis.history.paired,
        "verdict": _verdict(analysis),
        "final": _final(analysis),
        "skipped": dict(analysis.skipped),
        "notes": analysis.notes,
    }


def _verdict(analysis: Analysis) -> dict[str, Any]:
    """The words. Two findings repeat parts of "What happened", for programs that read them."""
    words = verdict(analysis)
    transitions = findings_in(analysis.events, PhaseTransition)
    parts = {
        "What changed": [e.words for e in transitions if e.change is analysis.main_change],
        "Other steps": [event.words for event in analysis.events if isinstance(event, Step)],
    }
    repeated = {label: " ".join(lines) for label, lines in parts.items() if lines}
    return words._replace(findings=words.findings | repeated)._asdict()


def _layer(layer: Analysis) -> dict[str, Any]:
    return {
        "keep": None if layer.keep is None else layer.keep.to_json(),
        "transitions": [transition.to_json() for transition in layer.transitions],
        "state": layer.state,
        "final": _final(layer),
    }


def _final(analysis: Analysis) -> dict[str, float]:
    return {name: float(curve.values[-1]) for name, curve in analysis.curves.items()}


def _transition(change: Change) -> dict[str, Any]:
    return change.transition.to_json() | {
        "moved": [move._asdict() for move in change.moves],
        "loss_showed_it": None if change.loss is None else change.loss_stepped,
        "points": [mover._asdict() for mover in change.points],
        "classes": [mover._asdict() for mover in change.classes],
    }
