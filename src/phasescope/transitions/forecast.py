"""Foreseeing a jump of a score from the slow exponential rise that comes before it.

Ordinary learning is fastest at the start, so its score is never more than twice its mean so far. A
score on its way to a jump outgrows that. docs/evidence.md has the measurements.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logit

from phasescope.core.arrays import Floats
from phasescope.core.errors import InputError
from phasescope.transitions.findings import MIN_READINGS

# A jump is timed by when the score passes this.
_HALFWAY = 0.5
# Scores that go nowhere wander below this.
_LOWEST_SIGN = 0.04
# Times its mean so far. A score on a straight line from zero reaches 2, and noise adds to that.
_OUTGROWN = 2.5
# The time left until the jump, in units of what an exponential would take: least, likeliest, most.
_TIME_LEFT = np.array([0.15, 0.5, 1.5])


@dataclass(frozen=True)
class Forecast:
    """A jump that a score is heading for. Times are in the curve's own steps.

    Attributes:
        at: When the score is likeliest to pass halfway from chance to 1.
        interval: The earliest and the latest time for that, right about four times in five.
    """

    at: float
    interval: tuple[float, float]


def forecast(steps: ArrayLike, values: ArrayLike, *, chance: float = 0.0) -> Forecast | None:
    """The jump that a score from 0 to 1 is heading for, or None if it shows no sign of one.

    A score that has already passed halfway has no forecast. Nor has one with under 12 readings in
    the later half of its time, however closely its first moments were read.

    Args:
        steps: The time of each reading, strictly increasing.
        values: A score such as an R² or an accuracy. Readings that are not finite are left out.
        chance: The score of a model that knows nothing, such as 0.1 for accuracy on ten classes.
    """
    times, scores = _readings(steps, values, chance)
    if len(times) < MIN_READINGS:
        return None
    elapsed = times - times[0]
    later, held = elapsed >= elapsed[-1] / 2, np.minimum(scores[1:], scores[:-1])
    if later.sum() < MIN_READINGS or max(held.max(), scores[-1]) >= _HALFWAY:
        return None
    levels = np.r_[0, 0, np.median([scores[:-2], scores[1:-1], scores[2:]], axis=0)]
    areas = np.r_[0, np.cumsum(np.diff(times) * (scores[1:] + scores[:-1]) / 2)]
    signs = (levels >= _LOWEST_SIGN) & (levels * elapsed > _OUTGROWN * areas)
    # The rise comes with pauses, so a sign stands until the run is twice as old.
    if levels[-1] < _LOWEST_SIGN or not signs[later].any():
        return None
    # An exponential grows by a factor of e in the time that is its area over its level.
    left = max(-logit(levels[-1]) * areas[-1] / levels[-1], times[-1] - times[-2])
    earliest, at, latest = (times[-1] + _TIME_LEFT * left).tolist()
    return Forecast(at, (earliest, latest))


def _readings(steps: ArrayLike, values: ArrayLike, chance: float) -> tuple[Floats, Floats]:
    """The finite readings, with the score rescaled so that chance and below are 0."""
    times, scores = np.asarray(steps, dtype=np.float64), np.asarray(values, dtype=np.float64)
    if times.ndim != 1 or times.shape != scores.shape:
        raise InputError(
            f"a forecast needs one value for each step, not {scores.shape} for {times.shape}"
        )
    if not (np.isfinite(times).all() and (np.diff(times) > 0).all()):
        raise InputError("the steps must be finite and strictly increasing; sort the readings")
    if not 0 <= chance < 1:
        raise InputError(f"chance must be at least 0 and below 1, not {chance}")
    finite = np.isfinite(scores)
    if (highest := scores[finite].max(initial=0)) > 1 + 1e-6:
        raise InputError(
            f"a forecast is for a score from 0 to 1, and this one reaches {highest:g}; "
            "divide a percentage by 100"
        )
    return times[finite], np.maximum(scores[finite] - chance, 0) / (1 - chance)
