"""The three estimators of the risk, on embeddings as they are given."""

from typing import Any

import numpy as np

from phasescope.core.arrays import Ints
from phasescope.core.errors import InputError
from phasescope.risk.checks import check_count
from phasescope.risk.exact import exact_estimate
from phasescope.risk.loss import LossName, TupleLoss
from phasescope.risk.sample import Classes, Sample
from phasescope.risk.tuples import deal_tuples, draw_tuples, is_complete, tuple_losses


def u_statistic(
    z: Any, labels: Any, k: int = 5, loss: LossName | TupleLoss = "logistic", temperature: float = 1
) -> float:
    """The mean loss over every (anchor, positive, k negatives) that N×d embeddings allow.

    Exact to 1e-8 at any k, in O(N²) time and O(N) memory. A class with one row, or with fewer
    than k rows outside it, gives no anchors, but its rows still serve as negatives;
    `assess` names such classes.
    """
    sample = Sample.of(z, labels, k)
    return exact_estimate(sample, TupleLoss.of(loss, temperature), influence=False).value


def sample_tuples(labels: Any, k: int, count: int, seed: int = 0) -> Ints:
    """count × (k + 2) rows: anchor, positive, negatives. Their mean loss is unbiased for U_N.

    Each picks a class in proportion to its size, two of its rows and k rows from outside it.
    """
    check_count("the number of tuples", count)
    check_count("the seed", seed, least=0)
    return draw_tuples(Classes.of(labels, k), count, np.random.default_rng(seed))


def disjoint_tuples(labels: Any, k: int, seed: int = 0) -> Ints:
    """Up to N/(k + 2) tuples that share no row, dealt from one shuffle.

    Tuples that found their class used up are left out, which under-weights the classes that run
    out first. Certificates keep them, and score them worst.
    """
    check_count("the seed", seed, least=0)
    classes = Classes.of(labels, k)
    order = np.random.default_rng(seed).permutation(len(classes))
    tuples = deal_tuples(classes, order, len(classes) // (k + 2))
    return tuples[is_complete(tuples)]


def tuple_risk(
    z: Any, tuples: Any, loss: LossName | TupleLoss = "logistic", temperature: float = 1
) -> float:
    """The mean loss of the given tuples: the sub-sampled risk, or the risk of disjoint tuples."""
    tuples = np.asarray(tuples)
    if tuples.ndim != 2 or tuples.dtype.kind not in "iu" or tuples.shape[1] < 3 or not len(tuples):
        raise InputError(
            f"the tuples are {tuples.dtype} of shape {tuples.shape}; give at least one row of "
            "k + 2 row numbers: anchor, positive, negatives"
        )
    sample = Sample.of_pairs(z, z, k=1)  # The tuples stand in for labels.
    if tuples.min() < 0 or tuples.max() >= len(sample.keys):
        raise InputError(
            f"the tuples name rows {tuples.min()} to {tuples.max()}, "
            f"but the embeddings have rows 0 to {len(sample.keys) - 1}"
        )
    return float(tuple_losses(sample, tuples, TupleLoss.of(loss, temperature)).mean())
