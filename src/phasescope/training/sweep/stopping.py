"""Ending a run of a sweep once its transition is over."""

from pathlib import Path

from phasescope.analysis.monitor import Monitor
from phasescope.core.arrays import Floats
from phasescope.core.history import History
from phasescope.recording import Run
from phasescope.training.order_parameter import OrderParameter
from phasescope.transitions import Detection, Transition

# Running the detector costs more than an epoch of a small model, so a run is checked now and then.
SNAPSHOTS_BETWEEN_CHECKS = 20


class StopRule:
    """Ends a run at the first check that is `delay` epochs past its transition.

    Where the probe has an order parameter, that means past the R² rule, which fires after the shape
    has changed: stopping on the detector would censor the R² rule just when it was about to fire.
    The answer depends only on the snapshots, so a resumed run stops where a whole one does.
    """

    def __init__(self, folder: Path, delay: float) -> None:
        self._folder, self._delay = folder, delay
        self._snapshots = 0
        self._monitor = Monitor(History(folder.name), kinds=())

    def __call__(self, step: float, embeddings: Floats) -> bool:
        """Take note of one more snapshot, and say whether to stop at it."""
        self._snapshots = self._snapshots + 1 if self._snapshots else len(Run(self._folder))
        return _is_checked(self._snapshots) and self.is_met(Run(self._folder))

    def is_met(self, run: Run) -> bool:
        """Whether the run should end at its last snapshot."""
        if not _is_checked(len(run)):
            return False
        self._monitor.follow([run.history()])
        measured = self._monitor.layers[0]
        if order := OrderParameter.of(measured):
            since = order.passage
        else:
            largest = largest_transition(measured.detection)
            since = largest.end if largest and not largest.unfinished else None
        met = since is not None and run.steps[-1] >= since + self._delay
        if met:
            measured.save()
        return met


def largest_transition(detection: Detection) -> Transition | None:
    """The main event of a run that has no order parameter."""
    return max(detection.transitions, key=lambda transition: transition.size, default=None)


def _is_checked(snapshots: int) -> bool:
    return snapshots % SNAPSHOTS_BETWEEN_CHECKS == 1
