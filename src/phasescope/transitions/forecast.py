"""Foreseeing a jump of a score from the slow exponential rise that comes before it.

Ordinary learning is fastest at the start, so its score at most doubles when the time doubles. A
score on its way to a jump grows faster than that, and its log-odds follow a straight line.
docs/evidence.md has the measurements behind the constants.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from phasescope.core.arrays import Floats
from phasescope.core.errors import InputError

FORECAST_READINGS = 20
"""The fewest readings from which a forecast is made. Half must lie in the later half of the run,
so the closely spaced readings of a run's first moments do not bring a forecast sooner."""

# A jump is timed by when the score passes this.
_HALFWAY = 0.5
# Scores that go nowhere wander below the first level. Below the second, a score is only noise.
_LOWEST_SIGN, _LOWEST_SCORE = 0.04, 0.005
# Over the later half of the run, a score on a straight line from zero grows by a factor of 2.
_GROWTH = 2.3
# The fitted growth must keep this share of the earlier rate, or the score is levelling off.
_KEPT_PACE = 1 / 3
# The score must be this many times its best level in the earlier half, or it is only recovering.
_NEW_HIGH = 1.5
# The time left until the jump, in units of what the line predicts: least, likeliest and most.
_TIME_LEFT = np.array([0.25, 0.7, 3.0])
# Longer curves are averaged down to this many points, as the fit compares every two of them.
_FITTED_POINTS = 32


@dataclass(frozen=True)
class Forecast:
    """A jump that a score is heading for. Times are in the curve's own steps.

    Attributes:
        at: When the score is likeliest to pass halfway from chance to 1.
        interval: The earliest and the latest time for that, meant to be right 80% of the time.
    """

    at: float
    interval: tuple[float, float]


class _Line(NamedTuple):
    """Log-odds against the share of the run: the value at its end, the slope and the noise."""

    end: float
    slope: float
    noise: float


def forecast(steps: ArrayLike, values: ArrayLike, *, chance: float = 0.0) -> Forecast | None:
    """The jump that a score from 0 to 1 is heading for, or None if it shows no sign of one.

    A score that has already passed halfway has no forecast, nor has one of under 20 readings.

    Args:
        steps: The time of each reading, strictly increasing.
        values: A score such as an R² or an accuracy. Readings that are not finite are left out.
        chance: The score of a model that knows nothing, such as 0.1 for accuracy on ten classes.
    """
    times, scores = _readings(steps, values, chance)
    if not _can_tell(times, scores):
        return None
    duration = times[-1] - times[0]
    shares = (times - times[0]) / duration
    log_odds = logit(np.clip(scores, _LOWEST_SCORE, 1 - _LOWEST_SCORE))
    before, line = (_fit(shares[half], log_odds[half]) for half in _halves(times))
    level, halfway_level = expit([line.end, line.end - line.slope / 2])
    # A line overshoots a score that has begun to level off, so the last readings must agree.
    reached = min(level, float(np.median(scores[-3:])))
    if not (
        reached >= max(_LOWEST_SIGN, _NEW_HIGH * _best_earlier_level(shares, scores))
        and np.log(level / halfway_level) > np.log(_GROWTH) + line.noise
        and line.slope > _KEPT_PACE * before.slope
    ):
        return None
    left = max(-line.end / line.slope * duration, times[-1] - times[-2])
    earliest, at, latest = (times[-1] + _TIME_LEFT * left).tolist()
    return Forecast(at, (earliest, latest))


def can_forecast(steps: ArrayLike, values: ArrayLike, *, chance: float = 0.0) -> bool:
    """Whether the question arises: there are enough readings, and the score is not yet halfway."""
    return _can_tell(*_readings(steps, values, chance))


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


def _halves(times: Floats) -> tuple[slice, slice]:
    """The readings of the run's earlier half, less its unsettled first eighth, and of the later."""
    settled, middle = times[0] + (times[-1] - times[0]) * np.array([1 / 8, 1 / 2])
    return (
        slice(np.searchsorted(times, settled), np.searchsorted(times, middle, "right")),
        slice(np.searchsorted(times, middle), None),
    )


def _can_tell(times: Floats, scores: Floats) -> bool:
    """Whether both halves have enough readings, and the score has yet to pass halfway."""
    if len(times) < FORECAST_READINGS:
        return False
    earlier, later = (len(times[half]) for half in _halves(times))
    if earlier < FORECAST_READINGS // 4 or later < FORECAST_READINGS // 2:
        return False
    lasting = np.minimum(scores[1:], scores[:-1])
    return bool(max(lasting.max(), scores[-1]) < _HALFWAY)


def _best_earlier_level(shares: Floats, scores: Floats) -> float:
    """The highest median score in any of the run's first four eighths."""
    eighths = np.split(scores, np.searchsorted(shares, np.arange(1, 5) / 8))[:4]
    return float(max(np.median(part) for part in eighths if len(part)))


def _fit(shares: Floats, log_odds: Floats) -> _Line:
    """Theil and Sen's line, whose slope is the median of those between every two points."""
    if len(shares) > _FITTED_POINTS:
        starts = np.arange(_FITTED_POINTS) * len(shares) // _FITTED_POINTS
        counts = np.diff(starts, append=len(shares))
        shares, log_odds = (np.add.reduceat(each, starts) / counts for each in (shares, log_odds))
    # SciPy has this line too, but importing its statistics would add half a second to an analysis.
    first, second = np.triu_indices(len(shares), 1)
    slope = np.median((log_odds[second] - log_odds[first]) / (shares[second] - shares[first]))
    ends = log_odds + slope * (1 - shares)
    end = np.median(ends)
    # 1.4826 times the median absolute deviation estimates a normal standard deviation.
    return _Line(float(end), float(slope), 1.4826 * float(np.median(np.abs(ends - end))))
