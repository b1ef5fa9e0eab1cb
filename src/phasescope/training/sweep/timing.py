"""When transitions come: in each run, and in the median of runs that may end before theirs."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import numpy as np

from phasescope.analysis.measurements import Measurements
from phasescope.core.arrays import Floats
from phasescope.core.atomic import write_atomically
from phasescope.recording import Run
from phasescope.training.order_parameter import OrderParameter
from phasescope.training.sweep.stopping import largest_transition

_FILE = Path("derived", "outcome.json")
# Raise this when the detector's answers change, so that one table never mixes two detectors.
_VERSION = 5

CONFIDENCE = 0.95
FEWEST_RUNS = 6
"""With fewer runs, all fall on one side of the true median over 5% of the time: no interval."""
_TAIL = (1 - CONFIDENCE) / 2
_ROUNDING = 1e-9  # A product such as 15/16 · 14/15 · … · 8/9 must count as one half.


@dataclass(frozen=True)
class RunTimes:
    """The times of one finished run, in epochs. None means that it had not happened by `end`.

    Attributes:
        end: The last snapshot.
        transition: The detector's transition in which the order parameter rose. In a run without an
            order parameter, its largest.
        passage: When the order parameter's R² passed its threshold, by the paper's rule.
        order_parameter: That latent's name and threshold, if the probe has one.
        steps: The time of each snapshot.
        r2: The order parameter's R² at each of them, if there is one.
        version: Which version of the detector measured it.
        largest: The detector's largest transition, which owes nothing to the order parameter.
    """

    end: float
    transition: float | None
    passage: float | None
    order_parameter: tuple[str, float] | None
    steps: list[float]
    r2: list[float]
    version: int = 1
    largest: float | None = None

    @classmethod
    def of(cls, run: Run) -> Self:
        """Measure a run with the analyzer that also makes its own report, so that both agree."""
        history = run.history()
        measured = Measurements(history)
        measured.catch_up(history, thorough=False)
        largest, order = largest_transition(measured.detection), OrderParameter.of(measured)
        main = order.rose_in(measured.detection.transitions) if order else largest
        measured.save()
        return cls(
            end=run.steps[-1],
            transition=main.at if main else None,
            passage=order.passage if order else None,
            order_parameter=(order.latent, order.level) if order else None,
            steps=list(run.steps),
            r2=order.r2.values.round(4).tolist() if order else [],
            version=_VERSION,
            largest=largest.at if largest else None,
        )

    @property
    def is_current(self) -> bool:
        """Whether these times come from this version of the detector."""
        return self.version == _VERSION

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        """The times saved in a run folder, or None if the run is not known to be finished."""
        try:
            fields = json.loads((folder / _FILE).read_bytes())
            order_parameter = fields.pop("order_parameter")
            fields.setdefault("largest", fields["transition"])  # Up to version 4, they were one.
            return cls(**fields, order_parameter=order_parameter and tuple(order_parameter))
        except (OSError, ValueError, TypeError, KeyError, AttributeError):
            return None

    def save(self, folder: Path) -> None:
        """Mark the run in `folder` as finished."""
        write_atomically(folder / _FILE, json.dumps(asdict(self)))


@dataclass(frozen=True)
class MedianTime:
    """The Kaplan–Meier median of the time of transition. None means later than any run could show.

    Attributes:
        runs: How many runs there were.
        transitioned: How many had a transition. The rest are censored at their last step.
        median: The first time by which half of the runs are estimated to have had theirs.
        low: The start of the median's 95% interval. Under six runs give no interval.
        high: Its end.
    """

    runs: int
    transitioned: int
    median: float | None
    low: float | None
    high: float | None


def kaplan_meier(times: Sequence[float | None], ends: Sequence[float]) -> MedianTime:
    """The timing of runs whose transitions came at `times`, or had not by their `ends` (None).

    The median is withheld unless half of the runs had a transition. The interval holds the times at
    which one half lies in the beta product band of the survival curve (Fay, Brittain and Proschan,
    2013). Without censoring that is the exact binomial interval, so it also holds for few runs.
    """
    seen = np.array([at is not None for at in times])
    if not seen.any():
        return MedianTime(len(times), 0, None, None, None)
    last = np.array([end if at is None else at for at, end in zip(times, ends, strict=True)])
    order = np.lexsort((~seen, last))  # At equal times, transitions come before ends.
    last, seen, at_risk = last[order], seen[order], np.arange(len(times), 0, -1.0)

    def first_at_half(shares: Floats) -> float | None:
        reached = last[shares <= 0.5 + _ROUNDING]
        return float(reached[0]) if len(reached) else None

    # Each transition multiplies the share still waiting by a Beta(at risk, 1) variable. The band's
    # lower edge takes one more factor, as if the next transition were just about to come.
    moments = np.array([[1], [2]])
    upper = np.cumprod(np.where(seen, at_risk / (at_risk + moments), 1), axis=1)
    lower = upper * (at_risk - 1) / (at_risk - 1 + np.where(at_risk > 1, moments, 1))
    survival = np.cumprod(np.where(seen, 1 - 1 / at_risk, 1), dtype=np.float64)
    return MedianTime(
        runs=len(times),
        transitioned=int(seen.sum()),
        median=first_at_half(survival) if 2 * seen.sum() >= len(times) else None,
        low=first_at_half(_quantile(_TAIL, *lower)) if len(times) >= FEWEST_RUNS else None,
        high=first_at_half(_quantile(1 - _TAIL, *upper)),
    )


def _quantile(share: float, mean: Floats, mean_square: Floats) -> Floats:
    """Of the beta distributions with these moments. A mean of 0 or 1 is its own quantile."""
    from scipy.special import betaincinv

    with np.errstate(divide="ignore", invalid="ignore"):
        size = (mean - mean_square) / (mean_square - mean**2)
    inside = (mean > 0) & (mean < 1)
    return np.where(inside, betaincinv(mean * size, (1 - mean) * size, share), mean)
