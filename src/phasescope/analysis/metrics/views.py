"""Whether views of one thing land together."""

from phasescope import geometry
from phasescope.analysis.metrics.metric import Metric, Reading, affordable_fits
from phasescope.analysis.quantities import Quantity
from phasescope.analysis.sample import Need
from phasescope.analysis.snapshot import Snapshot

_CURVES = {
    "alignment": Quantity(
        "Alignment", "How far apart views of one thing land. Lower is closer.", better=-1
    ),
    "lidar": Quantity("LiDAR", "How many directions tell different things apart.", better=1),
}


def _measure(snapshot: Snapshot) -> Reading:
    groups = snapshot.sample.groups
    assert groups is not None
    return {
        "alignment": geometry.alignment(snapshot.points, groups),
        "lidar": geometry.lidar(snapshot.features, groups),
    }


VIEWS = Metric(
    name="views",
    measure=_measure,
    curves=lambda sample: _CURVES,
    needs=(Need.GROUPS,),
    most_readings=affordable_fits,
)
