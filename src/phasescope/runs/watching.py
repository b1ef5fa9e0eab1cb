"""Analysing a run while it is being recorded."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from phasescope.arrays import Floats
from phasescope.probe import Probe
from phasescope.runs.run import Run

if TYPE_CHECKING:
    from phasescope.transitions import Transition, Watcher


class Watching:
    """Hears all that a `Recorder` writes, just after it is written, and calls the user's hooks.

    Args:
        path: The run folder. After a resume it already holds the earlier part of the run.
        unit: What a step is called.
        probes: The probe of each layer. The recorder fills it in before the first `record`.
        on_event: Called once for each event.
        on_transition: Called once for each transition, as soon as it is confirmed.

    Attributes:
        surely_worse: Whether the run is surely worse than it was at its best.
    """

    def __init__(
        self,
        path: Path,
        unit: str,
        probes: Mapping[str, Probe],
        on_event: Callable[[Any], object] | None = None,
        on_transition: "Callable[[Transition], object] | None" = None,
    ) -> None:
        self.surely_worse = False
        self._path, self._unit, self._probes = path, unit, probes
        self._on_event, self._on_transition = on_event, on_transition
        self._watcher: Watcher | None = None

    def log(self, step: float, scalars: Mapping[str, float]) -> None:
        """Take one step's scalars. Those that were not finite are NaN."""

    def record(self, step: float, snapshots: Mapping[str, Floats]) -> None:
        """Take one step's snapshot of each layer."""
        first = next(iter(snapshots.values()))
        if self._on_transition is None or not np.isfinite(first).all():
            return
        if self._watcher is None:
            from phasescope.transitions import Watcher

            # After a resume, catch up in silence: earlier transitions have been announced.
            self._watcher, run = Watcher(), Run(self._path)
            for earlier in run.steps[:-1]:
                if np.isfinite(snapshot := run.at(earlier)).all():
                    self._watcher.update(earlier, snapshot)
        for transition in self._watcher.update(step, first):
            self._on_transition(transition)

    def rewind(self) -> None:
        """Forget what was heard, since the folder's past has changed."""
        self._watcher = None

    def close(self) -> None:
        """Finish, once the last step has been written."""
