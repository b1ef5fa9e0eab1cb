"""From a path through a few dimensions to its transitions. Curves and embeddings both are one.

Long runs are searched in bins. The first bins are single readings, so nothing early is lost.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from phasescope.core.arrays import Floats, Ints
from phasescope.transitions.definition import Excursion, Rise, find_excursions, find_rises
from phasescope.transitions.findings import SIGNIFICANT, Transition
from phasescope.transitions.model import Fit, NullModel
from phasescope.transitions.search import (
    centre_interval,
    evenly_spaced,
    find_templates,
    weigh_steps,
)
from phasescope.transitions.templates import LONGEST_BURST

# Of the log-odds. No null is exactly right, and in simulations large odds arise too often.
TRUST = 0.5

Test = Callable[[Transition], bool]

MAX_BINS = 256  # The search costs the cube of this.
GROWTH = 1.05  # From one bin to the next: slowly enough for the noise to count as steady.


class Shift(NamedTuple):
    """A transition whose `size` is still to be measured, between the points before and after.

    It is `periodic` if it is one of a train of evenly spaced jumps.
    """

    transition: Transition
    before: Floats
    after: Floats
    periodic: bool


class Path:
    """T×k points at increasing steps, with the least noise to assume at each."""

    def __init__(self, steps: Floats, points: Floats, floor: Floats) -> None:
        self.steps, self.points, self.floor = steps, points, floor
        self._edges = bin_edges(len(steps))
        pooled = pooled_medians(np.column_stack([steps, floor, points]), self._edges)
        self._pooled_floor = pooled[:, 1]
        self.model = NullModel(pooled[:, 0].copy(), pooled[:, 2:], self._pooled_floor)

    def search(self, admits: Test) -> tuple[list[Shift], list[Excursion]]:
        """The transitions and the clear spikes, in time order. Nothing is in both."""
        shifts, spikes = self.shifts(admits), []
        for spike in find_excursions(self.steps, self.points, self.floor):
            start, peak, end = self.steps[[spike.start, spike.peak, spike.end]]
            # A jump that comes only part of the way back is a step that overshot.
            if spike.recovered or not any(
                s.transition.start < peak and start < s.transition.end for s in shifts
            ):
                spikes.append(spike)
                shifts = [s for s in shifts if not start < s.transition.at < end]
        return shifts, spikes

    def shifts(self, admits: Test) -> list[Shift]:
        """The transitions alone, in time order. `admits` is a further test of each."""
        fit, total_odds = find_templates(self.model)
        found, train = [], set(evenly_spaced(fit))
        rises = [r for r in find_rises(fit) if admits(self._sharpened(self._timed(r), r))]
        for rise in rises:
            others, step, odds = weigh_steps(fit, rise.steps, total_odds)
            if odds >= 0 and self.points.shape[1] > 1:
                odds = self._odds_along(rise, _other_changes(fit, rises, rise))
            if odds >= 0:
                interval = self._stretch(rise.middle, *centre_interval(others, step))
                timed = replace(self._timed(rise), interval=interval, evidence=evidence_of(odds))
                placed, periodic = self._sharpened(timed, rise), train >= set(rise.steps)
                found.append(Shift(placed, rise.before, rise.after, bool(train) and periodic))
        return found

    def _odds_along(self, rise: Rise, other_changes: Floats) -> float:
        """The log-odds for a change, from a fresh search of the one direction in which it went.

        Odds that are summed over many directions also sum the null's small errors in each. The
        other changes are taken out, since in one direction they may seem to undo this one.
        """
        direction = (rise.after - rise.before) / np.linalg.norm(rise.after - rise.before)
        along = (self.model.points - other_changes) @ direction[:, None]
        fit, total_odds = find_templates(NullModel(self.model.times, along, self._pooled_floor))
        steps = [step for step in fit.steps if rise.first <= step.place <= rise.last]
        return weigh_steps(fit, steps, total_odds)[2] if steps else -np.inf

    def _timed(self, rise: Rise) -> Transition:
        start, end = self._stretch(rise.first, rise.last)
        at = float(np.interp(rise.middle, range(len(self.model.times)), self.model.times))
        return Transition(at, start, end, 0.0, (start, end), 0.0, rise.unfinished)

    def _stretch(self, *places: float) -> tuple[float, float]:
        """The first and last step of the bins around some places."""
        first, stop = self._edges[[math.floor(min(places)), math.ceil(max(places)) + 1]]
        return float(self.steps[first]), float(self.steps[stop - 1])

    def _sharpened(self, coarse: Transition, rise: Rise) -> Transition:
        """Place a change that bins cannot resolve on the single readings."""
        first, stop = self._edges[rise.first], self._edges[rise.last + 1]
        bins = rise.last - rise.first + 1
        if bins > 3 or stop - first == bins:
            return coarse
        shift, steps = rise.after - rise.before, self.steps[first:stop]
        progress = (self.points[first:stop] - rise.before) @ shift / (shift @ shift)
        # The best split at a level leaves the most below it before, and the most above it after.
        start, middle, end = (
            int(np.cumsum(np.clip(progress[:-1] - level, -0.5, 0.5)).argmin())
            for level in (0.1, 0.5, 0.9)
        )
        ends = float(steps[start]), float(steps[end + 1])
        at = float(steps[middle : middle + 2].mean())
        return replace(coarse, at=at, start=ends[0], end=ends[1], interval=ends)


def _other_changes(fit: Fit, rises: list[Rise], rise: Rise) -> Floats:
    """The T×k fitted part of the path that is the transient, or a rise other than this one."""
    steps = [step for other in rises if other is not rise for step in other.steps]
    transient = min(LONGEST_BURST, rise.first)
    return fit.sum_of([each for each in fit.templates if each.place < transient or each in steps])


def evidence_of(odds: float) -> float:
    """The evidence that log-odds of 0 or more stand for."""
    return SIGNIFICANT + TRUST * odds / math.log(10)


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
