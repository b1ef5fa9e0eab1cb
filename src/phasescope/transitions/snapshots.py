"""The transitions and spikes that the distances between snapshots show."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import partial

import numpy as np

from phasescope.arrays import Floats, Ints
from phasescope.transitions.definition import SPEEDUP
from phasescope.transitions.findings import CLEAR, Spike, Transition, overlap
from phasescope.transitions.noise import OUTLIER
from phasescope.transitions.opening import is_opening
from phasescope.transitions.path import Path
from phasescope.transitions.pooling import bin_edges, pooled_means
from phasescope.transitions.templates import LONGEST_BURST

DIRECTIONS = 8  # The opening takes two or three, and each transition one or two.
OVERALL_SPEEDUP = 1.25  # In any direction. A steady drift or walk reaches 1, even around a bend.
SIDE = 6  # The most snapshots that are averaged into one shape.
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

    def search(self, steps: Floats) -> tuple[list[Transition], list[Spike]]:
        """The transitions and the clear spikes of the run, in time order."""
        points, floor = self.coordinates(len(steps)), np.full(len(steps), LEAST_JITTER)
        stands_out = partial(self.stands_out, steps=steps)
        path = Path(steps, decorrelated(points), floor)
        shifts, excursions = path.search(stands_out)
        found = [shift.transition for shift in shifts]
        spikes = [
            each.described(steps, self.among(np.array([each.start, each.peak]))[0, 1])
            for each in excursions
        ]
        # A broad change that is spread over several coordinates passes for a trend in each.
        for broad, *_ in Path(steps, points[:, :1], floor).shifts(stands_out):
            known: list[Transition | Spike] = [*found, *spikes]
            is_known = any(overlap(broad, other) for other in known)
            is_sharp = np.ptp(np.searchsorted(steps, [broad.start, broad.end])) <= LONGEST_BURST
            if not is_known and not is_sharp and not is_opening(broad, steps, points):
                found.append(broad)
        found.sort(key=lambda transition: transition.at)
        sized = [replace(t, size=self.separation(*sides_of(t, steps))) for t in found]
        clear = [t for t in sized if t.size >= LEAST_MOVE**2 or t.evidence >= CLEAR]
        return clear, spikes

    def stands_out(self, transition: Transition, steps: Floats) -> bool:
        """Whether the shape moved faster than beside the change, counting all directions.

        A walk through many directions looks like a path of many steps in the few leading ones.
        """
        first, last = np.searchsorted(steps, [transition.start, transition.end]).tolist()
        block, final = _block(first, last), len(steps) - 1

        def squared_speed(start: int, end: int) -> float:
            before, after = (
                np.unique(np.maximum(start - block, 0)),
                np.unique(np.minimum(end + block, final)),
            )
            return (
                self.separation(before, after)
                / float(steps[after].mean() - steps[before].mean()) ** 2
            )

        # Each side is tried near and far: the opening, or another change, may lie in either.
        gaps = {1, max((last - first) // 2 - block[-1], 1), last - first}
        start, end = first - block[-1], last + block[-1]
        sides = [min(squared_speed(max(start - gap, 0), max(start, 1)) for gap in gaps)]
        if end < final:
            sides.append(min(squared_speed(end, min(end + gap, final)) for gap in gaps))
        # A walk has slow spells by chance, so the move must also be large for the run as a whole.
        length, speed = last - first, squared_speed(first, last)
        moments = np.linspace(steps[0], steps[final - length], 2 * SIDE)
        places = (np.searchsorted(steps, moments, side="right") - 1).tolist()
        elsewhere = [squared_speed(i, i + length) for i in places if abs(i - first) >= length]
        usual = np.median(elsewhere or [0])
        # On the heels of the opening, whose tail goes other ways, far more than that will do.
        if first < 2 * length and end < final and speed >= SPEEDUP * max(SPEEDUP * usual, sides[1]):
            return speed >= sides[0] / 2
        # A change that went straight is no walk, so it need only outrun the mean of its sides.
        beside = np.mean(sides) if self._is_straight(first, last) else max(sides)
        return bool(speed >= max(OVERALL_SPEEDUP**2 * beside, SPEEDUP * usual))

    def _is_straight(self, first: int, last: int) -> bool:
        """Whether a move's square is nearer twice those of its halves, than equal, as in a walk."""
        if last - first < 4:
            return False
        start, middle, end = (
            np.arange(i - 1, i + 1) for i in (first, (first + last + 1) // 2, last)
        )
        halves = self.separation(start, middle) + self.separation(middle, end)
        return self.separation(start, end) > np.sqrt(2) * halves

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
        distances, split = self.among(np.concatenate([before, after])), len(before)
        within = sum(
            block.sum() / max(len(block) * (len(block) - 1), 1)
            for block in (distances[:split, :split], distances[split:, split:])
        )
        return max(float(distances[:split, split:].mean() - within / 2), 0.0)


def decorrelated(points: Floats) -> Floats:
    """T×k points, turned so that their coordinates jitter independently, as the null assumes.

    Otherwise one chance move that shows in several coordinates would count several times.
    """
    jitter = np.diff(points, 2, axis=0)
    lengths = np.linalg.norm(jitter, axis=1, keepdims=True)
    jitter /= np.maximum(lengths, max(OUTLIER * np.median(lengths), LEAST_JITTER))
    return points @ np.linalg.eigh(jitter.T @ jitter).eigenvectors[:, ::-1]


def sides_of(transition: Transition, steps: Floats) -> tuple[Ints, Ints]:
    """The numbers of a few snapshots from before a transition, and of a few from after it."""
    first, last = np.searchsorted(steps, [transition.start, transition.end])
    offsets = _block(first, last) + (last - first + 1) // 2  # Its ends are only nine tenths done.
    return np.unique(np.maximum(first - offsets, 0)), np.unique(
        np.minimum(last + offsets, len(steps) - 1)
    )


def _block(first: int, last: int) -> Ints:
    """The offsets of the snapshots that are averaged beside a change, the more the longer it is."""
    return np.unique(np.linspace(0, max((last - first) // 4, 1), SIDE).astype(int))
