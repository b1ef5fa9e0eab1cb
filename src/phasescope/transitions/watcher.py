"""Confirm transitions while a run is still going."""

from typing import Any

import numpy as np

from phasescope.arrays import Floats, to_matrix
from phasescope.errors import InputError
from phasescope.geometry.procrustes import shape_sketch, sketch_map
from phasescope.transitions.definition import LASTING_SHARE
from phasescope.transitions.embeddings import detect
from phasescope.transitions.findings import Transition
from phasescope.transitions.track import MIN_READINGS

CAPACITY = 256  # Sketches kept, 16 MB. When they are full, every other one is let go.
GROWTH = 0.06  # The share by which a run grows between looks: about 50 looks in 200 snapshots.
CONFIRMED = 3.0  # Evidence. It exceeds that for a finished run, since each look is one more test.
MIN_HELD = 4  # Snapshots for which a change must have held.


class Watcher:
    """Takes snapshots one at a time, and reports each transition once, when it has lasted.

    Attributes:
        transitions: All that have been confirmed so far.
    """

    def __init__(self) -> None:
        self.transitions: list[Transition] = []
        self._steps: list[float] = []
        self._sketches: list[Floats] = []
        self._latest = -np.inf
        self._seen, self._stride, self._until_look = 0, 1, MIN_READINGS

    def update(self, step: float, embeddings: Any) -> list[Transition]:
        """Add the N×d snapshot at `step`, and return the transitions that it confirms."""
        if not self._latest < step < np.inf:
            raise InputError(f"step {step} comes after step {self._latest}; steps must increase")
        snapshot = to_matrix(embeddings)
        self._latest, self._seen = step, self._seen + 1
        if (self._seen - 1) % self._stride:
            return []
        self._keep(step, shape_sketch(snapshot))
        self._until_look -= 1
        if self._until_look > 0:
            return []
        self._until_look = max(int(GROWTH * len(self._steps)), 1)
        found = detect(self._steps, sketch_map(np.stack(self._sketches))).transitions
        confirmed = [t for t in found if self._is_confirmed(t) and self._is_new(t)]
        self.transitions += confirmed
        return confirmed

    def _keep(self, step: float, sketch: Floats) -> None:
        if len(self._steps) == CAPACITY:
            del self._steps[1::2], self._sketches[1::2]
            self._stride *= 2
        self._steps.append(step)
        self._sketches.append(sketch)

    def _is_confirmed(self, transition: Transition) -> bool:
        held = sum(step > transition.end for step in self._steps)
        lasted = held >= max(MIN_HELD, LASTING_SHARE * len(self._steps))
        return lasted and not transition.unfinished and transition.evidence >= CONFIRMED

    def _is_new(self, transition: Transition) -> bool:
        return all(
            transition.start >= old.end or transition.end <= old.start for old in self.transitions
        )
