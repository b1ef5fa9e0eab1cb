"""Confirm transitions while a run is still going."""

from typing import Any

from phasescope.core.arrays import to_matrix
from phasescope.core.history import History
from phasescope.transitions.findings import Transition


class Watcher:
    """Takes snapshots one at a time, and reports each transition once, when it has lasted.

    It holds a sketch of each snapshot, and no snapshot. `Recorder(on_event=...)` reports much more.

    Attributes:
        transitions: All that have been confirmed so far.
    """

    def __init__(self) -> None:
        # The analyzer lies above this package, which offers this class only as a way in.
        from phasescope.analysis.lookout import ShapeLookout

        self.transitions: list[Transition] = []
        self._lookout = ShapeLookout(History("run"))

    def update(self, step: float, embeddings: Any) -> list[Transition]:
        """Add the N×d snapshot at `step`, and return the transitions that it confirms."""
        confirmed = self._lookout.update(step, to_matrix(embeddings))
        self.transitions += confirmed
        return confirmed
