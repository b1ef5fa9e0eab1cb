"""What a sweep keeps of each run: a few times and one curve, small enough to hold thousands."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import numpy as np

from phasescope.analysis.sample import example_rows
from phasescope.analysis.search import search_snapshots
from phasescope.arrays import Floats
from phasescope.atomic import write_atomically
from phasescope.geometry.regression import linear_r2
from phasescope.history import Curve
from phasescope.probe import Probe
from phasescope.runs import Run
from phasescope.sweep.timing import first_passage
from phasescope.transitions import Transition

_FILE = Path("derived", "outcome.json")
# Running the detector costs more than an epoch of a small model, so a run is checked now and then.
SNAPSHOTS_BETWEEN_CHECKS = 20


@dataclass(frozen=True)
class RunTimes:
    """The times of one finished run, in epochs. None means that it had not happened by `end`.

    Attributes:
        end: The last snapshot.
        transition: The detector's largest transition, found without labels.
        passage: When the order parameter's R² passed its threshold, by the paper's rule.
        order_parameter: That latent's name and threshold, if the probe has one.
        steps: The time of each snapshot.
        r2: The order parameter's R² at each of them, if there is one.
    """

    end: float
    transition: float | None
    passage: float | None
    order_parameter: tuple[str, float] | None
    steps: list[float]
    r2: list[float]

    @classmethod
    def of(cls, run: Run) -> Self:
        """Measure a run from its snapshots."""
        probe, largest = run.probe, _largest_transition(run)
        r2 = _r2_curve(run, probe)
        return cls(
            end=run.steps[-1],
            transition=largest.at if largest else None,
            passage=_passage(run.steps, r2, probe),
            order_parameter=probe.order_parameter,
            steps=list(run.steps),
            r2=r2,
        )

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        """The outcome saved in a run folder, or None if it has to be measured (again)."""
        try:
            fields = json.loads((folder / _FILE).read_bytes())
            order_parameter = fields.pop("order_parameter")
            return cls(**fields, order_parameter=order_parameter and tuple(order_parameter))
        except (OSError, ValueError, TypeError, KeyError, AttributeError):
            return None

    def save(self, folder: Path) -> None:
        """Mark the run in `folder` as finished."""
        write_atomically(folder / _FILE, json.dumps(asdict(self)))


def _largest_transition(run: Run) -> Transition | None:
    """What the detector takes for the main event of a run."""
    detection, _ = search_snapshots(run.history())
    return max(detection.transitions, key=lambda transition: transition.size, default=None)


def _r2_curve(snapshots: Iterable[Floats], probe: Probe) -> list[float]:
    """The linear R² of the probe's order parameter, to the four places that a chart needs."""
    if not probe.order_parameter:
        return []
    latent = probe.latents[probe.order_parameter[0]]
    rows = example_rows(probe, len(latent))
    return [round(linear_r2(z[rows], latent[rows]), 4) for z in snapshots]


def _passage(steps: list[float], r2: list[float], probe: Probe) -> float | None:
    if not probe.order_parameter:
        return None
    return first_passage(Curve(np.array(steps), np.array(r2)), probe.order_parameter[1])


class StopRule:
    """Ends a run at the first check that is `delay` epochs past its transition.

    Where the probe has an order parameter, that means past the R² rule, which fires after the shape
    has changed: stopping on the detector would censor the R² rule just when it was about to fire.
    The answer depends only on the snapshots, so a resumed run stops where a whole one does.
    """

    def __init__(self, folder: Path, delay: float) -> None:
        self._folder, self._delay = folder, delay
        self._snapshots = 0
        self._r2: list[float] = []

    def __call__(self, step: float, embeddings: Floats) -> bool:
        """Take note of one more snapshot, and say whether to stop at it."""
        self._snapshots = self._snapshots + 1 if self._snapshots else len(Run(self._folder))
        return _is_checked(self._snapshots) and self.is_met(Run(self._folder))

    def is_met(self, run: Run) -> bool:
        """Whether the run should end at its last snapshot."""
        if not _is_checked(len(run)):
            return False
        probe = run.probe
        if probe.order_parameter:
            self._r2 += _r2_curve(run[len(self._r2) :], probe)
            since = _passage(run.steps, self._r2, probe)
        else:
            largest = _largest_transition(run)
            since = largest.end if largest and not largest.unfinished else None
        return since is not None and run.steps[-1] >= since + self._delay


def _is_checked(snapshots: int) -> bool:
    return snapshots % SNAPSHOTS_BETWEEN_CHECKS == 1


Outcome = RunTimes
"""Another name for `RunTimes`, which released programs import."""
