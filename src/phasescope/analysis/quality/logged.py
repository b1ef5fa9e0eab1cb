"""A logged validation curve as the measure of quality, compared through its own noise."""

import math
from collections.abc import Sequence

import numpy as np

from phasescope.analysis.quality.differences import ALPHA, MARGIN, jitter, normal_quantile, valley
from phasescope.core.arrays import Floats
from phasescope.core.wording import figure

FEWEST_READINGS = 6  # With fewer, a curve's roughness cannot be measured at all.
SHORT = 16  # With fewer, the bend of a curve would pass for roughness.
ASSUMED_NOISE = 0.01  # Of the curve's level, where it has too few readings to show its noise.
NEARBY = 10  # The noise is measured on this many readings to either side of the best.


class NoisyCurve:
    """Readings with independent errors of one size, which the curve's roughness shows."""

    def __init__(self, values: Floats, sign: int) -> None:
        self.values, self._costs = values, sign * values
        best = int(self._costs.argmin())
        level = float(np.sort(np.abs(values))[(len(values) - 1) // 2])
        self.margin = MARGIN * level
        if len(values) < SHORT:
            least = ASSUMED_NOISE * level
            if len(values) >= FEWEST_READINGS:
                least = min(least, jitter(values))
            self._noise = max(least, _zigzag(self._costs))
            why = f"the curve is short, and its noise is taken as {figure(self._noise)}"
        else:
            self._noise = self._noise_near(best)
            why = f"they rest on the curve's own noise of {figure(self._noise)}"
        self.caveat = f"Ties and intervals are rough, since {why}."

    def errors(self, one: int) -> Floats:
        return np.where(np.arange(len(self.values)) == one, 0.0, 2**0.5 * self._noise)

    def local_error(self, one: int, other: int) -> float:
        """The error of a difference far from the best, where the curve may be much rougher."""
        return math.hypot(*(max(self._noise_near(at), self._noise) for at in (one, other)))

    def tied(self, among: Sequence[int]) -> list[int]:
        behind = self._costs - self._costs[list(among)].min()
        allowed = max(self.critical(among[0], among) * 2**0.5 * self._noise, self.margin)
        return [one for one in among if behind[one] <= allowed]

    def slack(self, best: int) -> Floats:
        return np.zeros(len(self.values))

    def critical(self, one: int, among: Sequence[int]) -> float:
        return normal_quantile(ALPHA / max(len(among) - 1, 1))

    def _noise_near(self, place: int) -> float:
        if len(self.values) < SHORT:
            return self._noise
        start = max(0, min(place - NEARBY, len(self.values) - 2 * NEARBY - 1))
        return jitter(self.values[start : start + 2 * NEARBY + 1])


def _zigzag(costs: Floats) -> float:
    """The scatter about the nearest curve that only falls to the best and only rises after it."""
    from scipy.special import stdtrit  # Slow to import, and seldom needed.

    fit = valley(costs)
    squares, freedom = np.sum((costs - fit) ** 2), max(int(np.sum(np.diff(fit) == 0)), 1)
    # A scatter that rests on few readings is uncertain, for which Student's t allows.
    caution = float(stdtrit(freedom, 1 - ALPHA)) / normal_quantile(ALPHA)
    return caution * math.sqrt(squares / freedom)
