"""Users' own metrics: functions of a snapshot, and of its probe if they ask for it."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from phasescope.analysis.curves import Origin, Quantity
from phasescope.analysis.metrics import Metric, Reading
from phasescope.analysis.sample import Snapshot
from phasescope.core.arrays import Floats, to_numpy
from phasescope.core.errors import InputError
from phasescope.core.probe import Probe

Function = Callable[..., Any]
Metrics = Function | Iterable[Function] | Mapping[str, Function]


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
    return Metric(name=Origin.CUSTOM, measure=measure, curves=lambda sample: words, instant=False)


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
