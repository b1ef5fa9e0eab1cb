"""The one record that says all there is to say about a metric."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from phasescope.analysis.quantities import Quantity
from phasescope.analysis.sample import Need, Sample
from phasescope.analysis.snapshot import Snapshot

# What a metric finds in one snapshot: numbers, and arrays that are needed to compare snapshots.
Reading = Mapping[str, Any]

# A metric may take about this many multiplications over a whole run: a few tenths of a second.
_BUDGET = 5 * 10**9
# A curve with fewer readings than this says little, so these are taken whatever they cost.
_FEWEST_READINGS = 24
# A chart has no room for more, and each reading has a fixed cost, however small its snapshot is.
_MOST_READINGS = 1_024


@dataclass(frozen=True, eq=False, kw_only=True)
class Metric:
    """A pure function of a snapshot, and the curves that it gives.

    Attributes:
        name: Its key in the cache.
        measure: Gives the reading of one snapshot. A value that is undefined there is NaN.
        curves: For a sample, the values that become curves, each with its words.
        needs: What it needs of the probe. Without that it is skipped, and the result says why.
        most_readings: For a sample, at how many snapshots it can be afforded. None means at all.
        over_time: Gives further curves from its readings in time order, where rows are paired.
        instant: Whether it is cheap enough for a callback to log at every snapshot.
    """

    name: str
    measure: Callable[[Snapshot], Reading]
    curves: Callable[[Sample], Mapping[str, Quantity]]
    needs: tuple[Need, ...] = ()
    most_readings: Callable[[Sample], int] | None = None
    over_time: Callable[[Sequence[Reading]], Mapping[str, Sequence[float]]] | None = None
    instant: bool = True

    def applies(self, sample: Sample) -> bool:
        """Whether the probe has all that the metric needs."""
        return not any(need in sample.skipped for need in self.needs)


def affordable(multiplications: int) -> int:
    """How many readings the budget allows, if one takes this much work."""
    return min(_MOST_READINGS, max(_FEWEST_READINGS, _BUDGET // max(multiplications, 1)))


def affordable_fits(sample: Sample) -> int:
    """How many readings the budget allows of a metric that fits the leading components."""
    rows, width = len(sample.rows), sample.shape[1]
    return affordable(8 * rows * width * min(width, sample.components))
