"""Clusters of the embeddings, held against the classes."""

from collections.abc import Sequence

from phasescope import geometry
from phasescope.analysis.metrics.metric import Metric, Reading
from phasescope.analysis.quantities import Quantity, Role
from phasescope.analysis.sample import MOST_ROWS, NEIGHBOURS, Need, Sample
from phasescope.analysis.snapshot import Snapshot
from phasescope.core.arrays import Ints

# Clustering takes N log N on the sphere, where the papers work, but N² in any other width.
_SPHERE = 3
_MOST_WIDE_ROWS = 500
_MOST_WIDE_READINGS = 12
_MOST_READINGS_ON_THE_SPHERE = 80

_AGREEMENT = (
    "ARI and AMI are 1 where clusters are classes. They skip outliers, so read the coverage too.",
    "Clusters against classes",
)
_CURVES = {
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
    "ari": _CURVES["ari"]._replace(role=Role.PLAIN),
    "buds": Quantity("Buds", "Clusters that have split off so far, less those that merged."),
    "polyhedron_error": Quantity(
        "Distance from a polyhedron", "Degrees between the class means and a regular figure."
    ),
}


def _rows(sample: Sample) -> Ints:
    limit = MOST_ROWS if sample.shape[1] == _SPHERE else _MOST_WIDE_ROWS
    return sample.subset(limit, least=NEIGHBOURS)


def _measure(snapshot: Snapshot) -> Reading:
    rows, codes = _rows(snapshot.sample), snapshot.sample.codes
    assert codes is not None
    search = geometry.ClusterSearch(snapshot.points[rows], codes[rows])
    return search.metrics() | {"members": search.clusters}


def _buds(readings: Sequence[Reading]) -> dict[str, list[float]]:
    from phasescope.geometry.clusters import buds_so_far  # It loads SciPy.

    return {"buds": buds_so_far(reading["members"] for reading in readings).tolist()}


def _most_readings(sample: Sample) -> int:
    return _MOST_READINGS_ON_THE_SPHERE if sample.shape[1] == _SPHERE else _MOST_WIDE_READINGS


CLUSTERS = Metric(
    name="clusters",
    measure=_measure,
    curves=lambda sample: _CURVES | (_ON_THE_SPHERE if sample.shape[1] == _SPHERE else {}),
    needs=(Need.LABELS,),
    most_readings=_most_readings,
    over_time=_buds,
    instant=False,
)
