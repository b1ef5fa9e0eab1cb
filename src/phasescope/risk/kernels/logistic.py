"""The logistic loss: picks the algorithm, and keeps its cost finite at any scale."""

from dataclasses import replace

import numpy as np

from phasescope.core.arrays import Floats
from phasescope.risk.kernels.binned import binned_means
from phasescope.risk.kernels.hinge import hinge_means
from phasescope.risk.kernels.means import Detail, Means
from phasescope.risk.kernels.quadrature import recurrence_means

WIDE_SPREAD = 500.0  # From here on, the nodes cost more than sorting to close the gaps.
WIDEST_GAP = 40.0  # Across a gap this wide, the lower side weighs under exp(−40) in a softmax.


def logistic_means(positives: Floats, negatives: Floats, k: int, detail: Detail) -> Means:
    """The mean logistic loss of each anchor, for b×p and b×m similarities."""
    spread = max(positives.max(), negatives.max()) - min(positives.min(), negatives.min())
    if spread <= WIDE_SPREAD:
        return _integrate(positives, negatives, k, detail)
    # The loss is a hinge at margin 0 plus a remainder that wide gaps do not affect.
    closer = _close_gaps(positives, negatives)
    means = _integrate(*closer, k, detail)
    hinge_detail = Detail.NONE if detail is Detail.SLOPE else detail
    hinge = hinge_means(positives, negatives, k, hinge_detail, 0.0)
    removed = hinge_means(*closer, k, hinge_detail, 0.0) - hinge
    if detail is Detail.SLOPE:  # Slopes are softmax weights, which have not changed.
        return replace(means, anchors=means.anchors - removed.anchors)
    return means - removed


def _integrate(positives: Floats, negatives: Floats, k: int, detail: Detail) -> Means:
    if 2 * k > negatives.shape[1]:
        return recurrence_means(positives, negatives, k, detail)
    return binned_means(positives, negatives, k, detail)


def _close_gaps(positives: Floats, negatives: Floats) -> tuple[Floats, Floats]:
    values = np.concatenate([positives, negatives], axis=1)
    order = np.argsort(values, axis=1)
    rising = np.take_along_axis(values, order, axis=1)
    gaps = np.minimum(np.diff(rising, axis=1, prepend=rising[:, :1]), WIDEST_GAP)
    np.put_along_axis(values, order, np.cumsum(gaps, axis=1), axis=1)
    return values[:, : positives.shape[1]].copy(), values[:, positives.shape[1] :].copy()
