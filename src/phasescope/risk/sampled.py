"""The mean loss over sampled tuples, for when all of them would take too long."""

import numpy as np

from phasescope.risk.estimate import Estimate, Progress, class_means
from phasescope.risk.loss import TupleLoss
from phasescope.risk.sample import Classes, Sample
from phasescope.risk.tuples import draw_tuples, tuple_losses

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
    if loss.has_exact_mean and rows <= MOST_EXACT_ROWS and not slow_logistic:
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
