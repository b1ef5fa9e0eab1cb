"""Confirm transitions while a run is still going."""

from typing import Any

import numpy as np

from phasescope.arrays import Floats, to_matrix
from phasescope.geometry.procrustes import shape_sketch, sketch_map
from phasescope.transitions.detector import detect
from phasescope.transitions.findings import Transition


class Watcher:
    """Takes snapshots one at a time, and reports each transition once."""

    def __init__(self) -> None:
        self.transitions: list[Transition] = []
        self._steps: list[float] = []
        self._sketches: list[Floats] = []

    def update(self, step: float, embeddings: Any) -> list[Transition]:
        """Add an N×d snapshot, and return the transitions that it confirms."""
        self._steps.append(step)
        self._sketches.append(shape_sketch(to_matrix(embeddings)))
        if len(self._steps) % 4:
            return []
        found = detect(self._steps, sketch_map(np.stack(self._sketches))).transitions
        new = [t for t in found if all(t.start > old.end for old in self.transitions)]
        self.transitions += new
        return new
