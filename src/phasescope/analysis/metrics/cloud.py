"""Metrics of the cloud by itself: its shape, its rank, its neighbourhoods and its topology."""

from collections.abc import Sequence

import numpy as np

from phasescope import geometry
from phasescope.analysis.curves import Quantity, Role
from phasescope.analysis.metrics.metric import Metric, Reading, affordable
from phasescope.analysis.sample import MOST_QUERIES, NEIGHBOURS, Need, Sample, Snapshot
from phasescope.core.arrays import Floats, Ints
from phasescope.geometry.procrustes import short_sketch
from phasescope.geometry.spectrum import effective_rank_from_gram, perplexity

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


def _measure_rank(snapshot: Snapshot) -> Reading:
    """RankMe does not centre the points, so their mean is put back into the Gram matrix."""
    mean, centred = snapshot.mean, snapshot.centred
    if len(centred) >= centred.shape[1]:
        gram = snapshot.gram + len(centred) * np.outer(mean, mean)
    else:
        along = centred @ mean
        gram = snapshot.gram + np.add.outer(along, along) + mean @ mean
    return {"effective_rank": effective_rank_from_gram(gram)}


def _most_ranks(sample: Sample) -> int:
    smaller, larger = sorted((len(sample.rows), sample.shape[1]))
    return affordable(smaller**2 * (larger + 4 * smaller))


RANK = Metric(
    name="rank",
    measure=_measure_rank,
    curves=lambda sample: {
        "effective_rank": Quantity(
            "Effective rank", "How many directions are in use (RankMe).", watched=True
        )
    },
    most_readings=_most_ranks,
)


# Picking a query's nearest rows costs about as much as this many more columns would.
_SORTING = 32

_CLOSE_UP = {
    "uniformity": Quantity("Uniformity", "Lower is more evenly spread. 0 is collapsed."),
    "intrinsic_dimension": Quantity("Intrinsic dimension", "The dimension as seen from close up."),
    "neighbour_overlap": Quantity(
        "Neighbours kept to the end",
        "The share of nearest neighbours that are the final ones.",
        role=Role.CONTEXT,
    ),
}


def _measure_neighbourhoods(snapshot: Snapshot) -> Reading:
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
    measure=_measure_neighbourhoods,
    curves=lambda sample: _CLOSE_UP,
    needs=(Need.NEIGHBOURS,),
    most_readings=affordable_neighbours,
    over_time=_kept_to_the_end,
)


# Persistent homology costs about the cube of the rows; this many take a twentieth of a second.
_TOPOLOGY_ROWS = 200

_HOLES = {
    "h0_gap": Quantity("Widest gap (H0)", "Grows as a cluster splits off. In radii."),
    "h1_loop": Quantity("Largest loop (H1)", "Grows as a ring closes. In radii."),
}


def _measure_topology(snapshot: Snapshot) -> Reading:
    gap, loop = geometry.persistence(snapshot.points[snapshot.sample.subset(_TOPOLOGY_ROWS)])
    return {"h0_gap": gap, "h1_loop": loop}


TOPOLOGY = Metric(
    name="topology",
    measure=_measure_topology,
    curves=lambda sample: _HOLES,
    needs=(Need.REQUEST,),
    instant=False,
)
