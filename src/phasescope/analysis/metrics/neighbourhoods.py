"""How the cloud looks from close up, and how long neighbours stay neighbours."""

from collections.abc import Sequence

import numpy as np

from phasescope import geometry
from phasescope.analysis.metrics.metric import Metric, Reading, affordable
from phasescope.analysis.quantities import Quantity, Role
from phasescope.analysis.sample import MOST_QUERIES, Need, Sample
from phasescope.analysis.snapshot import Snapshot

# Picking a query's nearest rows costs about as much as this many more columns would.
_SORTING = 32

_CURVES = {
    "uniformity": Quantity("Uniformity", "Lower is more evenly spread. 0 is collapsed."),
    "intrinsic_dimension": Quantity("Intrinsic dimension", "The dimension as seen from close up."),
    "neighbour_overlap": Quantity(
        "Neighbours kept to the end",
        "The share of nearest neighbours that are the final ones.",
        role=Role.CONTEXT,
    ),
}


def _measure(snapshot: Snapshot) -> Reading:
    near = snapshot.neighbours
    return {
        "uniformity": geometry.uniformity(snapshot.points[snapshot.sample.subset(MOST_QUERIES)]),
        "intrinsic_dimension": geometry.intrinsic_dimension(near.distances),
        "neighbours": near.rows.astype(np.int16),  # A sample has at most 10,000 rows.
    }


def _kept_to_the_end(readings: Sequence[Reading]) -> dict[str, list[float]]:
    lists = [reading["neighbours"] for reading in readings]
    return {"neighbour_overlap": [geometry.neighbour_overlap(rows, lists[-1]) for rows in lists]}


def affordable_neighbours(sample: Sample) -> int:
    """How many readings the budget allows of a metric that needs the neighbours."""
    return affordable(len(sample.queries) * len(sample.rows) * (sample.shape[1] + _SORTING))


NEIGHBOURHOODS = Metric(
    name="neighbourhoods",
    measure=_measure,
    curves=lambda sample: _CURVES,
    needs=(Need.NEIGHBOURS,),
    most_readings=affordable_neighbours,
    over_time=_kept_to_the_end,
)
