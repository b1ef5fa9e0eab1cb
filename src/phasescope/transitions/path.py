"""From a path through a few dimensions to its transitions. Curves and embeddings both are one.

Long runs are searched in bins. The first bins are single readings, so nothing early is lost.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from phasescope.core.arrays import Floats, Ints
from phasescope.transitions.definition import Rise, find_rises, find_spikes
from phasescope.transitions.findings import SIGNIFICANT, Spike, Transition
from phasescope.transitions.model import Fit, NullModel
from phasescope.transitions.search import (
    centre_interval,
    find_templates,
    recurs,
    weigh_steps,
)
from phasescope.transitions.templates import LONGEST_BURST, Template

# Of the log-odds. No null is exactly right, and in simulations large odds arise too often.
TRUST = 0.5

# Gives a change its size, and the most evidence that it can have, from the points before and
# after it. None means that it is no transition.
Measure = Callable[[Transition, Floats, Floats], Transition | None]

# Of a curve's range or a cloud's size: a pixel of a plot, and about the error of half precision.
# Finer detail counts as noise.
RESOLUTION = 1e-3
MAX_BINS = 256  # The search costs the cube of this.
GROWTH = 1.05  # From one bin to the next: slowly enough for the noise to count as steady.


class Path:
    """T×k points at increasing steps, with the least noise to assume at each."""

    def __init__(
        self, steps: Floats, points: Floats, floor: Floats, rate_changes: Sequence[float] = ()
    ) -> None:
        self.steps, self.points, self.floor = steps, points, floor
        self._edges = bin_edges(len(steps))
        pooled = pooled_medians(np.column_stack([steps, floor, points]), self._edges)
        times, self._pooled_floor = pooled[:, 0].copy(), pooled[:, 1]
        jumps = np.unique(np.searchsorted(times, rate_changes, side="right")) - 0.5
        self.model = NullModel(times, pooled[:, 2:], self._pooled_floor, jumps.tolist())

    def search(
        self, measure: Measure, size_of: Callable[[int, int], float]
    ) -> tuple[list[Transition], list[Spike]]:
        """The transitions and the clear spikes, in time order. Nothing is in both."""
        found = self.transitions(measure)
        spikes = find_spikes(self.steps, self.points, self.floor, size_of)
        # A jump that comes only part of the way back is a step that overshot.
        spikes = [s for s in spikes if not any(t.start < s.at and s.start < t.end for t in found)]
        return [t for t in found if not any(s.start < t.at < s.end for s in spikes)], spikes

    def transitions(self, measure: Measure) -> list[Transition]:
        """The transitions alone, in time order."""
        fit, total_odds = find_templates(self.model)
        found = []
        changes = [
            (r, t) for r in find_rises(fit) if (t := measure(self._timed(r), r.before, r.after))
        ]
        for rise, change in changes:
            others, step, odds = weigh_steps(fit, rise.steps, total_odds)
            if odds >= 0 and self.points.shape[1] > 1:
                rest = [each for other, _ in changes if other is not rise for each in other.steps]
                odds = self._odds_along(rise, fit, rest)
            if odds < 0:
                continue
            if not self._is_inside_bins(rise):
                change = replace(
                    change, interval=self._stretch(rise.middle, *centre_interval(others, step))
                )
            evidence = min(change.evidence, SIGNIFICANT + TRUST * odds / math.log(10))
            periodic = bool(rise.steps) and all(recurs(fit, each) for each in rise.steps)
            found.append(replace(change, evidence=evidence, periodic=periodic))
        return found

    def _odds_along(self, rise: Rise, fit: Fit, others: list[Template]) -> float:
        """The log-odds for a change, from a fresh search of the one direction in which it went.

        Odds that are summed over many directions also sum the null's small errors in each. The
        transient and the steps of other changes are taken out, since in one direction they may
        seem to undo this one.
        """
        known = [each for each in fit.templates if each.place < LONGEST_BURST or each in others]
        direction = (rise.after - rise.before) / np.linalg.norm(rise.after - rise.before)
        along = (self.model.points - fit.sum_of(known)) @ direction[:, None]
        fit, total_odds = find_templates(NullModel(self.model.times, along, self._pooled_floor))
        steps = [step for step in fit.steps if rise.first <= step.place <= rise.last]
        return weigh_steps(fit, steps, total_odds)[2] if steps else -np.inf

    def _timed(self, rise: Rise) -> Transition:
        """A rise in the run's own steps. One that bins cannot resolve is placed on the readings."""
        ends = self._stretch(rise.first, rise.last)
        at = float(np.interp(rise.middle, range(len(self.model.times)), self.model.times))
        if self._is_inside_bins(rise):
            inside = slice(self._edges[rise.first], self._edges[rise.last + 1])
            shift, steps = rise.after - rise.before, self.steps[inside]
            progress = (self.points[inside] - rise.before) @ shift / (shift @ shift)
            # The best split at a level leaves the most below it before, and above it after.
            start, middle, end = (
                int(np.cumsum(np.clip(progress[:-1] - level, -0.5, 0.5)).argmin())
                for level in (0.1, 0.5, 0.9)
            )
            ends = float(steps[start]), float(steps[end + 1])
            at = float(steps[middle : middle + 2].mean())
        return Transition(at, *ends, 0.0, ends, math.inf, rise.unfinished)

    def _is_inside_bins(self, rise: Rise) -> bool:
        readings = self._edges[rise.last + 1] - self._edges[rise.first]
        return bool(rise.last - rise.first + 1 < min(readings, LONGEST_BURST + 1))

    def _stretch(self, *places: float) -> tuple[float, float]:
        """The first and last step of the bins around some places."""
        first, stop = self._edges[[math.floor(min(places)), math.ceil(max(places)) + 1]]
        return float(self.steps[first]), float(self.steps[stop - 1])


def mark_known_causes(
    transition: Transition,
    steps: Floats,
    rate_changes: Sequence[float],
    epoch_ends: Sequence[float],
) -> Transition:
    """Flag a transition that began at a jump of the learning rate, or at the end of an epoch."""
    earliest = transition.start - (transition.end - transition.start) / 2  # `start` is a tenth in.

    def coincides(known: Sequence[float]) -> bool:
        return any(earliest <= step <= transition.end for step in known)

    # Where epochs are short beside the change or the gaps, one of them ends during it by chance.
    epoch = np.median(
        np.diff(epoch_ends if len(epoch_ends) > 1 else [steps[0], *epoch_ends, steps[-1]])
    )
    return replace(
        transition,
        at_rate_change=coincides(rate_changes),
        at_epoch_boundary=coincides(epoch_ends) and bool(transition.end - earliest < epoch / 2),
    )


@lru_cache(maxsize=8)
def bin_edges(count: int) -> Ints:
    """The number of the first reading of each bin, and then `count`."""
    growing = np.floor(GROWTH ** np.arange(MAX_BINS) * max(1, count / GROWTH**MAX_BINS))
    largest = max(count // MAX_BINS, 1)
    while (edges := np.cumsum(np.minimum(growing, largest)))[-1] < count:
        largest = int(largest * GROWTH) + 1
    edges = edges[: np.searchsorted(edges, count) + 1]
    # Shrinking all bins a little avoids a last one that is smaller, and so noisier.
    return np.unique(np.round(np.append(0, edges) * count / edges[-1]).astype(int))


def pooled_means(values: Floats, edges: Ints) -> Floats:
    """The mean of each bin of T×m values."""
    return np.add.reduceat(values, edges[:-1], dtype=np.float64) / np.diff(edges)[:, None]


def pooled_medians(values: Floats, edges: Ints) -> Floats:
    """The median of each bin of T×m values, which a few wild readings do not move."""
    sizes, bins = np.diff(edges), np.arange(len(edges) - 1)
    table = np.full((len(sizes), sizes.max(), values.shape[1]), np.inf)
    table[np.arange(sizes.max()) < sizes[:, None]] = values
    table.sort(axis=1)
    return (table[bins, (sizes - 1) // 2] + table[bins, sizes // 2]) / 2
