"""The complete U-statistic: the mean loss over every tuple, a block of anchors at a time.

Pairs are ordered, since the loss treats anchor and positive differently, so U_N is the mean over
anchors of each anchor's mean loss. Memory is linear in N.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from phasescope.core.arrays import Bools, Floats, Ints
from phasescope.risk.estimate import Estimate, Progress, RowRisks
from phasescope.risk.kernels.hinge import hinge_means
from phasescope.risk.kernels.means import Detail, Means
from phasescope.risk.loss import LossName, TupleLoss
from phasescope.risk.sample import Sample
from phasescope.risk.zero_one import FEWEST_ANCHORS, precise, row_risks

PAIRS_AT_ONCE = 2**18  # Similarities in a block: small enough for the cache.


class _Block(NamedTuple):
    """Some anchors whose classes are equally large. Columns count the rows in order of class."""

    anchors: Ints
    positive_columns: Ints  # b × p
    is_negative: Bools  # b × N
    means: Means

    def spread(self, positives: Floats | float, negatives: Floats) -> Floats:
        """b×N, from values for each anchor's positives and negatives."""
        table = np.zeros(self.is_negative.shape)
        table[self.is_negative] = negatives.ravel()
        np.put_along_axis(table, self.positive_columns, positives, axis=1)
        return table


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


def exact_estimate(
    sample: Sample, loss: TupleLoss, progress: Progress | None = None, *, influence: bool = True
) -> Estimate:
    """U_N, and U(f|c) for each class. Without `influence` it is quicker, and that field is NaN."""
    classes = sample.classes
    if loss.name == "zero-one":
        sample.reach(loss.temperature)
        parts = row_risks(precise(sample), classes, progress, influence=influence)
    else:
        parts = _row_risks(sample, loss, Detail.GIVEN if influence else Detail.NONE, progress)
    found = parts.estimate()
    return found if influence else found._replace(influence=np.full(len(classes), np.nan))


def _row_risks(
    sample: Sample, loss: TupleLoss, detail: Detail, progress: Progress | None
) -> RowRisks:
    classes = sample.classes
    by_anchor, as_positive, as_negative = (
        np.full(len(classes), np.nan),
        *np.zeros((2, len(classes))),
    )
    for block in _blocks(sample, loss, detail, progress):
        means = block.means
        by_anchor[block.anchors] = np.clip(means.anchors, 0.0, loss.soft_clip)  # Rounding only.
        if detail is Detail.GIVEN:
            shares = means.positives / means.positives.shape[1]
            as_positive += np.bincount(block.positive_columns.ravel(), shares.ravel(), len(classes))
            shifts = block.spread(0.0, means.negatives - means.anchors[:, None])
            as_negative += classes.k / means.negatives.shape[1] * shifts.sum(axis=0)
    places = np.argsort(classes.by_class)
    unknown = np.full(len(classes), -1)
    return RowRisks(classes, by_anchor, as_positive[places], as_negative[places], unknown)


def exact_gradient(sample: Sample, loss: TupleLoss) -> tuple[float, Floats]:
    """U_N of labelled rows, and its N×d gradient by their embeddings."""
    classes = sample.classes
    keys = sample.keys[classes.by_class]
    total, gradient = 0.0, np.zeros_like(keys)
    for block in _blocks(sample, loss, Detail.SLOPE):
        means = block.means
        total += float(np.clip(means.anchors, 0.0, loss.soft_clip).sum())
        slopes = block.spread(
            means.positives / means.positives.shape[1],
            means.negatives * (classes.k / means.negatives.shape[1]),
        )
        gradient[block.anchors] += slopes @ keys
        gradient[classes.by_class] += slopes.T @ sample.queries[block.anchors]
    return total / len(classes.anchors), gradient / (len(classes.anchors) * loss.temperature)


def anchor_means(
    positives: Floats, negatives: Floats, k: int, loss: TupleLoss, detail: Detail
) -> Means:
    """Average over each of b anchors' p positives and every k-subset of its m negatives.

    `positives` (b×p) and `negatives` (b×m) are similarities, already divided by the temperature.
    """
    # It loads numba, which would slow the start of every analysis.
    from phasescope.risk.kernels.logistic import logistic_means

    def unclipped(positives: Floats) -> Means:
        if loss.name == "hinge":
            return hinge_means(positives, negatives, k, detail, loss.margin)
        return logistic_means(positives, negatives, k, detail)

    means = unclipped(positives)
    return means if loss.soft_clip is None else means - unclipped(positives + loss.soft_clip)


def _blocks(
    sample: Sample, loss: TupleLoss, detail: Detail, progress: Progress | None = None
) -> Iterator[_Block]:
    classes = sample.classes
    sample.reach(loss.temperature)
    order = classes.by_class
    keys, codes = sample.keys[order].T.copy(), classes.codes[order].astype(np.int32)
    done = 0
    for places, size in _places_by_class_size(sample):
        similarities = (sample.queries[order[places]] / loss.temperature) @ keys
        if classes.paired:
            columns = places[:, None]
        else:
            columns = classes.starts[codes[places], None] + np.arange(size - 1)
            columns += columns >= places[:, None]
        positives = np.take_along_axis(similarities, columns, axis=1)
        is_negative = codes[places, None] != codes
        negatives = similarities[is_negative].reshape(len(places), -1)
        means = anchor_means(positives, negatives, classes.k, loss, detail)
        yield _Block(order[places], columns, is_negative, means)
        done += len(places)
        if progress:
            progress(done, len(classes.anchors))


def _places_by_class_size(sample: Sample) -> Iterator[tuple[Ints, int]]:
    """Blocks of anchors, as places in the order of class, with the size of their classes."""
    classes = sample.classes
    at_once = max(FEWEST_ANCHORS, PAIRS_AT_ONCE // len(classes))
    sizes = np.repeat(classes.counts, classes.counts)
    for size in np.unique(classes.counts[classes.feasible]).tolist():
        places = np.flatnonzero(sizes == size)
        for start in range(0, len(places), at_once):
            yield places[start : start + at_once], size
