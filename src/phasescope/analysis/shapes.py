"""How the cloud's shape moved: the phase map, and the transitions that the detector finds in it."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from phasescope.analysis.meter import Meter
from phasescope.analysis.metrics.shape import CLOUD, LEADING, SHAPE
from phasescope.core.arrays import Floats
from phasescope.core.history import History
from phasescope.geometry import cka
from phasescope.geometry.procrustes import (
    distances_from_products,
    map_measure,
    procrustes_overlaps,
    sketch_map,
    unit_cloud,
)
from phasescope.transitions import Detection, State, detect, detect_in_features
from phasescope.transitions.findings import phases_between

# A map of more snapshots than this would have more cells than a screen has pixels.
MOST_MAPPED = 1_000
# With fewer rows, any two clouds match once they are shifted, turned and scaled.
FEWEST_ROWS = 3


class PhaseMap(NamedTuple):
    """T×T squared distances between the snapshots at T steps, and the name of the measure.

    In a very long run, these are evenly spaced steps among all.
    """

    steps: Floats
    distances: Floats
    measure: str

    def most_typical(self, start: float, end: float) -> int:
        """The snapshot of a stretch that is nearest to the others in it, so has least jitter."""
        inside = np.flatnonzero((start <= self.steps) & (self.steps <= end))
        if not inside.size:
            return int(np.abs(self.steps - (start + end) / 2).argmin())
        return int(inside[self.distances[np.ix_(inside, inside)].sum(axis=1).argmin()])


class Shapes:
    """Compares the snapshots of one layer with each other.

    Narrow clouds are compared by their exact Procrustes distance while that is cheap. Otherwise
    each snapshot is a short vector, whose distances stand for 1 − CKA, and memory grows only in
    proportion to the run. Where rows do not correspond, that vector is the spectrum.
    """

    def __init__(self, meter: Meter, history: History) -> None:
        self._meter, self._history = meter, history
        count, sample = len(history.steps), meter.sample
        if not history.paired:
            self.measure = "spectrum"
        elif len(meter.grid(CLOUD)) < count:
            self.measure = "CKA"
        else:
            self.measure = map_measure(count, 1, sample.shape[1])

    @cached_property
    def phase_map(self) -> PhaseMap:
        """The distance between every two snapshots."""
        steps = self._history.steps
        if self.measure == "Procrustes":
            return PhaseMap(steps, self._procrustes_distances(), self.measure)
        shown = np.unique(np.linspace(0, len(steps) - 1, MOST_MAPPED).round().astype(int))
        return PhaseMap(steps[shown], sketch_map(self._features[shown]), self.measure)

    @cached_property
    def detection(self) -> Detection:
        """The transitions of the whole cloud, from the embeddings alone."""
        history = self._history
        steps, rates, epochs = history.steps, history.rate_changes, history.epoch_ends
        if self._meter.sample.examples < FEWEST_ROWS:
            phases = phases_between(steps[0], steps[-1], [])
            return Detection([], phases, State.UNKNOWN, np.zeros(len(steps)))
        if len(self.phase_map.steps) == len(steps):
            return detect(steps, self.phase_map.distances, rates, epoch_ends=epochs)
        return detect_in_features(steps, self._features, rates, epoch_ends=epochs)

    def distances_from_last(self) -> Floats:
        """The squared distance of each snapshot from the final one."""
        if self.measure == "Procrustes":
            return self.phase_map.distances[-1]
        last = self._features[-1]
        return np.array([np.sum((row - last) ** 2, dtype=np.float64) for row in self._features])

    def cka_with_last(self) -> tuple[Floats, Floats]:
        """Steps, and the CKA there with the final snapshot: exact where the clouds hold it all."""
        steps = self._history.steps
        if self._meter.sample.shape[1] > LEADING:
            spread = np.count_nonzero(self._features, axis=1) > 0
            return steps, np.where(spread & spread[-1], 1 - self.distances_from_last(), np.nan)
        clouds = self._meter.column(CLOUD, "points")
        return steps[self._meter.grid(CLOUD)], np.array([cka(z, clouds[-1]) for z in clouds])

    @cached_property
    def _features(self) -> Floats:
        return self._meter.column(SHAPE, "sketch" if self._history.paired else "spectrum")

    def _procrustes_distances(self) -> Floats:
        ledger = self._meter.ledger
        if len(ledger.overlaps) < len(self._history.steps):
            clouds = np.array([unit_cloud(z).T for z in self._meter.column(CLOUD, "points")])
            ledger.overlaps, ledger.unsaved = procrustes_overlaps(clouds, ledger.overlaps), True
        return distances_from_products(ledger.overlaps)
