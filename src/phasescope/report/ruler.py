"""The scale of a picture that needs no script: where a value stands, and round values to label."""

import math
from collections.abc import Iterable
from typing import NamedTuple, Self

_MARGIN = 0.06  # Of the range, on either side, so that no mark is cut.


class Ruler(NamedTuple):
    """A range of values."""

    low: float
    high: float

    @classmethod
    def over(cls, values: Iterable[float]) -> Self:
        """One that holds all the values that are finite."""
        finite = [value for value in values if math.isfinite(value)] or [0.0]
        low, high = min(finite), max(finite)
        margin = _MARGIN * (high - low or abs(high) or 1)
        return cls(low - margin, high + margin)

    def at(self, value: float) -> str:
        """A value's place, as a percentage in CSS."""
        return f"{100 * min(max((value - self.low) / (self.high - self.low), 0), 1):.2f}%"

    def ticks(self, most: int = 5) -> list[tuple[str, str]]:
        """The place and the label of each multiple of a round stride, of which there are few."""
        least = (self.high - self.low) / most
        power = 10 ** math.floor(math.log10(least))
        stride = next(size * power for size in (1, 2, 5, 10) if size * power >= least)
        counts = range(math.ceil(self.low / stride), math.floor(self.high / stride) + 1)
        decimals = max(-math.floor(math.log10(stride)), 0)
        return [
            (self.at(count * stride), f"{count * stride:,.{decimals}f}".replace("-", "−"))
            for count in counts
        ]
