"""The one model of quality over time: a smooth level under correlated run noise.

    reading = level + run noise

The level is a Gaussian sum of decays and of an integrated random walk on log time, and it may jump
where a reading does. The noise is AR(1). Its size, its memory and the size of the level's moves
are unknown, so the fit is averaged over them. The probe's own error is a second hurdle, which
`ties.py` sets, so it is not counted again here. docs/reference/method.md has the method.
"""

import math

import numpy as np

from phasescope.core.arrays import Floats, Ints

FEWEST_READINGS = 5  # Fewer cannot tell run noise from a change, so they count as they are.
MOST_READINGS = 96  # The fit costs the cube of this, so a longer run is thinned.
# A change of level must exceed the margin by so many deviations of the noise. A question that is
# asked at every reading has more chances to be fooled, so it needs so many for each e-fold of them.
CAUTION_ONCE = 3.5
CAUTION_THROUGHOUT = 2.0


class Level:
    """The level of a run's costs, of which less is better.

    Args:
        steps: The time of each reading, increasing.
        costs: The finite readings.
        margin: The smallest change that matters. The noise is taken to move the readings by about
            as much, until they show otherwise.
        probe_error: The probe's standard error for the change from the best reading to the last.

    Attributes:
        costs: The level at each reading.
        steady: The same without spikes of one reading.
        noise: The standard deviation of a reading about the level.
    """

    def __init__(self, steps: Floats, costs: Floats, margin: float, probe_error: float = 0) -> None:
        self.margin, self._fitted = margin, _thinned(len(costs))
        # A reading that has all but overflowed would leave no digits for the others.
        level = np.clip(costs[self._fitted], -1e9 * margin, 1e9 * margin)
        self.noise, self._doubt = 0.0, 1.0
        if len(costs) > 1:
            times = (steps[self._fitted] - steps[0]) / (steps[-1] - steps[0])
            rise, noise, self._doubt = _fit(times, self._fitted, np.diff(level) / margin)
            self.noise = margin * noise
            if len(costs) >= FEWEST_READINGS:
                level = margin * rise + np.mean(level - margin * rise)
        self._probe_error = probe_error
        self.costs = np.interp(steps, steps[self._fitted], level)
        if len(costs) > FEWEST_READINGS:
            level[1:-1] = np.median([level[:-2], level[1:-1], level[2:]], axis=0)
        self.steady = np.interp(steps, steps[self._fitted], level)

    def _of_the_run(self, noise: float) -> float:
        """What is left of this noise without the probe's error."""
        return math.sqrt(max(noise**2 - self._probe_error**2 / 2, 0))

    @property
    def _caution_throughout(self) -> float:
        return CAUTION_THROUGHOUT * math.log(len(self.costs) / 2)

    def _least(self, noise: float, caution: float) -> float:
        """The smallest change of level that this noise does not explain."""
        return self.margin + (caution * noise if len(self.costs) >= FEWEST_READINGS else 0)

    def _least_at_the_end(self) -> float:
        return self._least(self._of_the_run(self.noise), CAUTION_ONCE)

    def _least_anywhere(self, noise: float) -> float:
        return self._least(noise, max(CAUTION_ONCE, self._caution_throughout))

    @property
    def best(self) -> int:
        """The reading at which the level is best. The best reading itself is a lucky one."""
        return int(self.steady.argmin())

    @property
    def _behind(self) -> Floats:
        behind: Floats = self.costs - self.steady[self.best]
        return behind

    def live_lags(self) -> Floats:
        """How far each level of live snapshots lies behind the best. Noise explains none above 1.

        Of many looks, the one that is fooled is the one that takes the noise for least: a few
        readings lie on a curve by chance, or slow wavering passes for the level. So the noise is
        taken a standard error higher.
        """
        noise = self._of_the_run(self.noise * self._doubt)
        return self._behind / (self.margin + self._caution_throughout * noise)

    def stays_behind(self, readings: int) -> bool:
        """Whether a live log, for which no probe vouches, is behind in so many latest readings."""
        behind = self._behind[-readings:].min()
        return bool(behind > self._least_anywhere(self.noise * self._doubt))

    def has_sunk(self) -> bool:
        """Whether the level of a finished run ends behind its best."""
        return bool(self._behind[-1] > self._least_at_the_end())

    def turns(self) -> list[int]:
        """The lows and highs, in turn, between which the level clearly rose or fell."""
        level, turns, low, high, rising = self.steady, [], 0, 0, None
        at_the_end, before_it = self._least_at_the_end(), self._least_anywhere(self.noise)
        for now in self._fitted[1:].tolist():
            low = now if level[now] < level[low] else low
            high = now if level[now] > level[high] else high
            least = at_the_end if now == len(level) - 1 else before_it
            for origin, rises in ((low, True), (high, False)):
                if rising is not rises and abs(level[now] - level[origin]) > least:
                    turns.append(origin)
                    low, high, rising = now, now, rises
                    break
        return turns if rising is None else [*turns, high if rising else low]


def _thinned(count: int) -> Ints:
    """The readings to fit: the start and the end of a run closely, and the rest evenly."""
    if count <= MOST_READINGS:
        return np.arange(count)
    start = np.geomspace(1, count, MOST_READINGS // 4) - 1
    even = np.linspace(0, count - 1, MOST_READINGS // 2)
    end = np.arange(count - MOST_READINGS // 4, count)
    return np.unique(np.r_[start, even, end].round().astype(np.int64))


def _fit(times: Floats, places: Ints, moves: Floats) -> tuple[Floats, float, float]:
    """The level from its first value on, the noise's deviation, and its standard error as a factor.

    `times` run from 0 to 1, `places` number the n readings, and their n − 1 `moves` are in margins.
    The axes of the grid are the noise's memory (m) and the amplitude of the level (a).
    """
    memories = np.geomspace(0.3, max(5, places[-1] / 10), 5)  # In readings.
    correlations = np.exp(-np.abs(np.subtract.outer(places, places)) / memories[:, None, None])
    noises = np.diff(np.diff(correlations, axis=1), axis=2)
    per_move = np.median(noises.diagonal(axis1=1, axis2=2), axis=1)
    noises /= per_move[:, None, None]

    # In each memory's own axes the moves are independent, whatever the amplitude. So a fine grid of
    # amplitudes costs nothing, where a coarse one would pick the memory that suits its own points.
    roots = np.linalg.cholesky(noises + np.diag(_jumps(moves)))
    whiten = np.linalg.inv(roots)
    smooth, axes = np.linalg.eigh(whiten @ _smooth_moves(times) @ whiten.swapaxes(1, 2))
    axes = axes.swapaxes(1, 2) @ whiten
    amplitudes = np.geomspace(0.1, 3e3, 40)[:, None]
    precisions = 1 / (1 + amplitudes**2 * np.maximum(smooth, 0)[:, None])  # m×a×(n − 1)
    turned = (axes @ moves)[:, None]

    # The variance of the noise has an inverse gamma prior, worth two moves of one margin each.
    misfit, freedom = np.sum(precisions * turned**2, axis=2) + 2, len(moves) + 2
    volumes = np.log(roots.diagonal(axis1=1, axis2=2)[:, None] ** 2 / precisions).sum(axis=2)
    likelihood = -(volumes + freedom * np.log(misfit)) / 2
    weights = np.exp(likelihood - likelihood.max())
    weights /= weights.sum()

    wavering = (weights[:, None] @ (precisions * turned) @ axes @ noises).sum(axis=(0, 1))
    log_noises = np.log(misfit / freedom / per_move[:, None]) / 2
    log_noise = np.sum(weights * log_noises)
    # The settings disagree, and within each the logarithm has a variance of 1/(2·freedom).
    error = math.sqrt(np.sum(weights * (log_noises - log_noise) ** 2) + 1 / (2 * freedom))
    return np.r_[0, np.cumsum(moves - wavering)], math.exp(log_noise), math.exp(error)


def _smooth_moves(times: Floats) -> Floats:
    """The covariance of the level's moves: decays at every octave, and a slope that wanders."""
    rates = 2.0 ** np.arange(min(np.ceil(-np.log2(times[1])), 20) + 2)
    decays = np.diff(np.exp(-np.outer(rates, times)))
    clock = np.log1p(20 * times) / np.log(21)
    gaps = np.diff(clock)
    middles = clock[:-1] + gaps / 2
    return decays.T @ decays + 100 * np.minimum.outer(middles, middles) * np.outer(gaps, gaps)


def _jumps(moves: Floats) -> Floats:
    """The variance that lets the level follow each move that stands out, in usual moves squared."""
    count = len(moves) + 1
    # Learning bends much of a short curve, so the smallest third of the bends gives the scale.
    # For independent noise it ends at 0.43·√3 deviations of a move.
    usual = np.quantile(np.abs(np.diff(moves)), 1 / 3) / (0.43 * 3**0.5) if count > 3 else 0
    # The largest of n normal moves is about √(2 ln n) deviations. A level that followed smaller
    # ones would take in the noise itself, and so hide its size.
    return 2 * np.maximum(moves**2 / (usual**2 + 1 / count) - 2 * math.log(count), 0)
