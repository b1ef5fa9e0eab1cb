"""The mean loss over chosen tuples: sampled, as when all would take too long, or disjoint."""

from typing import Any

import numpy as np

from phasescope.core.arrays import Ints
from phasescope.core.errors import InputError
from phasescope.risk.checks import check_count
from phasescope.risk.estimate import Estimate, Progress, class_means
from phasescope.risk.loss import LossName, TupleLoss
from phasescope.risk.sample import Classes, Sample
from phasescope.risk.tuples import deal_tuples, draw_tuples, is_complete, tuple_losses

MOST_EXACT_ROWS = 50_000  # The exact mean is quadratic: a minute or two at this size.
MOST_EXACT_LOGISTIC_K = 256  # The logistic kernel also grows with k,
MOST_EXACT_LOGISTIC_REACH = 2e7  # and with rows × the largest similarity.

TUPLES_A_ROW = 20  # Sampling then adds little to the error that the rows already cause.
FEWEST_TUPLES = 200_000
MOST_DRAWN_ROWS = 50_000_000  # Tuples × (k + 2), which sets the time and the memory.
DRAWN_AT_ONCE = 2**20


def tuples_to_sample(classes: Classes, loss: TupleLoss, reach: float) -> int | None:
    """How many tuples to sample, or None to average all. `reach` limits the similarities."""
    rows, k = len(classes), classes.k
    slow_logistic = loss.name == "logistic" and (
        k > MOST_EXACT_LOGISTIC_K or rows * reach > MOST_EXACT_LOGISTIC_REACH
    )
    if rows <= MOST_EXACT_ROWS and not slow_logistic:
        return None
    return min(max(TUPLES_A_ROW * rows, FEWEST_TUPLES), MOST_DRAWN_ROWS // (k + 2))


def sampled_estimate(
    sample: Sample,
    loss: TupleLoss,
    count: int,
    rng: np.random.Generator,
    progress: Progress | None = None,
) -> Estimate:
    """An unbiased estimate of U_N from `count` independent tuples.

    A row's influence is read from the tuples that happened to hold it. That adds the sampling
    noise to the standard error once for each of a tuple's k + 2 rows, so intervals err wide.
    """
    classes = sample.classes
    rows = len(classes)
    tuples, losses = np.empty((count, classes.k + 2), dtype=np.int32), np.empty(count)
    at_once = max(1, DRAWN_AT_ONCE // (classes.k + 2))
    for start in range(0, count, at_once):
        chunk = slice(start, min(start + at_once, count))
        tuples[chunk] = draw_tuples(classes, chunk.stop - start, rng)
        losses[chunk] = tuple_losses(sample, tuples[chunk], loss)
        if progress:
            progress(chunk.stop, count)

    value, codes = float(losses.mean()), classes.codes[tuples[:, 0]]
    by_class = class_means(codes, losses, len(classes.counts))
    influence = np.bincount(tuples[:, 0], losses - value, rows)
    anchors = tuples[:, 0]
    usual = class_means(anchors, losses, rows)[anchors] if classes.paired else by_class[codes]
    for column in tuples.T[1:]:
        influence += np.bincount(column, losses - usual, rows)
    sampled = np.bincount(codes, minlength=len(classes.counts))
    return Estimate(value, by_class, influence * (rows / count), sampled)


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
