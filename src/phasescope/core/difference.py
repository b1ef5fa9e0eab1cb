"""A difference between two values, with its interval: of steps, classes, runs or models."""

import math
from statistics import NormalDist
from typing import Literal, NamedTuple, Self

Effect = Literal["better", "worse", "unknown"]

ALPHA = 0.05
NORMAL_95 = 1.959964
MARGIN = 0.005  # A smaller difference in a score that runs from 0 to 1 does not matter.


class Difference(NamedTuple):
    """The later value minus the earlier, with an approximate 95% interval.

    The effect is "unknown" if the interval holds zero or the difference is too small to matter.
    """

    estimate: float
    low: float
    high: float
    effect: Effect

    @classmethod
    def of(cls, estimate: float, radius: float, sign: int, margin: float = MARGIN) -> Self:
        """`radius` is half of the interval, and `sign` is 1 if lower is better, or else −1."""
        estimate, radius = float(estimate), float(radius)
        effect: Effect = "unknown"
        if abs(estimate) > max(radius, margin):
            effect = "worse" if sign * estimate > 0 else "better"
        return cls(estimate, estimate - radius, estimate + radius, effect)

    def most_lost(self, sign: int) -> float:
        """The largest loss that the interval allows. `sign` is as for `of`."""
        return max(sign * self.low, sign * self.high)


def rows_needed(rows: int, radius: float, wanted: float, fast: float = 0) -> int | None:
    """With how many rows an interval's radius would be `wanted`. None if it is that small now.

    The radius shrinks as 1/√n, but for a part `fast`, added in quadrature, that shrinks as 1/n.
    The count is rounded up to two digits.
    """
    if radius <= wanted:
        return None
    slow = radius**2 - fast**2
    needed = rows * (slow + math.hypot(slow, 2 * wanted * fast)) / (2 * wanted**2)
    unit = 10 ** max(int(math.log10(needed)) - 1, 0)
    return math.ceil(needed / unit) * unit


def normal_quantile(tail: float) -> float:
    """The value that a standard normal variable exceeds with the probability `tail`."""
    return -NormalDist().inv_cdf(tail)
