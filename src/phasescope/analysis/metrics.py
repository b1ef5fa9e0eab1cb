"""The metrics that become curves. To add one, write its record here and list it in `METRICS`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import isqrt
from typing import Any

import numpy as np

from phasescope import geometry
from phasescope.analysis.curves import Quantity, Role, latent_title
from phasescope.analysis.sample import (
    FEW_ROWS,
    MOST_MEASURED,
    MOST_QUERIES,
    NEIGHBOURS,
    Need,
    Sample,
    Snapshot,
)
from phasescope.core.arrays import Ints, spaced_rows
from phasescope.geometry.procrustes import short_sketch
from phasescope.geometry.regression import quadratic_terms, r2_of_each
from phasescope.geometry.spectrum import effective_rank_from_gram, perplexity, smaller_gram
from phasescope.geometry.sphere import angular_spread, unit_rows

# What a metric finds in one snapshot: numbers, and arrays that are needed to compare snapshots.
Reading = Mapping[str, Any]

# A metric may take about this many multiplications over a whole run: a few tenths of a second.
_BUDGET = 5 * 10**9
# These are allowed whatever they cost. A grid holds over half of them, as the detector needs.
_FEWEST_READINGS = 24
# A chart or map has no pixels for more snapshots, and each has a cost, however small it is.
MOST_DRAWN = 1_000
# Putting rows in order of nearness costs about as much as this many more columns would.
_SORTING = 32


@dataclass(frozen=True, eq=False, kw_only=True)
class Metric:
    """A pure function of a snapshot, and the curves that it gives.

    Attributes:
        name: Its key in the cache.
        measure: Gives the reading of one snapshot. A value that is undefined there is NaN.
        curves: For a sample, the values that become curves, each with its words.
        needs: What it needs of the probe. Without that it is skipped, and the result says why.
        suits: Whether it is of use for a sample at all. If not, it is left out in silence.
        most_readings: For a sample, at how many snapshots it can be afforded. None means at all.
        over_time: Gives further curves from its readings in time order, where rows are paired.
        instant: Whether it is cheap enough for a callback to log at every snapshot.
    """

    name: str
    measure: Callable[[Snapshot], Reading]
    curves: Callable[[Sample], Mapping[str, Quantity]] = lambda sample: {}
    needs: tuple[Need, ...] = ()
    suits: Callable[[Sample], bool] = lambda sample: True
    most_readings: Callable[[Sample], int] | None = None
    over_time: Callable[[Sequence[Reading]], Mapping[str, Sequence[float]]] | None = None
    instant: bool = True

    def applies(self, sample: Sample) -> bool:
        """Whether the probe has all that the metric needs."""
        return self.suits(sample) and not any(need in sample.skipped for need in self.needs)


def _affordable(multiplications: int) -> int:
    """How many readings the budget allows, if one takes this much work."""
    return min(MOST_DRAWN, max(_FEWEST_READINGS, _BUDGET // max(multiplications, 1)))


def affordable_ranking(pairs: int, width: int) -> int:
    """How many readings the budget allows, if one orders so many pairs of rows by nearness."""
    return _affordable(pairs * (width + _SORTING))


# The cloud by itself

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
        "angular_spread": angular_spread(snapshot.points),
        **_tower_shapes(snapshot),
        "directions": perplexity(spectrum),
        "live_units": float(np.count_nonzero(snapshot.variances)),
        **{f"singular_value/{rank + 1}": spectrum[rank] for rank in range(_SHOWN)},
    }


def _tower_shapes(snapshot: Snapshot) -> dict[str, float]:
    """One tower may collapse while the other keeps the whole cloud wide. Few rows show that."""
    task, found = snapshot.sample.probe.retrieval, {}
    for tower, z in (
        zip(("query", "document"), task.split(snapshot.raw), strict=True) if task else ()
    ):
        rows = spaced_rows(z, 200).astype(np.float64)
        rows /= np.abs(rows).max() or 1
        variances = np.linalg.eigvalsh(smaller_gram(rows - rows.mean(axis=0)))[-LEADING:]
        found[f"angular_spread/{tower}"] = angular_spread(rows)
        found[f"directions/{tower}"] = perplexity(np.sqrt(variances.clip(min=0)))
    return found


def _shape_curves(sample: Sample) -> dict[str, Quantity]:
    meaning = "The cloud's relative length along each of its main axes."
    return {
        "radius": Quantity("Radius", "The typical distance of a point from the centre."),
        **{
            f"singular_value/{rank}": Quantity(
                f"Singular value {rank}", meaning, "Singular values", str(rank), role=Role.DETAIL
            )
            for rank in range(1, min(_SHOWN, sample.width) + 1)
        },
    }


def cloud_rows(sample: Sample) -> Ints:
    """The positions in the sample of the rows that `CLOUD` keeps."""
    return sample.subset(_CLOUD_VALUES // min(LEADING, sample.width), least=NEIGHBOURS)


def _measure_cloud(snapshot: Snapshot) -> Reading:
    rows = cloud_rows(snapshot.sample)
    scores = snapshot.leading(LEADING).scores[rows]
    points = np.zeros((len(rows), min(LEADING, snapshot.sample.width)), dtype=np.float32)
    points[:, : scores.shape[1]] = scores / (np.sqrt(snapshot.variances.sum()) or 1)
    return {"points": points}


SHAPE = Metric(name="shape", measure=_measure_shape, curves=_shape_curves)
# Some rows in their leading components, for Procrustes distances and for the search of parts.
CLOUD = Metric(
    name="cloud",
    measure=_measure_cloud,
    needs=(Need.PAIRED,),
    most_readings=lambda sample: (
        _ALL_CLOUDS_VALUES // (len(cloud_rows(sample)) * min(LEADING, sample.width))
    ),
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
    smaller, larger = sorted((len(sample.rows), sample.width))
    return _affordable(smaller**2 * (larger + 4 * smaller))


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


def _affordable_neighbours(sample: Sample) -> int:
    return affordable_ranking(len(sample.queries) * len(sample.rows), sample.width)


NEIGHBOURHOODS = Metric(
    name="neighbourhoods",
    measure=_measure_neighbourhoods,
    curves=lambda sample: {
        "uniformity": Quantity("Uniformity", "Lower is more evenly spread. 0 is collapsed."),
        "intrinsic_dimension": Quantity(
            "Intrinsic dimension", "The dimension as seen from close up."
        ),
        "neighbour_overlap": Quantity(
            "Neighbours kept to the end",
            "The share of nearest neighbours that are the final ones.",
            role=Role.CONTEXT,
        ),
    },
    needs=(Need.NEIGHBOURS,),
    most_readings=_affordable_neighbours,
    over_time=_kept_to_the_end,
)


# Persistent homology costs about the cube of the rows; this many take a twentieth of a second.
_TOPOLOGY_ROWS = 200


def _measure_topology(snapshot: Snapshot) -> Reading:
    gap, loop = geometry.persistence(snapshot.points[snapshot.sample.subset(_TOPOLOGY_ROWS)])
    return {"h0_gap": gap, "h1_loop": loop}


# It is slow, so it is not among `METRICS`, and waits to be asked for.
TOPOLOGY = Metric(
    name="topology",
    measure=_measure_topology,
    curves=lambda sample: {
        "h0_gap": Quantity("Widest gap (H0)", "Grows as a cluster splits off. In radii."),
        "h1_loop": Quantity("Largest loop (H1)", "Grows as a ring closes. In radii."),
    },
    instant=False,
)


# The cloud against what is known of its rows

_MOST_SQUARED_COMPONENTS = 10  # A fit at every snapshot costs the fourth power of this.


def _measure_latents(snapshot: Snapshot) -> Reading:
    features, targets = snapshot.features, snapshot.sample.targets
    squared = min(_MOST_SQUARED_COMPONENTS, isqrt(snapshot.sample.components))
    curved = np.hstack([features, quadratic_terms(features[:, :squared])])
    fits = {"r2": features, "r2_quadratic": curved}
    return {
        f"{fit}/{name}": score
        for fit, columns in fits.items()
        for name, score in zip(targets, r2_of_each(columns, [*targets.values()]), strict=True)
    }


def _latent_curves(sample: Sample) -> dict[str, Quantity]:
    straight, curved = {}, {}
    for name in sample.targets:
        latent = latent_title(name, sample.probe)
        straight[f"r2/{name}"] = Quantity(
            f"R² of {latent}",
            "How well each true quantity can be read off a straight axis. 1 is perfectly.",
            "What the model has learnt (R²)",
            latent,
            better=1,
            role=Role.SCORE,
            watched=True,
        )
        curved[f"r2_quadratic/{name}"] = Quantity(
            f"Degree-2 R² of {latent}",
            "How well each true quantity can be read with a curved fit.",
            "Degree-2 R²",
            latent,
            better=1,
        )
    return straight | curved


# R² can jump within a few snapshots, so it is measured at every one.
LATENTS = Metric(
    name="latents", measure=_measure_latents, curves=_latent_curves, needs=(Need.LATENTS,)
)


def _affordable_fits(sample: Sample) -> int:
    return _affordable(8 * len(sample.rows) * sample.width * min(sample.width, sample.components))


_TOWER_RANKS = (
    "How many directions each side uses (RankMe). One may collapse alone.",
    "Towers' ranks",
)


def _measure_towers(snapshot: Snapshot) -> Reading:
    task = snapshot.sample.probe.retrieval
    assert task is not None
    sides = (spaced_rows(z, snapshot.sample.room // 2) for z in task.split(snapshot.raw))
    queries, documents = (unit_rows(z.astype(np.float64)) for z in sides)
    return {
        "query_rank": effective_rank_from_gram(smaller_gram(queries)),
        "document_rank": effective_rank_from_gram(smaller_gram(documents)),
        "tower_gap": np.linalg.norm(queries.mean(axis=0) - documents.mean(axis=0)),
    }


TOWERS = Metric(
    name="towers",
    measure=_measure_towers,
    curves=lambda sample: {
        "query_rank": Quantity(
            "Effective rank of queries", *_TOWER_RANKS, "queries", role=Role.DETAIL
        ),
        "document_rank": Quantity(
            "Effective rank of documents", *_TOWER_RANKS, "documents", role=Role.DETAIL
        ),
        "tower_gap": Quantity(
            "Gap between the towers",
            "The distance between the mean directions of queries and of documents. 0 is no gap.",
            role=Role.DETAIL,
        ),
    },
    suits=lambda sample: sample.probe.retrieval is not None,
    most_readings=_affordable_fits,
)


def _measure_views(snapshot: Snapshot) -> Reading:
    groups = snapshot.sample.groups
    assert groups is not None
    return {
        "alignment": geometry.alignment(snapshot.points, groups),
        "lidar": geometry.lidar(snapshot.features, groups),
    }


VIEWS = Metric(
    name="views",
    measure=_measure_views,
    curves=lambda sample: {
        "alignment": Quantity(
            "Alignment", "How far apart views of one thing land. Lower is closer.", better=-1
        ),
        "lidar": Quantity("LiDAR", "How many directions tell different things apart.", better=1),
    },
    needs=(Need.GROUPS,),
    most_readings=_affordable_fits,
)


_ACCURACY = ("How well a row's class can be told from the other rows.", "Accuracy")


def _measure_accuracy(snapshot: Snapshot) -> Reading:
    sample = snapshot.sample
    codes = sample.codes
    assert codes is not None
    owners = np.arange(len(codes)) if sample.groups is None else sample.groups
    # More voters than a typical row has classmates would outvote them.
    classmates = np.median(np.bincount(codes)[codes] - np.bincount(owners)[owners])
    voters = snapshot.neighbours.rows[:, : max(1, int(classmates))]
    # Each class is dealt to two folds in turn, and the views of one thing stay together.
    _, first, place = np.unique(owners, return_index=True, return_inverse=True)
    fold = np.argsort(np.argsort(codes[first], kind="stable"))[place] % 2 == 0
    return {
        "knn_accuracy": geometry.knn_accuracy(codes[voters], codes[sample.queries]),
        "linear_probe_accuracy": geometry.linear_probe_accuracy(snapshot.features, codes, fold),
    }


ACCURACY = Metric(
    name="accuracy",
    measure=_measure_accuracy,
    curves=lambda sample: {
        "knn_accuracy": Quantity(
            "kNN accuracy", *_ACCURACY, "kNN", better=1, role=Role.SCORE, watched=True
        ),
        "linear_probe_accuracy": Quantity(
            "Linear-probe accuracy", *_ACCURACY, "linear probe", better=1, role=Role.SCORE
        ),
    },
    needs=(Need.LABELS, Need.NEIGHBOURS),
    most_readings=_affordable_neighbours,
)


# Clustering takes N log N on the sphere, but N² in any other width.
_SPHERE = 3

_AGREEMENT = (
    "ARI and AMI are 1 where clusters are classes. They skip outliers, so read the coverage too.",
    "Clusters against classes",
)
_CLUSTER_CURVES = {
    # Clusters can bud while the overall shape holds, so their scores get a search of their own.
    "ari": Quantity("ARI", *_AGREEMENT, "ARI", better=1, role=Role.DETAIL, watched=True),
    "ami": Quantity("AMI", *_AGREEMENT, "AMI", better=1, role=Role.DETAIL, watched=True),
    "ari_singletons": Quantity(
        "ARI with outliers", *_AGREEMENT, "ARI with outliers", better=1, role=Role.DETAIL
    ),
    "coverage": Quantity("Coverage by clusters", *_AGREEMENT, "coverage", role=Role.DETAIL),
    "epsilon": Quantity("Best DBSCAN radius", "The ε that gives the best ARI.", role=Role.CONTEXT),
    "clusters": Quantity(
        "Number of clusters", "At the middle radius, chosen without labels.", role=Role.DETAIL
    ),
    "clusters_per_class": Quantity(
        "Clusters per class", "Those that hold 5% of a class or more.", role=Role.DETAIL
    ),
}
_ON_THE_SPHERE = {
    # Only here do all rows count and the radii stay fixed, so ARI is steady enough to speak of.
    "ari": _CLUSTER_CURVES["ari"]._replace(role=Role.PLAIN),
    "buds": Quantity("Buds", "Clusters that have split off so far, less those that merged."),
    "polyhedron_error": Quantity(
        "Distance from a polyhedron", "Degrees between the class means and a regular figure."
    ),
}


def _measure_clusters(snapshot: Snapshot) -> Reading:
    sample = snapshot.sample
    assert sample.codes is not None
    rows = sample.subset(MOST_MEASURED if sample.width == _SPHERE else FEW_ROWS, NEIGHBOURS)
    search = geometry.ClusterSearch(snapshot.points[rows], sample.codes[rows])
    return search.metrics() | {"members": search.clusters}


def _buds(readings: Sequence[Reading]) -> dict[str, list[float]]:
    from phasescope.geometry.clusters import buds_so_far  # It loads SciPy.

    return {"buds": buds_so_far(reading["members"] for reading in readings).tolist()}


CLUSTERS = Metric(
    name="clusters",
    measure=_measure_clusters,
    curves=lambda sample: _CLUSTER_CURVES | (_ON_THE_SPHERE if sample.width == _SPHERE else {}),
    needs=(Need.LABELS,),
    most_readings=lambda sample: 80 if sample.width == _SPHERE else 12,
    over_time=_buds,
    instant=False,
)


METRICS = (RANK, SHAPE, CLOUD, LATENTS, TOWERS, VIEWS, NEIGHBOURHOODS, ACCURACY, CLUSTERS)
# The detector needs only these, so they are read as each snapshot arrives.
DETECTOR_METRICS = (SHAPE, CLOUD)
