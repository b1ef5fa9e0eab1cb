"""Gaps and loops, by persistent homology."""

from phasescope import geometry
from phasescope.analysis.metrics.metric import Metric, Reading
from phasescope.analysis.quantities import Quantity
from phasescope.analysis.sample import Need
from phasescope.analysis.snapshot import Snapshot

# Persistent homology costs about the cube of the rows; this many take a twentieth of a second.
_ROWS = 200

_CURVES = {
    "h0_gap": Quantity("Widest gap (H0)", "Grows as a cluster splits off. In radii."),
    "h1_loop": Quantity("Largest loop (H1)", "Grows as a ring closes. In radii."),
}


def _measure(snapshot: Snapshot) -> Reading:
    gap, loop = geometry.persistence(snapshot.points[snapshot.sample.subset(_ROWS)])
    return {"h0_gap": gap, "h1_loop": loop}


TOPOLOGY = Metric(
    name="topology",
    measure=_measure,
    curves=lambda sample: _CURVES,
    needs=(Need.REQUEST,),
    instant=False,
)
