"""When transitions come, given that some runs end before theirs does."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from phasescope.analysis.rule import first_passage
from phasescope.core.arrays import Floats
from phasescope.core.wording import time

__all__ = ["FEWEST_RUNS", "Timing", "first_passage", "kaplan_meier"]

CONFIDENCE = 0.95
FEWEST_RUNS = 6
"""With fewer runs, all fall on one side of the true median over 5% of the time: no interval."""
_TAIL = (1 - CONFIDENCE) / 2
_ROUNDING = 1e-9  # A product such as 15/16 · 14/15 · … · 8/9 must count as one half.


@dataclass(frozen=True)
class Timing:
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

    def describe(self) -> str:
        """The median and its interval in words, such as "52 (31 to 108)"."""
        median = "not reached" if self.median is None else time(self.median, 2)
        if self.low is None:
            return median
        if self.high is None:
            return f"{median} ({time(self.low, 2)} or later)"
        return f"{median} ({time(self.low, 2)} to {time(self.high, 2)})"


def kaplan_meier(times: Sequence[float | None], ends: Sequence[float]) -> Timing:
    """The timing of runs whose transitions came at `times`, or had not by their `ends` (None).

    The median is withheld unless half of the runs had a transition. The interval holds the times at
    which one half lies in the beta product band of the survival curve (Fay, Brittain and Proschan,
    2013). Without censoring that is the exact binomial interval, so it also holds for few runs.
    """
    seen = np.array([at is not None for at in times])
    if not seen.any():
        return Timing(len(times), 0, None, None, None)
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
    return Timing(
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
