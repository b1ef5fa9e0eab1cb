"""A cheap zero-one risk of one snapshot, for drawing over time."""

from typing import NamedTuple

import numpy as np

from phasescope.core.arrays import Floats
from phasescope.core.probe import Labels
from phasescope.risk.estimate import normal_interval, standard_error
from phasescope.risk.exact import exact_estimate
from phasescope.risk.loss import TupleLoss
from phasescope.risk.sample import NoTupleError, Sample

MOST_ROWS = 1000  # The cost is quadratic, and a report pays it for every snapshot.


class QuickRisk(NamedTuple):
    estimate: float
    low: float
    high: float
    chance: float
    k: int


def quick_risk(z: Floats, labels: Labels, k: int = 5) -> QuickRisk | None:
    """The zero-one risk of cosine similarity with its approximate 95% interval.

    Of a large probe it takes the same random rows every time. None if they hold no tuple.
    """
    rows = np.random.default_rng(0).permutation(len(z))[:MOST_ROWS]
    try:
        sample = Sample.of(z[rows], Labels(labels.codes[rows], labels.names), k).normalized()
    except NoTupleError:
        return None
    loss = TupleLoss("zero-one")
    risks, influence = exact_estimate(sample, loss)
    error = standard_error(influence, sample.classes, "iid")
    low, high = normal_interval(risks.value, error, 0.05, 0.0, 1.0)
    return QuickRisk(risks.value, low, high, loss.chance(k), k)
