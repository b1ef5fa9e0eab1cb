"""The transitions and spikes that the distances between snapshots show."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from phasescope.core.arrays import Floats, Ints
from phasescope.transitions.contrast import evidence_by_contrast, sides_of
from phasescope.transitions.findings import CLEAR, SIGNIFICANT, Spike, Transition, overlap
from phasescope.transitions.model import OUTLIER
from phasescope.transitions.path import Path, bin_edges, pooled_means
from phasescope.transitions.templates import LONGEST_BURST
from phasescope.transitions.transient import Transient

DIRECTIONS = 8  # The transient takes two or three, and each transition one or two.
LEAST_MOVE = 0.15  # Of the cloud's radius. Real drift comes in fits and starts of up to this.
LEAST_JITTER = 1e-3  # As a share of the cloud's size: about the error of half precision.


class Distances(ABC):
    """The squared distances between T snapshots."""

    @abstractmethod
    def among(self, snapshots: Ints) -> Floats:
        """The phase map of some snapshots."""

    @abstractmethod
    def since(self, first: int) -> "Distances":
        """The distances between the snapshots from number `first` on."""

    @abstractmethod
    def products_with_bins(self, edges: Ints) -> Floats:
        """T×B inner products of the snapshots with the bins' means, less the mean of those."""

    def between(self, first: int, second: int) -> float:
        """The distance between two snapshots, not squared."""
        return math.sqrt(max(self.among(np.array([first, second]))[0, 1], 0))

    def search(self, transient: Transient) -> tuple[list[Transition], list[Spike]]:
        """The transitions and the clear spikes of the run, in time order."""
        steps = transient.steps
        later, searched = self.since(transient.first), steps[transient.first :]
        points, floor = later.coordinates(len(searched)), np.full(len(searched), LEAST_JITTER)
        most_evidence = partial(evidence_by_contrast, steps=steps, separation=self._excess)

        def admits(change: Transition) -> bool:
            return (
                not transient.holds(change, self.between) and most_evidence(change) >= SIGNIFICANT
            )

        def size_of(change: Transition) -> float:
            return self.separation(*sides_of(change, steps))

        shifts, excursions = Path(searched, decorrelated(points), floor).search(admits)
        found = [shift.transition for shift in shifts]
        spikes = [e.described(searched, later.between(e.start, e.peak) ** 2) for e in excursions]
        # A broad change that is spread over several coordinates passes for a trend in each.
        for broad, *_ in Path(searched, points[:, :1], floor).shifts(admits):
            is_sharp = np.ptp(np.searchsorted(steps, [broad.start, broad.end])) <= LONGEST_BURST
            if (
                not is_sharp
                and adds_to(broad, found)
                and not any(overlap(broad, s) for s in spikes)
            ):
                found.append(broad)
        measured = [
            replace(t, size=size_of(t), evidence=min(t.evidence, most_evidence(t))) for t in found
        ]
        kept = [t for t in measured if t.size >= LEAST_MOVE**2 or t.evidence >= CLEAR]
        return [t for t in joined(kept, size_of) if not transient.ends_in(t, self.between)], spikes

    def coordinates(self, length: int) -> Floats:
        """The T×k places of the run's snapshots along the directions in which it moves most."""
        edges = bin_edges(length)
        products = self.products_with_bins(edges)
        products -= pooled_means(products, edges).mean(axis=0)
        variances, axes = np.linalg.eigh(pooled_means(products, edges))
        count = np.clip(np.sum(variances > LEAST_JITTER**2), 1, min(DIRECTIONS, length // 4))
        variances, axes = variances[::-1][:count], axes[:, ::-1][:, :count]
        return products @ axes / np.sqrt(np.maximum(variances, LEAST_JITTER**2))

    def separation(self, before: Ints, after: Ints) -> float:
        """The squared distance between the mean shapes of two sets, less what jitter adds."""
        return max(self._excess(before, after), 0.0)

    def _excess(self, before: Ints, after: Ints) -> float:
        """The separation as estimated, which chance may make negative."""
        distances, split = self.among(np.concatenate([before, after])), len(before)
        within = sum(
            block.sum() / max(len(block) * (len(block) - 1), 1)
            for block in (distances[:split, :split], distances[split:, split:])
        )
        return float(distances[:split, split:].mean() - within / 2)


def decorrelated(points: Floats) -> Floats:
    """T×k points, turned so that their coordinates jitter independently, as the null assumes.

    Otherwise one chance move that shows in several coordinates would count several times.
    """
    jitter = np.diff(points, 2, axis=0)
    lengths = np.linalg.norm(jitter, axis=1, keepdims=True)
    jitter /= np.maximum(lengths, max(OUTLIER * np.median(lengths), LEAST_JITTER))
    return points @ np.linalg.eigh(jitter.T @ jitter).eigenvectors[:, ::-1]


class MapDistances(Distances):
    """Distances that are given as a T×T phase map."""

    def __init__(self, distances: Floats) -> None:
        self._distances = distances

    def among(self, snapshots: Ints) -> Floats:
        return self._distances[snapshots[:, None], snapshots]

    def since(self, first: int) -> Distances:
        return MapDistances(self._distances[first:, first:])

    def products_with_bins(self, edges: Ints) -> Floats:
        to_bins = pooled_means(self._distances, edges).T
        return (to_bins.mean(axis=1, keepdims=True) - to_bins) / 2


class FeatureDistances(Distances):
    """The distances between the rows of T×m features. No T×T array is made."""

    def __init__(self, features: Floats) -> None:
        self._features = features

    def among(self, snapshots: Ints) -> Floats:
        offsets = self._features[snapshots] - self._features[snapshots[0]]
        products = (offsets @ offsets.T).astype(np.float64)
        return np.add.outer(products.diagonal(), products.diagonal()) - 2 * products

    def since(self, first: int) -> Distances:
        return FeatureDistances(self._features[first:])

    def products_with_bins(self, edges: Ints) -> Floats:
        means = pooled_means(self._features, edges)
        centre = means.mean(axis=0)
        directions = (means - centre).astype(self._features.dtype).T
        blocks = np.array_split(self._features, -(-len(self._features) // len(means)))
        centre = centre.astype(self._features.dtype)
        return np.vstack([(block - centre) @ directions for block in blocks], dtype=np.float64)


def joined(changes: list[Transition], size_of: Callable[[Transition], float]) -> list[Transition]:
    """The changes in time order, with the stages of each made into one."""
    whole: list[Transition] = []
    for change in sorted(changes, key=lambda change: change.at):
        if whole and not _has_phase_between(whole[-1], change):
            both = _as_one(whole.pop(), change)
            whole.append(replace(both, size=size_of(both)))
        else:
            whole.append(change)
    return whole


def adds_to(change: Transition, known: list[Transition]) -> bool:
    """Whether a change is none of those known, or goes on well beyond the one that it overlaps."""
    same = [other for other in known if overlap(change, other)]
    if len(same) != 1:
        return not same
    beyond = max(same[0].start - change.start, change.end - same[0].end)
    return beyond > (same[0].end - same[0].start) / 2


def _has_phase_between(first: Transition, second: Transition) -> bool:
    """A pause that is shorter than both of the changes around it is no phase."""
    return second.start - first.end >= min(first.end - first.start, second.end - second.start)


def _as_one(first: Transition, second: Transition) -> Transition:
    """It is half done between the middles of its stages, nearer to that of the larger."""
    moves = np.sqrt([first.size, second.size]) + np.finfo(float).tiny
    bounds = *first.interval, *second.interval
    return replace(
        second,
        at=float(np.average([first.at, second.at], weights=moves)),
        start=min(first.start, second.start),
        end=max(first.end, second.end),
        interval=(min(bounds), max(bounds)),
        evidence=max(first.evidence, second.evidence),
    )
