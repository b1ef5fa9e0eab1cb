"""What a sweep keeps of each run: a few times and one curve, small enough to hold thousands."""

import json
from dataclasses import asdict, dataclass
from functools import cached_property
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
# Running the detector costs more than an epoch of a small model, so it is asked now and then.
SNAPSHOTS_BETWEEN_CHECKS = 20


@dataclass(frozen=True)
class Outcome:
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
        probe, largest = run.probe, largest_transition(run)
        r2 = [order_r2(z, probe) for z in run] if probe.order_parameter else []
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


def largest_transition(run: Run) -> Transition | None:
    """What the detector takes for the main event of a run."""
    detection, _ = search_snapshots(run.history())
    return max(detection.transitions, key=lambda transition: transition.size, default=None)


def order_r2(embeddings: Floats, probe: Probe) -> float:
    """The linear R² of the probe's order parameter, to the four places that a chart needs."""
    assert probe.order_parameter
    rows = example_rows(probe, len(embeddings))
    return round(linear_r2(embeddings[rows], probe.latents[probe.order_parameter[0]][rows]), 4)


def _passage(steps: list[float], r2: list[float], probe: Probe) -> float | None:
    if not probe.order_parameter:
        return None
    return first_passage(Curve(np.array(steps), np.array(r2)), probe.order_parameter[1])


class StopRule:
    """Ends a run `delay` epochs after both the detector and the R² rule have seen its transition.

    Stopping on either alone would censor the other's time just when it was about to come. The
    answer depends only on the snapshots on disk, so a resumed run stops where a whole one does.
    """

    def __init__(self, folder: Path, delay: float) -> None:
        self._folder, self._delay = folder, delay
        self._r2: dict[float, float] = {}

    @cached_property
    def _probe(self) -> Probe:
        return Run(self._folder).probe

    def __call__(self, step: float, embeddings: Floats) -> bool:
        return self.is_met()

    def is_met(self) -> bool:
        """Whether the run should end at its last snapshot."""
        run = Run(self._folder)
        if len(run) % SNAPSHOTS_BETWEEN_CHECKS != 1:
            return False
        step = run.steps[-1]
        if self._probe.order_parameter:
            for new in set(run.steps) - self._r2.keys():
                self._r2[new] = order_r2(run.at(new), self._probe)
            passage = _passage(run.steps, [self._r2[known] for known in run.steps], self._probe)
            if passage is None or step < passage + self._delay:
                return False
        largest = largest_transition(run)
        return largest is not None and not largest.unfinished and step >= largest.end + self._delay
