"""An estimate of the risk, and its approximate interval."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist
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


@dataclass(frozen=True, eq=False)
class Risks:
    """The mean loss over the tuples of a sample.

    Attributes:
        value: The mean over the anchors of feasible classes.
        by_class: Each class's own mean; NaN where it has no tuple.
        sampled: How many tuples each class got, or None if all tuples were averaged.
    """

    value: float
    by_class: Floats
    sampled: Ints | None = None


class Estimate(NamedTuple):
    """Risks with φ, each row's influence: to first order, the value errs by the mean of φ."""

    risks: Risks
    influence: Floats


def class_means(codes: Ints, values: Floats, classes: int) -> Floats:
    """The mean of the values of each class; NaN for a class with none."""
    counts = np.bincount(codes, minlength=classes)
    return np.bincount(codes, values, classes) / np.where(counts > 0, counts, np.nan)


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


def normal_interval(
    centre: float, error: float, delta: float, low: float = -math.inf, high: float = math.inf
) -> Interval:
    """The two-sided normal interval at level 1 − delta, cut to the values that are possible."""
    radius = -NormalDist().inv_cdf(delta / 2) * error
    return Interval(max(centre - radius, low), min(centre + radius, high))
