"""The one model of quality over time: a smooth level under correlated run noise.

    reading = level + run noise

The level is a Gaussian sum of decays and of an integrated random walk on log time, and it may jump
where a reading does. The noise is AR(1). Its size, its memory and the size of the level's moves
are unknown, so the fit is averaged over them. The probe's own error is a second hurdle, which
`ties.py` sets. docs/reference/method.md has the method.
"""

import math

import numpy as np

from phasescope.core.arrays import Floats, Ints

FEWEST_READINGS = 5  # Fewer cannot tell run noise from a change, so they count as they are.
MOST_READINGS = 96  # The fit costs the cube of this, so a longer run is thinned.
# A change must exceed its error and so many deviations of the noise for each e-fold of readings.
# A question that is asked at every reading needs more caution than one that is asked at the end.
CAUTION_ONCE, CAUTION_THROUGHOUT = 0.4, 2.5


class Level:
    """The level of a run's costs, of which less is better.

    Args:
        steps: The time of each reading, increasing.
        costs: The finite readings.
        margin: The smallest change that matters. The noise is taken to move the readings by about
            as much, until they show otherwise.

    Attributes:
        costs: The level at each reading.
        steady: The same without spikes of one reading.
        noise: The standard deviation of the run noise.
    """

    def __init__(self, steps: Floats, costs: Floats, margin: float) -> None:
        self.margin, self._fitted = margin, _thinned(len(costs))
        # A reading that has all but overflowed would leave no digits for the others.
        level = np.clip(costs[self._fitted], -1e9 * margin, 1e9 * margin)
        self._covariance: Floats = np.zeros((1, 1))
        self.noise = 0.0
        if len(costs) > 1:
            times = (steps[self._fitted] - steps[0]) / (steps[-1] - steps[0])
            rise, self._covariance, noise = _fit(times, self._fitted, np.diff(level) / margin)
            self.noise = margin * noise
            if len(costs) >= FEWEST_READINGS:
                level = margin * rise + np.mean(level - margin * rise)
        self.costs = np.interp(steps, steps[self._fitted], level)
        if len(costs) > FEWEST_READINGS:
            level[1:-1] = np.median([level[:-2], level[1:-1], level[2:]], axis=0)
        self.steady = np.interp(steps, steps[self._fitted], level)

    def least(self, before: int, after: int, *, live: bool = False) -> float:
        """The smallest change of level between two readings that is no run noise.

        The end of a finished run is asked about once. A `live` run is asked at every reading.
        """
        count = len(self.costs)
        if count < FEWEST_READINGS:
            return 0.0
        pair = np.searchsorted(self._fitted, [before, after])
        (first, both), (_, second) = self._covariance[np.ix_(pair, pair)]
        error = self.margin * math.sqrt(max(first + second - 2 * both, 0))
        wander = math.log(count / (FEWEST_READINGS - 1)) * self.noise
        if live:
            return max(self.margin, error / 2 + CAUTION_THROUGHOUT * wander)
        return self.margin + error + CAUTION_ONCE * wander

    def is_clear(self, before: int, after: int) -> bool:
        """Whether the level moved between two readings, though any two might have been picked."""
        least = self.least(before, after) + self.least(before, after, live=True)
        return bool(abs(self.steady[after] - self.steady[before]) > max(least, self.margin))

    @property
    def best(self) -> int:
        """The reading at which the level is best. The best reading itself is a lucky one."""
        return int(self.steady.argmin())

    def has_sunk(self, *, live: bool = False) -> bool:
        """Whether the level ends behind its best. In a live run, one reading may be a spike."""
        best, last = self.best, len(self.costs) - 1
        behind = self.costs - self.steady[best]
        if live and behind[-2] <= self.least(best, last - 1, live=True) / 2:
            return False
        return bool(behind[-1] > self.least(best, last, live=live))

    def turns(self) -> list[int]:
        """The lows and highs, in turn, between which the level clearly rose or fell."""
        level, turns, low, high, rising = self.steady, [], 0, 0, None
        for now in self._fitted[1:].tolist():
            low = now if level[now] < level[low] else low
            high = now if level[now] > level[high] else high
            for origin, rises in ((low, True), (high, False)):
                if rising is not rises and self._has_turned(origin, now):
                    turns.append(origin)
                    low, high, rising = now, now, rises
                    break
        return turns if rising is None else [*turns, high if rising else low]

    def _has_turned(self, origin: int, now: int) -> bool:
        """The last reading is asked about once, so less is needed of it than of any other."""
        if now < len(self.costs) - 1:
            return self.is_clear(origin, now)
        moved = abs(self.steady[now] - self.steady[origin])
        return bool(moved > max(self.least(origin, now), self.margin))


def _thinned(count: int) -> Ints:
    """The readings to fit: the start and the end of a run closely, and the rest evenly."""
    if count <= MOST_READINGS:
        return np.arange(count)
    start = np.geomspace(1, count, MOST_READINGS // 4) - 1
    even = np.linspace(0, count - 1, MOST_READINGS // 2)
    end = np.arange(count - MOST_READINGS // 4, count)
    return np.unique(np.r_[start, even, end].round().astype(np.int64))


def _fit(times: Floats, places: Ints, moves: Floats) -> tuple[Floats, Floats, float]:
    """The level from its first value on, its n×n covariance, and the deviation of the noise.

    `times` run from 0 to 1, `places` number the n readings, and their n − 1 `moves` are in margins.
    The axes of the grid are the noise's memory (m) and the amplitude of the level (a).
    """
    memories = np.geomspace(0.3, max(7, places[-1] / 8), 5)  # In readings.
    correlations = np.exp(-np.abs(np.subtract.outer(places, places)) / memories[:, None, None])
    noises = np.diff(np.diff(correlations, axis=1), axis=2)
    per_move = np.median(noises.diagonal(axis1=1, axis2=2), axis=1)
    noises /= per_move[:, None, None]
    amplitudes = np.geomspace(0.1, 3e3, 7)[:, None, None]
    total = noises[:, None] + amplitudes**2 * _smooth_moves(times) + np.diag(_jumps(moves))

    # The variance of the noise has an inverse gamma prior, worth two moves of one margin each.
    inverse, freedom = np.linalg.inv(total), len(moves) + 2
    solved = inverse @ moves
    misfit = solved @ moves + 2
    likelihood = -(np.linalg.slogdet(total).logabsdet + freedom * np.log(misfit)) / 2
    weights = np.exp(likelihood - likelihood.max())
    weights /= weights.sum()
    variances = weights * misfit / (freedom - 2)

    means = (moves - solved @ noises).reshape(-1, len(moves))
    mean = weights.ravel() @ means
    explained = noises @ np.einsum("ma,maij->mij", variances, inverse) @ noises
    within = np.einsum("ma,mij->ij", variances, noises) - explained.sum(axis=0)
    between = ((means - mean).T * weights.ravel()) @ (means - mean)
    summed = np.tri(len(times), len(moves), -1)
    noise = math.exp(np.sum(weights * np.log(misfit / freedom / per_move[:, None])) / 2)
    return summed @ mean, summed @ (within + between) @ summed.T, noise


def _smooth_moves(times: Floats) -> Floats:
    """The covariance of the level's moves: decays at every octave, and a slope that wanders."""
    rates = 2.0 ** np.arange(min(np.ceil(-np.log2(times[1])), 20) + 2)
    decays = np.diff(np.exp(-np.outer(rates, times)))
    clock = np.log1p(20 * times) / np.log(21)
    gaps = np.diff(clock)
    middles = clock[:-1] + gaps / 2
    return decays.T @ decays + 25 * np.minimum.outer(middles, middles) * np.outer(gaps, gaps)


def _jumps(moves: Floats) -> Floats:
    """The variance that lets the level follow each move that stands out, in usual moves squared."""
    count = len(moves) + 1
    # Learning bends much of a short curve, so the smallest third of the bends gives the scale.
    # For independent noise it ends at 0.43·√3 deviations of a move.
    usual = np.quantile(np.abs(np.diff(moves)), 1 / 3) / (0.43 * 3**0.5) if count > 3 else 0
    return np.maximum(moves**2 / (usual**2 + 1 / count) - math.log(count), 0)
