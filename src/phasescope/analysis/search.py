"""Where transitions are sought: in shapes, in spectra where rows are unpaired, or in curves."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from phasescope.analysis.meter import WIDE
from phasescope.analysis.sample import example_rows, sample_rows
from phasescope.arrays import Floats
from phasescope.errors import InputError
from phasescope.geometry import principal_components
from phasescope.geometry.procrustes import map_measure, phase_map
from phasescope.history import Curve, History, LazySnapshots, is_rate, without_run
from phasescope.probe import Probe
from phasescope.transitions import (
    MIN_READINGS,
    Detection,
    Phase,
    State,
    Transition,
    detect,
    detect_in_curve,
)
from phasescope.transitions.findings import overlap

# The share of smooth logs that may raise an alarm, however many curves they hold.
FALSE_ALARMS = 0.05
# Logged beside the metrics, but set by the schedule or the clock and not by what was learnt.
_BOOKKEEPING = re.compile(
    r"(^|[^a-z])(chance.loss|time|timestamp|runtime|per.second|flos)($|[^a-z])"
    r"|^(.*/)?_?(global.)?(epoch|step|iter|iteration)s?$",
    re.IGNORECASE,
)


class PhaseMap(NamedTuple):
    """T×T squared distances between the snapshots at T steps, and the name of the measure."""

    steps: Floats
    distances: Floats
    measure: str

    def most_typical(self, start: float, end: float) -> int:
        """The snapshot of a stretch that is nearest to the others in it, so has least jitter."""
        inside = np.flatnonzero((start <= self.steps) & (self.steps <= end))
        if not inside.size:
            return int(np.abs(self.steps - (start + end) / 2).argmin())
        return int(inside[self.distances[np.ix_(inside, inside)].sum(axis=1).argmin()])


def search_snapshots(history: History) -> tuple[Detection, PhaseMap]:
    """Find transitions from the embeddings alone."""
    found = _map_of_shapes(history) if history.paired else _map_of_spectra(history)
    return detect(history.steps, found.distances, history.rate_changes), found


def is_bookkeeping(name: str) -> bool:
    """Whether a logged curve is a learning rate, a counter or a clock."""
    return is_rate(name) or bool(_BOOKKEEPING.search(without_run(name)))


def searched_curves(history: History) -> dict[str, Curve]:
    """The logged curves that say something of learning and are long enough, if any are."""
    if not history.scalars:
        raise InputError(f"{history.name} holds no snapshots and no curves; record some first")
    chosen = [name for name in history.scalars if not is_bookkeeping(name)] or [*history.scalars]
    long = [name for name in chosen if len(history.scalars[name].steps) >= MIN_READINGS]
    return {name: history.scalars[name] for name in long or chosen}


def search_curves(
    curves: Mapping[str, Curve], rate_changes: tuple[float, ...]
) -> tuple[Detection, list[str]]:
    """Find steps in logged curves, and name the curve that shows each most clearly.

    Steps that overlap in time are one transition. Their evidence pays for the number of curves.
    """
    steps = [
        (replace(step, evidence=step.evidence - float(np.log10(len(curves)))), name)
        for name, curve in curves.items()
        for step in detect_in_curve(curve.steps, curve.values, rate_changes)
    ]
    kept: list[tuple[Transition, str]] = []
    for step, name in sorted(steps, key=lambda found: -found[0].evidence):
        convincing = len(curves) == 1 or step.evidence >= -np.log10(FALSE_ALARMS)
        if convincing and not any(overlap(step, other) for other, _ in kept):
            kept.append((step, name))
    kept.sort(key=lambda found: found[0].at)
    transitions = [step for step, _ in kept]
    times = np.concatenate([curve.steps for curve in curves.values()])
    inner = [edge for step in transitions for edge in (step.start, step.end)]
    edges = [float(times.min()), *inner, float(times.max())]
    phases = [Phase(start, end) for start, end in zip(edges[::2], edges[1::2], strict=True)]
    if transitions and transitions[-1].unfinished:
        detection = Detection(transitions, phases[:-1], State.IN_TRANSITION, np.empty(0))
    else:
        detection = Detection(transitions, phases, State.UNKNOWN, np.empty(0))
    return detection, [name for _, name in kept]


def _map_of_shapes(history: History) -> PhaseMap:
    snapshots = history.snapshots
    count, width = snapshots[0].shape
    rows = example_rows(history.probe, count)
    if len(rows) < count:
        snapshots = LazySnapshots(len(snapshots), lambda index: history.snapshots[index][rows])
    measure = map_measure(len(snapshots), len(rows), width)
    return PhaseMap(history.steps, phase_map(snapshots), measure)


def _map_of_spectra(history: History) -> PhaseMap:
    """Distances between unit spectra: what no order of the rows could hide from Procrustes."""
    spectra = np.zeros((len(history.snapshots), WIDE))
    for spectrum, z in zip(spectra, history.snapshots, strict=True):
        few = z if z.shape[1] <= WIDE else z[sample_rows(Probe(), np.arange(len(z)), WIDE)]
        values = principal_components(few).singular_values
        spectrum[: len(values)] = values / np.linalg.norm(values)
    distances = [np.sum((spectra - spectrum) ** 2, axis=1) for spectrum in spectra]
    return PhaseMap(history.steps, np.array(distances), "spectrum")
