"""The cloud's overall shape: what the detector compares, and what shows a collapse."""

import numpy as np

from phasescope.analysis.metrics.metric import Metric, Reading
from phasescope.analysis.quantities import Quantity, Role
from phasescope.analysis.sample import NEIGHBOURS, Need, Sample
from phasescope.analysis.snapshot import Snapshot
from phasescope.core.arrays import Floats, Ints
from phasescope.geometry.procrustes import short_sketch
from phasescope.geometry.spectrum import perplexity

LEADING = 32  # The components that stand in for a wide cloud.
_SHOWN = 8
_CLOUD_VALUES = 20_000
_ALL_CLOUDS_VALUES = 2**23


def _measure_shape(snapshot: Snapshot) -> Reading:
    variance = snapshot.variances.sum()
    length = np.sqrt(variance * len(snapshot.points))
    spectrum = np.zeros(LEADING)
    found = snapshot.leading(LEADING).singular_values
    spectrum[: len(found)] = found / (length or 1)
    return {
        "sketch": short_sketch(snapshot.centred),
        "spectrum": spectrum,
        "radius": np.sqrt(variance) * snapshot.scale,
        "angular_spread": _angular_spread(snapshot.points),
        "directions": perplexity(spectrum),
        "live_units": float(np.count_nonzero(snapshot.variances)),
        **{f"singular_value/{rank + 1}": spectrum[rank] for rank in range(_SHOWN)},
    }


def _angular_spread(points: Floats) -> float:
    """The root-mean-square distance of the rows' directions from their mean direction."""
    lengths = np.sqrt(np.einsum("nd,nd->n", points, points))
    directions = points / np.where(lengths > 0, lengths, 1)[:, None]
    directions -= directions[0].copy()
    spread = np.vdot(directions, directions) / len(points) - np.sum(directions.mean(axis=0) ** 2)
    return float(np.sqrt(max(spread, 0)))


def _shape_curves(sample: Sample) -> dict[str, Quantity]:
    meaning = "The cloud's relative length along each of its main axes."
    return {
        "radius": Quantity("Radius", "The typical distance of a point from the centre."),
        **{
            f"singular_value/{rank}": Quantity(
                f"Singular value {rank}", meaning, "Singular values", str(rank), role=Role.DETAIL
            )
            for rank in range(1, min(_SHOWN, sample.shape[1]) + 1)
        },
    }


def cloud_rows(sample: Sample) -> Ints:
    """The positions in the sample of the rows that `CLOUD` keeps."""
    return sample.subset(_CLOUD_VALUES // min(LEADING, sample.shape[1]), least=NEIGHBOURS)


def _measure_cloud(snapshot: Snapshot) -> Reading:
    rows = cloud_rows(snapshot.sample)
    scores = snapshot.leading(LEADING).scores[rows]
    points = np.zeros((len(rows), min(LEADING, snapshot.sample.shape[1])), dtype=np.float32)
    points[:, : scores.shape[1]] = scores / (np.sqrt(snapshot.variances.sum()) or 1)
    return {"points": points}


def _most_clouds(sample: Sample) -> int:
    return _ALL_CLOUDS_VALUES // (len(cloud_rows(sample)) * min(LEADING, sample.shape[1]))


SHAPE = Metric(name="shape", measure=_measure_shape, curves=_shape_curves)
# Some rows in their leading components, for Procrustes distances and for the search of parts.
CLOUD = Metric(
    name="cloud",
    measure=_measure_cloud,
    curves=lambda sample: {},
    needs=(Need.PAIRED,),
    most_readings=_most_clouds,
    instant=False,
)
