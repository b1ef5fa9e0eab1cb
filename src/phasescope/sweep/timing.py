"""When transitions come, given that some runs end before theirs does."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from phasescope.analysis.wording import step
from phasescope.arrays import Floats
from phasescope.history import Curve

# The paper's rule averages R² over this many readings before it compares it with the threshold.
READINGS = 3
CONFIDENCE = 0.95
_ROUNDING = 1e-9  # A product such as 15/16 · 14/15 · … · 8/9 must count as one half.


@dataclass(frozen=True)
class Timing:
    """The Kaplan–Meier median of the time of transition. None means later than any run could show.

    Attributes:
        runs: How many runs there were.
        transitioned: How many had a transition. The rest are censored at their last step.
        median: The first time by which half of the runs are estimated to have had theirs.
        low: The start of the median's 95% interval.
        high: Its end.
    """

    runs: int
    transitioned: int
    median: float | None
    low: float | None
    high: float | None

    def describe(self) -> str:
        """The median and its interval in words, such as "52 (31 to 108)"."""
        median = "not reached" if self.median is None else step(self.median)
        if self.low is None:
            return median
        if self.high is None:
            return f"{median} ({step(self.low)} or later)"
        return f"{median} ({step(self.low)} to {step(self.high)})"


def kaplan_meier(times: Sequence[float | None], ends: Sequence[float]) -> Timing:
    """The timing of runs whose transitions came at `times`, or had not by their `ends` (None).

    The interval is Brookmeyer and Crowley's: the times at which the log-log band of the survival
    curve holds one half. The median is withheld unless half of the runs had a transition.
    """
    from scipy.stats import CensoredData, ecdf

    seen = [time for time in times if time is not None]
    if not seen:
        return Timing(len(times), 0, None, None, None)
    unseen = [end for time, end in zip(times, ends, strict=True) if time is None]
    survival = ecdf(CensoredData(uncensored=seen, right=unseen)).sf
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # The band is undefined at 0 and 1.
        band = survival.confidence_interval(CONFIDENCE, method="log-log")

    def first_at_half(shares: Floats) -> float | None:
        reached = survival.quantiles[shares <= 0.5 + _ROUNDING]
        return float(reached[0]) if len(reached) else None

    none_left = survival.probabilities == 0
    # Once every run has gone, the band closes, unless all by chance falling short of the median
    # (probability 2⁻ⁿ) is itself too likely to rule out.
    closes = 0.5 ** len(times) <= (1 - CONFIDENCE) / 2
    return Timing(
        runs=len(times),
        transitioned=len(seen),
        median=first_at_half(survival.probabilities) if 2 * len(seen) >= len(times) else None,
        low=first_at_half(np.where(none_left, 0, band.low.probabilities)),
        high=first_at_half(np.where(none_left, 0, band.high.probabilities)) if closes else None,
    )


def first_passage(curve: Curve, threshold: float) -> float | None:
    """The paper's rule: the first step at which the mean of the last three values is above."""
    if len(curve.values) < READINGS:
        return None
    means = np.convolve(curve.values, np.full(READINGS, 1 / READINGS), mode="valid")
    passed = curve.steps[READINGS - 1 :][means > threshold]
    return float(passed[0]) if len(passed) else None
