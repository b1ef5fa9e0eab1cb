"""Foreseeing a jump of a score from the slow exponential rise that comes before it.

Ordinary learning is fastest at the start, so its score at most doubles when the time doubles. A
score on its way to a jump grows faster than that, and its log-odds follow a straight line.
docs/evidence.md has the measurements behind the constants.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from phasescope.core.arrays import Floats
from phasescope.core.errors import InputError
from phasescope.transitions.findings import MIN_READINGS

# A jump is timed by when the score passes this.
_HALFWAY = 0.5
# Scores that go nowhere wander below the first level. Below the second, a score is only noise.
_LOWEST_SIGN, _LOWEST_SCORE = 0.04, 0.005
# Over the later half of the run, a score on a straight line from zero grows by a factor of 2.
_GROWTH = 2.3
# The time left until the jump, in units of what the line predicts: least, likeliest and most.
_TIME_LEFT = np.array([0.25, 0.7, 3.0])


@dataclass(frozen=True)
class Forecast:
    """A jump that a score is heading for. Times are in the curve's own steps.

    Attributes:
        at: When the score is likeliest to pass halfway from chance to 1.
        interval: The earliest and the latest time for that, right about two times in three.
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
    duration = times[-1] - times[0]
    shares = (times - times[0]) / duration
    later, held = shares >= 1 / 2, np.minimum(scores[1:], scores[:-1])
    if later.sum() < MIN_READINGS or max(held.max(), scores[-1]) >= _HALFWAY:
        return None
    log_odds = logit(scores[later].clip(_LOWEST_SCORE, 1 - _LOWEST_SCORE))
    slope, end = np.polyfit(shares[later] - 1, log_odds, 1)
    noise = np.exp(np.std(log_odds - slope * shares[later]))  # As a factor of the score.
    level, halfway_level = expit([end, end - slope / 2])
    # A line overshoots a score that has begun to level off, so the last readings must agree.
    reached = min(level, float(np.median(scores[-3:])))
    is_recovering = reached <= noise * _best_earlier_level(shares, scores)
    if reached < _LOWEST_SIGN or is_recovering or level <= noise * _GROWTH * halfway_level:
        return None
    left = max(-end / slope * duration, times[-1] - times[-2])
    earliest, at, latest = (times[-1] + _TIME_LEFT * left).tolist()
    return Forecast(at, (earliest, latest))


def _readings(steps: ArrayLike, values: ArrayLike, chance: float) -> tuple[Floats, Floats]:
    """The finite readings, with the score rescaled so that chance is 0."""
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
    return times[finite], (scores[finite] - chance) / (1 - chance)


def _best_earlier_level(shares: Floats, scores: Floats) -> float:
    """The highest median score in any of the run's first four eighths."""
    eighths = np.split(scores, np.searchsorted(shares, np.arange(1, 5) / 8))[:4]
    return float(max(np.median(part) for part in eighths if len(part)))
