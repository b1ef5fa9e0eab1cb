"""An analysis as JSON."""

from typing import Any

from phasescope.analysis.analysis import Analysis
from phasescope.analysis.changes import Change
from phasescope.analysis.verdict import verdict


def summary(analysis: Analysis) -> dict[str, Any]:
    """Everything but the curves, of which only the last values are given."""
    transitions = [_transition(change) for change in analysis.changes]
    for transition, curve in zip(transitions, analysis.found_in, strict=False):
        transition["curve"] = curve
    return {
        "name": analysis.history.name,
        "unit": analysis.unit,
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
        "verdict": verdict(analysis)._asdict(),
        "final": {name: float(curve.values[-1]) for name, curve in analysis.curves.items()},
        "skipped": dict(analysis.skipped),
        "notes": analysis.notes,
    }


def _transition(change: Change) -> dict[str, Any]:
    return change.transition.to_json() | {
        "moved": [move._asdict() for move in change.moves],
        "loss_showed_it": None if change.loss is None else change.loss_stepped,
        "points": [mover._asdict() for mover in change.points],
        "classes": [mover._asdict() for mover in change.classes],
    }
