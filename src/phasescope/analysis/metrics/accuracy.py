"""How well a row's class can be told from the other rows."""

import numpy as np

from phasescope import geometry
from phasescope.analysis.metrics.metric import Metric, Reading
from phasescope.analysis.metrics.neighbourhoods import affordable_neighbours
from phasescope.analysis.quantities import Quantity, Role
from phasescope.analysis.sample import Need
from phasescope.analysis.snapshot import Snapshot
from phasescope.core.arrays import Bools, Ints

_WORDS = ("How well a row's class can be told from the other rows.", "Accuracy")
_CURVES = {
    "knn_accuracy": Quantity(
        "kNN accuracy", *_WORDS, "kNN", better=1, role=Role.SCORE, watched=True
    ),
    "linear_probe_accuracy": Quantity(
        "Linear-probe accuracy", *_WORDS, "linear probe", better=1, role=Role.SCORE
    ),
}


def _measure(snapshot: Snapshot) -> Reading:
    sample = snapshot.sample
    codes = sample.codes
    assert codes is not None
    owners = np.arange(len(codes)) if sample.groups is None else sample.groups
    voters = snapshot.neighbours.rows[:, : _classmates(codes, owners)]
    fold = _first_fold(codes, owners)
    return {
        "knn_accuracy": geometry.knn_accuracy(codes[voters], codes[sample.queries]),
        "linear_probe_accuracy": geometry.linear_probe_accuracy(snapshot.features, codes, fold),
    }


def _classmates(codes: Ints, owners: Ints) -> int:
    """How many neighbours of its own class a typical row can have. More would outvote them."""
    others = np.bincount(codes)[codes] - np.bincount(owners)[owners]
    return max(1, int(np.median(others)))


def _first_fold(codes: Ints, owners: Ints) -> Bools:
    """Each class is dealt to two folds in turn, and the views of one thing stay together."""
    _, first, place = np.unique(owners, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(codes[first], kind="stable"))[place] % 2 == 0


ACCURACY = Metric(
    name="accuracy",
    measure=_measure,
    curves=lambda sample: _CURVES,
    needs=(Need.LABELS, Need.NEIGHBOURS),
    most_readings=affordable_neighbours,
)
