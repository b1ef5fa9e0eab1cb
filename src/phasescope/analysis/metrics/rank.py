"""Effective rank."""

import numpy as np

from phasescope.analysis.metrics.metric import Metric, Reading, affordable
from phasescope.analysis.quantities import Quantity
from phasescope.analysis.sample import Sample
from phasescope.analysis.snapshot import Snapshot
from phasescope.geometry.spectrum import effective_rank_from_gram


def _measure(snapshot: Snapshot) -> Reading:
    """RankMe does not centre the points, so their mean is put back into the Gram matrix."""
    mean, centred = snapshot.mean, snapshot.centred
    if len(centred) >= centred.shape[1]:
        gram = snapshot.gram + len(centred) * np.outer(mean, mean)
    else:
        along = centred @ mean
        gram = snapshot.gram + np.add.outer(along, along) + mean @ mean
    return {"effective_rank": effective_rank_from_gram(gram)}


def _most_readings(sample: Sample) -> int:
    smaller, larger = sorted((len(sample.rows), sample.shape[1]))
    return affordable(smaller**2 * (larger + 4 * smaller))


RANK = Metric(
    name="rank",
    measure=_measure,
    curves=lambda sample: {
        "effective_rank": Quantity(
            "Effective rank", "How many directions are in use (RankMe).", watched=True
        )
    },
    most_readings=_most_readings,
)
