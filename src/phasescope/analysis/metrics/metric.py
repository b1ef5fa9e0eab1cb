"""The one record that says all there is to say about a metric, ours or a user's own."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from phasescope.analysis.curves import Origin, Quantity
from phasescope.analysis.sample import Need, Sample, Snapshot
from phasescope.core.arrays import Floats, to_numpy
from phasescope.core.errors import InputError
from phasescope.core.probe import Probe

# What a metric finds in one snapshot: numbers, and arrays that are needed to compare snapshots.
Reading = Mapping[str, Any]
# Users' own metrics: functions of a snapshot, and of its probe if they ask for it.
Function = Callable[..., Any]
Metrics = Function | Iterable[Function] | Mapping[str, Function]

CUSTOM = "custom"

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


def custom_metric(metrics: Metrics | None) -> Metric | None:
    """The user's functions as one metric, if there are any."""
    if not (named := _named(metrics)):
        return None

    def measure(snapshot: Snapshot) -> Reading:
        z, probe = snapshot.raw, snapshot.sample.probe
        return {name: _apply(name, function, z, probe) for name, function in named.items()}

    words = {
        name: Quantity(name, "Your metric.", watched=True, origin=Origin.CUSTOM) for name in named
    }
    return Metric(name=CUSTOM, measure=measure, curves=lambda sample: words, instant=False)


def _named(metrics: Metrics | None) -> dict[str, Function]:
    """Name one function, a list of them, or a mapping from names to them."""
    if metrics is None:
        return {}
    if isinstance(metrics, Mapping):
        named = {str(name): metric for name, metric in metrics.items()}
    else:
        named = {}
        many = isinstance(metrics, Iterable) and not isinstance(metrics, str)
        for metric in metrics if many else [metrics]:  # type: ignore[union-attr]
            name = getattr(metric, "__name__", type(metric).__name__).strip("<>")
            named[f"{name} {len(named) + 1}" if name in named else name] = metric
    for metric in named.values():
        if not callable(metric):
            raise InputError(
                f"the metric {metric!r} is not a function; pass f(z) or f(z, probe) that returns "
                "a number (the built-in metrics need not be named)"
            )
    return named


def _apply(name: str, metric: Function, z: Floats, probe: Probe) -> float:
    """Call a user's metric on a copy of the snapshot, so that it cannot change the others."""
    returned = metric(z.copy(), probe) if _needs_probe(metric) else metric(z.copy())
    value = to_numpy(returned, f"the values of the metric {name!r}")
    if value.size != 1 or value.dtype.kind not in "fiub":
        what = repr(returned) if value.size == 1 else f"an array of shape {value.shape}"
        raise InputError(f"the metric {name!r} returned {what}; it must return one real number")
    return float(value.item())


def _needs_probe(metric: Function) -> bool:
    try:
        inspect.signature(metric).bind(None)
    except TypeError:
        return True
    except ValueError:  # Some functions written in C have no signature.
        pass
    return False
