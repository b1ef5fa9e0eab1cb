"""Snapshots against each other: whether their rows correspond, the phase map, and transitions."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from phasescope.analysis.cache import Cache
from phasescope.analysis.curves import NamedCurve, Quantity, Role
from phasescope.analysis.metrics import CLOUD, LEADING, MOST_DRAWN, SHAPE
from phasescope.analysis.sample import FEW_ROWS
from phasescope.core.arrays import Floats, spaced_rows
from phasescope.core.history import Curve, History, Snapshots
from phasescope.core.probe import Probe
from phasescope.geometry import cka
from phasescope.geometry.procrustes import (
    distances_from_products,
    map_measure,
    procrustes_overlaps,
    sketch_map,
    unit_cloud,
)
from phasescope.transitions import Detection, State, detect, detect_in_features
from phasescope.transitions.findings import FEWEST_ROWS, phases_between

_DISTANCE = Quantity(
    "Distance from the final shape", "Flat in a phase, steep between.", role=Role.CONTEXT
)
_SPEED = Quantity(
    "Speed of change", "What the detector sees: transitions are its peaks.", role=Role.CONTEXT
)
_CKA = Quantity(
    "CKA with the last snapshot", "1 where they differ only by a rotation.", role=Role.CONTEXT
)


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

    def __init__(self, cache: Cache, history: History) -> None:
        self._cache, self._history = cache, history
        count, sample = len(history.steps), cache.sample
        if not history.paired:
            self.measure = "spectrum"
        elif len(cache.grid(CLOUD)) < count:
            self.measure = "CKA"
        else:
            self.measure = map_measure(count, 1, sample.shape[1])

    @cached_property
    def phase_map(self) -> PhaseMap:
        """The distance between every two snapshots."""
        steps = self._history.steps
        if self.measure == "Procrustes":
            return PhaseMap(steps, self._procrustes_distances(), self.measure)
        shown = np.unique(np.linspace(0, len(steps) - 1, MOST_DRAWN).round().astype(int))
        return PhaseMap(steps[shown], sketch_map(self._features[shown]), self.measure)

    @cached_property
    def detection(self) -> Detection:
        """The transitions of the whole cloud, from the embeddings alone."""
        history = self._history
        steps, rates, epochs = history.steps, history.rate_changes, history.epoch_ends
        if self._cache.sample.examples < FEWEST_ROWS:
            phases = phases_between(steps[0], steps[-1], [])
            return Detection([], phases, State.UNKNOWN, np.zeros(len(steps)))
        if len(self.phase_map.steps) == len(steps):
            return detect(steps, self.phase_map.distances, rates, epoch_ends=epochs)
        return detect_in_features(steps, self._features, rates, epoch_ends=epochs)

    def curves(self) -> Iterator[NamedCurve]:
        """The curves that compare snapshots with each other."""
        steps = self._history.steps
        if self._history.paired:
            yield "cka", _CKA, Curve(*self._cka_with_last())
        yield "shape_distance", _DISTANCE, Curve(steps, self._distances_from_last())
        if self.detection.searched:
            yield "change", _SPEED, Curve(steps, self.detection.change)

    def _distances_from_last(self) -> Floats:
        """The squared distance of each snapshot from the final one."""
        if self.measure == "Procrustes":
            return self.phase_map.distances[-1]
        last = self._features[-1]
        return np.array([np.sum((row - last) ** 2, dtype=np.float64) for row in self._features])

    def _cka_with_last(self) -> tuple[Floats, Floats]:
        """Steps, and the CKA there with the final snapshot: exact where the clouds hold it all."""
        steps = self._history.steps
        if self._cache.sample.shape[1] > LEADING:
            spread = np.count_nonzero(self._features, axis=1) > 0
            return steps, np.where(spread & spread[-1], 1 - self._distances_from_last(), np.nan)
        clouds = self._cache.column(CLOUD, "points")
        return steps[self._cache.grid(CLOUD)], np.array([cka(z, clouds[-1]) for z in clouds])

    @cached_property
    def _features(self) -> Floats:
        return self._cache.column(SHAPE, "sketch" if self._history.paired else "spectrum")

    def _procrustes_distances(self) -> Floats:
        cache = self._cache
        if len(cache.overlaps) < len(self._history.steps):
            clouds = np.array([unit_cloud(z).T for z in self._cache.column(CLOUD, "points")])
            cache.overlaps, cache.unsaved = procrustes_overlaps(clouds, cache.overlaps), True
        return distances_from_products(cache.overlaps)


_PAIRS = 7
_FEWEST_PAIRS = 3
# Rows that correspond beat chance by tens of standard deviations, and others by a few.
_MARGIN = 8.0
# A cloud that has shrunk to less than this share of its size may hold nothing but noise.
_SHRUNK = 0.05
_UNPAIRED = (
    "Rows do not correspond from one snapshot to the next, so only metrics that need no pairing "
    "are used, and transitions are sought in the singular values. Embedding the same examples in "
    "the same order each time shows much more."
)


def with_pairing_checked(history: History) -> History:
    """The history, marked as unpaired if its rows change from one snapshot to the next."""
    if history.paired and _rows_correspond(history.snapshots):
        return history
    # Labels and latents belong to rows, so they mean nothing once the rows change.
    return replace(history, paired=False, probe=Probe(), notes=(*history.notes, _UNPAIRED))


def _rows_correspond(snapshots: Snapshots) -> bool:
    """False if, throughout the run, a snapshot is no more like the next than by chance.

    Damage to a model can make two snapshots unrelated too, so it takes several such pairs and no
    pair that is clearly alike. Snapshots that have collapsed or are not finite say nothing.
    """
    if len(snapshots) < 2:
        return True
    sizes = []
    for start in np.unique(np.linspace(0, len(snapshots) - 2, _PAIRS).astype(int)).tolist():
        first, second = snapshots[start], snapshots[start + 1]
        pair = [spaced_rows(z, FEW_ROWS) for z in (first, second)]
        if all(np.isfinite(z).all() for z in pair):
            if len(first) == len(second) and _alike(*pair):
                return True
            sizes.append([np.ptp(z, axis=0).max() for z in pair])
    least = _SHRUNK * np.max(sizes, initial=0)
    return sum(min(both) > least for both in sizes) < _FEWEST_PAIRS


def _alike(first: Floats, second: Floats) -> bool:
    """Mantel's test: by chance, the products of m pairs of rows correlate by about ±1/√m.

    Rows that are too few to tell even a correlation of a half from that are taken to be alike.
    """
    upper = np.triu_indices(len(first), 1)
    if (root := np.sqrt(len(upper[0]))) < 2 * _MARGIN:
        return True
    a, b = (unit_cloud((z @ z.T)[upper]) for z in map(unit_cloud, (first, second)))
    return bool(root * (a @ b) > _MARGIN)
