"""Every metric over time, from one pass through the snapshots."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from phasescope import geometry
from phasescope.analysis.classes import ClassMeter, costly_snapshots
from phasescope.analysis.custom import Metric, apply_metric
from phasescope.analysis.meter import Meter, Reading
from phasescope.analysis.quantities import Quantity, describe_measured
from phasescope.analysis.sample import example_rows, sample_rows
from phasescope.arrays import Floats
from phasescope.history import Curve, History
from phasescope.transitions import Transition

Progress = Callable[[int, int], None]

# Persistent homology costs about the cube of the rows; this many take a twentieth of a second.
TOPOLOGY_ROWS = 200


@dataclass
class Measurements:
    """Curves by name, the words for each, and what was left out or cut down."""

    curves: dict[str, Curve] = field(default_factory=dict)
    quantities: dict[str, Quantity] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def add(self, name: str, quantity: Quantity, steps: Floats, values: Floats) -> None:
        """Keep a curve's finite readings, or say that it has none."""
        finite = np.isfinite(values)
        if finite.any():
            self.curves[name] = Curve(steps[finite], values[finite])
            self.quantities[name] = quantity
        else:
            self.skipped[quantity.title] = "it has no finite value"


def measure_history(
    history: History,
    transitions: Sequence[Transition],
    custom: Mapping[str, Metric],
    *,
    topology: bool,
    progress: Progress | None,
) -> Measurements:
    """Measure each snapshot, from the last to the first, holding one at a time."""
    count, probe = len(history.snapshots), history.probe
    last = history.snapshots[count - 1]
    meter = Meter(probe, last.shape)
    final = meter.read(last)
    examples = len(example_rows(probe, len(last)))
    found = Measurements(skipped=dict(meter.skipped), notes=_limits(meter, final, examples))
    if not topology:
        found.skipped["Persistent homology"] = (
            "it is slow, so it waits to be asked for (--topology)"
        )
    if not history.paired:
        found.skipped["CKA and neighbour overlap"] = "rows do not correspond between snapshots"

    classes = None if meter.codes is None else ClassMeter(probe, meter.rows, last.shape[1])
    costly = costly_snapshots(history.steps, transitions)
    if classes:
        found.notes.append(classes.describe(len(costly), count))

    columns: dict[str, Floats] = defaultdict(lambda: np.full(count, np.nan))
    for index in reversed(range(count)):
        z = history.snapshots[index]
        if not history.paired:
            meter = Meter(probe, z.shape)
        reading = meter.read(z)
        values = reading.values | (_likeness(reading, final) if history.paired else {})
        if classes and index in costly:
            values |= classes.read(z)
        if topology:
            few = z[sample_rows(probe, meter.rows, TOPOLOGY_ROWS)]
            values["h0_gap"], values["h1_loop"] = geometry.persistence(few)
        values |= {name: apply_metric(name, metric, z, probe) for name, metric in custom.items()}
        for name, value in values.items():
            columns[name][index] = value
        if progress:
            progress(count - index, count)
    if classes and last.shape[1] == 3:
        columns["buds"][costly] = classes.buds(history.snapshots[index] for index in costly)

    for name, column in columns.items():
        words = Quantity(name, "Your metric.") if name in custom else describe_measured(name, probe)
        found.add(name, words, history.steps, column)
    return found


def _likeness(reading: Reading, final: Reading) -> dict[str, float]:
    values = {"cka": geometry.cka(reading.scores, final.scores)}
    if reading.neighbours is not None and final.neighbours is not None:
        overlap = geometry.neighbour_overlap(reading.neighbours, final.neighbours)
        values["neighbour_overlap"] = overlap
    return values


def _limits(meter: Meter, final: Reading, rows: int) -> list[str]:
    notes = []
    if len(meter.rows) < rows:
        notes.append(f"Metrics use the same {len(meter.rows):,} of the {rows:,} rows throughout.")
    if final.scores.shape[1] == meter.components > 3:
        notes.append(
            f"R², LiDAR, CKA and the linear probe use the {meter.components} leading components."
        )
    return notes
