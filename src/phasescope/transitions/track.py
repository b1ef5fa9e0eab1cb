"""From a run of any length to its transitions. Curves and embeddings both come through here."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from phasescope.arrays import Floats, Ints, to_numpy
from phasescope.errors import InputError
from phasescope.transitions.definition import Change, find_changes
from phasescope.transitions.findings import Transition
from phasescope.transitions.model import Fit, Series
from phasescope.transitions.search import SIGNIFICANT, centre_interval, find_shapes, place

MIN_READINGS = 12
MAX_READINGS = 400  # Longer runs are pooled into this many bins, and then looked at more closely.
UNRESOLVED_BINS = 4  # A change within this many bins may be sharper than pooling shows.
CONTEXT_BINS = 12


class Track(ABC):
    """Something that moves over time, as points whose distances are what matters."""

    def __init__(self, steps: Floats, floor: float) -> None:
        self.steps = steps
        self.floor = floor  # The least noise assumed, so that exact data have a null too.

    @abstractmethod
    def pool(self, bins: Ints) -> Floats:
        """One point for each row of a B×m table of readings' numbers."""

    @abstractmethod
    def describe(self, before: Floats, after: Floats) -> tuple[float, int]:
        """The size and the direction of the move between two points."""


class View:
    """The readings of a track from `start` up to `stop`, pooled if they are many, and fitted."""

    def __init__(self, track: Track, start: int, stop: int) -> None:
        self.track = track
        self.start, self.stop = max(start, 0), min(stop, len(track.steps))
        self.depth = -(-(self.stop - self.start) // MAX_READINGS)
        # Bins are equal, so that their noise is. What is left over goes from the start.
        spare = (self.stop - self.start) % self.depth
        self.bins = np.arange(self.start + spare, self.stop).reshape(-1, self.depth)
        times = track.steps[self.bins].mean(axis=1)
        self.series = Series(times, track.pool(self.bins), track.floor)

    @cached_property
    def fit(self) -> Fit:
        return find_shapes(self.series)

    def transitions(self) -> list[Transition]:
        """The transitions in time order, each placed as finely as the readings allow."""
        found = []
        for change in find_changes(self.fit, self.start // self.depth):
            transition = self._weigh(change)
            if transition.evidence >= SIGNIFICANT:
                found.append(self._sharpen(transition, change))
        return self._early(found) + found

    def second_look(self) -> list[Transition]:
        """The finished transitions, once their evidence has paid for being a second test."""
        paid = (replace(t, evidence=t.evidence - math.log10(2)) for t in self.transitions())
        return [t for t in paid if t.evidence >= SIGNIFICANT and not t.unfinished]

    def _weigh(self, change: Change) -> Transition:
        others = Fit(self.series, [s for s in self.fit.shapes if s not in change.parts])
        placed = place(others, change.parts)
        low, high = centre_interval(others, placed)
        starts, ends = self.track.steps[self.bins[:, [0, -1]]].T.tolist()
        size, direction = self.track.describe(change.before, change.after)
        return Transition(
            at=float(np.interp(change.middle, range(len(starts)), self.series.times)),
            start=starts[change.first],
            end=ends[change.last],
            size=size,
            interval=(
                starts[int(min(low, change.middle))],
                ends[int(np.ceil(max(high, change.middle)))],
            ),
            evidence=placed.evidence,
            unfinished=change.unfinished,
            direction=direction,
        )

    def _sharpen(self, coarse: Transition, change: Change) -> Transition:
        if self.depth == 1 or change.last - change.first > UNRESOLVED_BINS:
            return coarse
        margin = CONTEXT_BINS * self.depth
        closer = View(
            self.track, self.bins[change.first, 0] - margin, self.bins[change.last, -1] + margin
        )
        inside = [t for t in closer.transitions() if coarse.start <= t.at <= coarse.end]
        if len(inside) != 1 or inside[0].size < coarse.size / 2:
            return coarse
        return replace(inside[0], evidence=coarse.evidence)

    def _early(self, later: list[Transition]) -> list[Transition]:
        """Transitions so early in a long run that pooling has merged them with the opening fall."""
        if self.depth == 1 or self.start > 0:
            return []
        hidden = self.track.steps[self.bins[UNRESOLVED_BINS, -1]]
        limit = later[0].start if later else np.inf
        closer = View(self.track, 0, (UNRESOLVED_BINS + CONTEXT_BINS) * self.depth)
        return [
            t for t in closer.transitions() if t.at < hidden and t.end <= limit and not t.unfinished
        ]


def mark_rate_changes(
    transitions: list[Transition], rate_changes: Sequence[float], epoch_ends: Sequence[float] = ()
) -> list[Transition]:
    """Flag those that began at a known jump of the learning rate."""

    def coincides(transition: Transition, known: Sequence[float]) -> bool:
        lead = (transition.end - transition.start) / 2  # `start` is a tenth of the way in.
        return any(transition.start - lead <= step <= transition.end for step in known)

    return [
        replace(
            t, at_rate_change=coincides(t, rate_changes), at_epoch_boundary=coincides(t, epoch_ends)
        )
        for t in transitions
    ]


def to_numbers(values: Any, what: str) -> Floats:
    """One float a reading, from a list, range, array, column or tensor. None becomes NaN."""
    if isinstance(values, list | tuple):
        values = [value.item() if hasattr(value, "detach") else value for value in values]
    array = to_numpy(values, f"the {what}")
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise InputError(f"the {what} must be one number a reading, not of shape {array.shape}")
    try:
        return array.astype(
            np.float64, casting="same_kind" if array.dtype.kind == "c" else "unsafe"
        )
    except (TypeError, ValueError) as error:
        raise InputError(f"the {what} must be real numbers: {error}") from None
