"""Whether a run's latest readings are further behind than its own setbacks can explain."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from phasescope.analysis.quality.differences import DEVIATIONS, MARGIN, valley, wavering
from phasescope.core.arrays import Floats

RECENT = 40  # The size of a run's setbacks is read from this many readings.
# The best level is the mean of a stretch: a quarter of a short run, so that a brief peak counts.
LEVEL_SHARE = 0.25
SHORTEST_LEVEL, LONGEST_LEVEL = 2, 8
# A setback often spans two snapshots and seldom three, so a call on two needs twice as much.
SELDOM_SPANNED, HASTE = 3, 2.0


def has_sunk(costs: Floats, count: int, tail: float) -> bool:
    """Whether the last `count` costs lie above the best level by more than the run wavers.

    Setbacks have long tails, so they are taken to be exponential. Then `count` of them in a row
    exceed x times their scale with the probability exp(−count·x), which is set to `tail`.
    """
    earlier, latest = costs[:-count], costs[-count:]
    stretch = min(max(int(LEVEL_SHARE * len(earlier)), SHORTEST_LEVEL), LONGEST_LEVEL, len(earlier))
    level = sliding_window_view(earlier, stretch).mean(axis=1).min()
    # A run that is on its way back is credited with as much recovery again.
    behind = latest.min() - level - (latest.max() - latest[-1])
    scale, caution = _scale(costs[-RECENT:]), 1.0
    if count < SELDOM_SPANNED:
        # A run that has only improved so far has no scatter, but its pace varies all the same.
        scale, caution = max(scale, wavering(earlier[-RECENT:]) / DEVIATIONS), HASTE
    return bool(behind > caution * (MARGIN + scale * -math.log(tail) / count))


def _scale(costs: Floats) -> float:
    """The scatter about the `valley`. One spike may at most double it, or it would hide a fault."""
    residuals = costs - valley(costs)
    calm = np.delete(costs, residuals.argmax())
    return float(min(residuals.std(), 2 * np.std(calm - valley(calm))))
