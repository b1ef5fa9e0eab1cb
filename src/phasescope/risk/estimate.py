"""An estimate of the risk, and its standard error."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from phasescope.core.arrays import Floats, Ints
from phasescope.risk.sample import SMALL_CLASS, Classes

Design = Literal["iid", "stratified"]
Progress = Callable[[int, int], None]  # Called with the work done and the work in all.

DECIMALS = 12  # Past these, a sum over tuples holds only rounding. A perfect score must read 0.


class Interval(NamedTuple):
    low: float
    high: float


class Estimate(NamedTuple):
    """The mean loss over the tuples of a sample.

    Attributes:
        value: The mean over the anchors of feasible classes.
        by_class: Each class's own mean; NaN where it has no tuple.
        influence: φ for each row: to first order, the value errs by the mean of φ.
        sampled: How many tuples each class got, or None if all tuples were averaged.
    """

    value: float
    by_class: Floats
    influence: Floats
    sampled: Ints | None = None


class RowRisks(NamedTuple):
    """The part that each of N rows plays in the mean over all tuples.

    Attributes:
        as_anchor: The mean loss of its own tuples; NaN if it has none.
        as_positive: The mean loss of the tuples in which it is the positive; NaN likewise.
        as_negative: How much its presence among the negatives adds to the anchors' losses, in sum.
        rivals: Under the zero-one loss, the nearest row of another class. −1 if every positive is
            nearer.
    """

    classes: Classes
    as_anchor: Floats
    as_positive: Floats
    as_negative: Floats
    rivals: Ints

    def estimate(self) -> Estimate:
        """U_N is the mean over anchors of each anchor's mean loss."""
        codes, anchors = self.classes.codes, self.classes.anchors
        own = self.as_anchor[anchors]
        value, by_class = float(own.mean()), class_means(codes[anchors], own, codes.max() + 1)
        # A document is the positive of its own query alone, so that is counted with the anchor.
        usual = own if self.classes.paired else by_class[codes[anchors]]
        influence = self.as_negative.copy()
        influence[anchors] += own - value + self.as_positive[anchors] - usual
        return Estimate(value, by_class, influence * (len(codes) / len(anchors)))


def class_means(codes: Ints, values: Floats, classes: int) -> Floats:
    """The mean of the values of each class; NaN for a class with none."""
    counts = np.bincount(codes, minlength=classes)
    return np.bincount(codes, values, classes) / np.where(counts > 0, counts, np.nan)


def gamma_interval(value: float, error: float, chance: float, rows: int, delta: float) -> Interval:
    """Fay and Feuer's (1997) interval for a sum of losses, of which a few may be large.

    Each limit is a quantile of the gamma distribution with the estimate's mean and variance. A
    sample that lacks the rare bad rows has both a low value and a low `error`, so the upper limit
    counts one more row beside the independent `rows`. That row is at `chance`, both as an anchor
    and as a positive. With many rows this becomes the normal interval.
    """
    from scipy.special import gammaincinv  # A bare recorder should not pay for loading SciPy.

    def limit(mean: float, deviation: float, share: float) -> float:
        if mean <= 0 or deviation <= 0:
            return mean
        shape = (mean / deviation) ** 2
        return mean * float(gammaincinv(shape, share)) / shape

    unseen = 2 * max(chance - value, 0) / rows
    high = limit(value + unseen, math.hypot(error, unseen), 1 - delta / 2)
    return Interval(limit(value, error, delta / 2), max(high, value))


def standard_error(influence: Floats, classes: Classes, design: Design | None) -> float:
    """√(Σφ² / (N(N − 1))), where φ is first summed within each of `classes.units`.

    With fixed class counts, only the spread within classes is left. A small class cannot show
    that spread, since its rows have almost equal influence, so it is not centred.
    """
    rows = len(influence)
    if design != "stratified":
        sums = np.bincount(classes.units, influence)
        return round(math.sqrt(sums @ sums * len(sums) / (len(sums) - 1)) / rows, DECIMALS)
    sizes = classes.counts[classes.codes]
    centres = class_means(classes.codes, influence, len(classes.counts))[classes.codes]
    within = (influence - centres) * np.sqrt(sizes / np.maximum(sizes - 1, 1))
    sums = np.bincount(classes.units, np.where(sizes > SMALL_CLASS, within, influence))
    return round(math.sqrt(sums @ sums) / rows, DECIMALS)
