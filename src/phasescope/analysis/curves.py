"""All of a run's curves in one table, each under a name of its own and with its origin known."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from phasescope.analysis.logged import describe_logged
from phasescope.analysis.meter import Meter
from phasescope.analysis.metrics import Metric
from phasescope.analysis.quantities import Origin, Quantity, Role
from phasescope.analysis.shapes import Shapes
from phasescope.core.history import Curve, History

NamedCurve = tuple[str, Quantity, Curve]

# Where names collide, the earlier origin keeps the name, and the other becomes "logged/NAME".
_PRECEDENCE = (Origin.CUSTOM, Origin.MEASURED, Origin.LOGGED)

_DISTANCE = Quantity(
    "Distance from the final shape", "Flat in a phase, steep between.", role=Role.CONTEXT
)
_SPEED = Quantity(
    "Speed of change", "What the detector sees: transitions are its peaks.", role=Role.CONTEXT
)
_CKA = Quantity(
    "CKA with the last snapshot", "1 where they differ only by a rotation.", role=Role.CONTEXT
)


@dataclass(frozen=True)
class CurveTable:
    """The finite readings of each curve and its words, and the curves that had no such reading."""

    curves: Mapping[str, Curve]
    quantities: Mapping[str, Quantity]
    skipped: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, named: Sequence[NamedCurve]) -> Self:
        """Give each curve its name, or its origin and its name where two share one."""
        origins = {(name, quantity.origin) for name, quantity, _ in named}
        curves, quantities, skipped = {}, {}, {}
        for name, quantity, (steps, values) in named:
            stronger = _PRECEDENCE[: _PRECEDENCE.index(quantity.origin)]
            if any((name, origin) in origins for origin in stronger):
                if quantity.title == name:
                    quantity = quantity._replace(title=f"{name} ({quantity.origin})")
                name = f"{quantity.origin}/{name}"
            finite = np.isfinite(values)
            if finite.any():
                curves[name], quantities[name] = Curve(steps[finite], values[finite]), quantity
            else:
                skipped[quantity.title] = "it has no finite value"
        return cls(curves, quantities, skipped)

    def key(self, name: str, origin: Origin) -> str | None:
        """Where the curve of this name and origin stands in the table, if there is one."""
        keys = (key for key in (name, f"{origin}/{name}") if key in self.curves)
        return next((key for key in keys if self.quantities[key].origin == origin), None)

    def get(self, name: str, origin: Origin) -> Curve | None:
        """The curve of this name and origin, if there is one."""
        key = self.key(name, origin)
        return None if key is None else self.curves[key]


def measured_curves(
    meter: Meter, metrics: Iterable[Metric], history: History, also: Iterable[int] = ()
) -> Iterator[NamedCurve]:
    """The curves of these metrics, each read on its grid and at the snapshots `also`."""
    plan = {metric: sorted({*meter.grid(metric), *also}) for metric in metrics}
    plan = {metric: indices for metric, indices in plan.items() if metric.curves(meter.sample)}
    meter.measure(plan)
    for metric, indices in plan.items():
        readings = [meter.reading(metric, index) for index in indices]
        across = metric.over_time(readings) if metric.over_time and history.paired else {}
        for name, quantity in metric.curves(meter.sample).items():
            if name in across or name in readings[-1]:
                values = across.get(name) or [reading.get(name, np.nan) for reading in readings]
                yield name, quantity, Curve(history.steps[indices], np.array(values, np.float64))


def shape_curves(shapes: Shapes, history: History) -> Iterator[NamedCurve]:
    """The curves that compare snapshots with each other."""
    if history.paired:
        yield "cka", _CKA, Curve(*shapes.cka_with_last())
    yield "shape_distance", _DISTANCE, Curve(history.steps, shapes.distances_from_last())
    yield "change", _SPEED, Curve(history.steps, shapes.detection.change)


def logged_curves(history: History) -> Iterator[NamedCurve]:
    """The curves that came with the run."""
    for name, (steps, values) in history.scalars.items():
        curve = Curve(np.asarray(steps, np.float64), np.asarray(values, np.float64))
        yield name, describe_logged(name, history), curve
