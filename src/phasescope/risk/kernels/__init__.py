"""Each anchor's mean hinge or logistic loss over all of its tuples, with no tuple listed."""

from phasescope.core.arrays import Floats
from phasescope.core.errors import InputError
from phasescope.risk.kernels.hinge import hinge_means
from phasescope.risk.kernels.means import Detail, Means
from phasescope.risk.loss import TupleLoss

__all__ = ["Detail", "Means", "anchor_means"]


def anchor_means(
    positives: Floats, negatives: Floats, k: int, loss: TupleLoss, detail: Detail
) -> Means:
    """Average over each of b anchors' p positives and every k-subset of its m negatives.

    `positives` (b×p) and `negatives` (b×m) are similarities, already divided by the temperature.
    """
    # It loads numba, which would slow the start of every analysis.
    from phasescope.risk.kernels.logistic import logistic_means

    if not loss.has_exact_mean:
        raise InputError(
            "a hard-clipped logistic loss has no exact mean over all tuples; "
            "use a soft clip, or sample tuples"
        )

    def unclipped(positives: Floats) -> Means:
        if loss.name == "hinge":
            return hinge_means(positives, negatives, k, detail, loss.margin)
        return logistic_means(positives, negatives, k, detail)

    means = unclipped(positives)
    return means if loss.clip is None else means - unclipped(positives + loss.clip)
