"""Results as plain values. docs/reference/results.md lists the keys."""

from typing import Any

from phasescope.analysis.analysis import Analysis
from phasescope.analysis.causes import cause_of
from phasescope.analysis.comparison import Ranking, RunComparison
from phasescope.analysis.events import Event
from phasescope.analysis.events.sudden import farthest_classes, farthest_rows, loss_showed
from phasescope.analysis.measurements import Measurements
from phasescope.core.probe import Probe
from phasescope.report import text


def run_json(run: Analysis) -> dict[str, Any]:
    """Everything but the curves, of which only the last values are given."""
    between = run.measurements.detection.searched
    transitions = sorted(run.findings("transition"), key=lambda event: event.at)
    return {
        "name": run.history.name,
        "unit": run.unit,
        "criterion": run.measurements.judge.criterion_json(),
        "keep": run.keep and run.keep.to_json(),
        "events": [_event(event) for event in run.events],
        "worse": [row._asdict() for row in run.worse],
        "cause": (cause := _cause(run)),
        "training_data": run.training_data and run.training_data.to_json() | {"cause": cause},
        "classes": [course.to_json() for course in run.classes],
        "layers": {name: _layer(layer) for name, layer in run.layers.items()},
        "searched_between": between and {"start": between[0], "end": between[1]},
        "transitions": [_transition(event, run.measurements) for event in transitions],
        "phases": [one.to_json() | ({"name": name} if name else {}) for one, name in run.phases],
        "state": run.state,
        "collapsed_at": run.collapsed_at,
        "checkpoint": run.checkpoint,
        **dict.fromkeys(("r2_rule", "polyhedron")),  # Every result has these keys.
        **run.remarks.json,
        "snapshots": len(run.history.steps),
        "paired": run.history.paired,
        "verdict": text.verdict(run)._asdict(),
        "final": _final(run),
        "skipped": text.skipped(run.measurements),
        "notes": text.notes(run.measurements),
    }


def comparison_json(comparison: RunComparison) -> dict[str, Any]:
    """The ranking of several runs, and how alike they are."""
    ranking = comparison.ranking and ranking_json(comparison.ranking)
    if values := comparison.by_curve:
        criterion = comparison.runs[best := next(iter(values))].measurements.criterion
        models = [{"name": name, "value": value} for name, value in values.items()]
        ranking = {"basis": criterion.metric, "better": criterion.better, "best": best}
        ranking |= {"tied": None, "models": models}
    return {
        "ranking": ranking,
        "similarity": [pair._asdict() for pair in comparison.similarity],
    }


def ranking_json(ranking: Ranking) -> dict[str, Any]:
    """The models in order, and that in words."""
    words = text.ranking_verdict(ranking)
    return ranking.to_json() | {"headline": words.headline, "summary": words.summary}


def _cause(run: Analysis) -> dict[str, Any] | None:
    if (cause := cause_of(run)) is None:
        return None
    words = text.explained(cause, run)._asdict()
    return {"kind": cause.kind, "start": cause.start, "end": cause.end, **words}


def _event(event: Event) -> dict[str, Any]:
    keys = ("kind", "at", "start", "end", "effect", "words", "certainty", "layer", "cause")
    fields = {key: getattr(event, key) for key in keys} | {"curves": list(event.curves)}
    return fields | ({"rows": list(event.rows)} if event.rows else {})


def _transition(event: Event, measured: Measurements) -> dict[str, Any]:
    assert event.transition is not None
    probe = measured.history.probe
    rows, classes = farthest_rows(probe, event.distances), farthest_classes(probe, event.distances)
    names = probe.labels.names if probe.labels else ()
    return event.transition.to_json() | {
        "moved": [move._asdict() for move in event.moves],
        "loss_showed_it": loss_showed(measured, event.transition),
        "points": [{"name": _point(row, probe), "distance": far} for row, far in rows.items()],
        "classes": [{"name": names[code], "distance": far} for code, far in classes.items()],
        **({"curve": event.curves[0]} if event.logged else {}),
    }


def _point(row: int, probe: Probe) -> str:
    name = f"row {row}" if probe.ids is None or probe.anonymous else probe.ids[row]
    return f"{name} (class {probe.labels.names[probe.labels.codes[row]]})" if probe.labels else name


def _layer(layer: Analysis) -> dict[str, Any]:
    return {
        "criterion": layer.measurements.judge.criterion_json(),
        "keep": layer.keep and layer.keep.to_json(),
        "transitions": [transition.to_json() for transition in layer.transitions],
        "state": layer.state,
        "final": _final(layer),
    }


def _final(run: Analysis) -> dict[str, float]:
    return {name: float(curve.values[-1]) for name, curve in run.curves.items()}
