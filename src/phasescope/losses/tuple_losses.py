"""The two objectives of contrastive risk: the mean over all tuples, and listed tuples' losses."""

import warnings
from typing import Any

import torch
from torch import Tensor, nn

from phasescope.core.accelerators import constant
from phasescope.core.probe import Labels
from phasescope.losses.operands import as_host_codes, as_rows
from phasescope.losses.tiled import KnownGradients
from phasescope.risk.exact import exact_gradient
from phasescope.risk.loss import TupleLoss
from phasescope.risk.sample import NoTupleError, Sample


def all_tuples_loss(z: Any, labels: Any, k: int, loss: TupleLoss) -> Tensor:
    """`risk.u_statistic` of N×d embeddings: the mean over every (anchor, positive, k negatives).

    Similarities are dot products of the embeddings as given. No tuple is listed, so the cost is
    quadratic in the batch at any k. It computes in float64 on the CPU, whatever the input's device.
    """
    z = as_rows(z)
    classes = Labels.of(as_host_codes(labels, z))
    rows = z.detach().cpu()
    if not rows.isfinite().all():
        return z.sum() * torch.nan  # As other losses do, so that a loop or a scaler sees it.
    try:
        value, gradient = exact_gradient(Sample.of(rows, classes, k), loss)
    except NoTupleError:
        warnings.warn(
            f"no row of the batch has a positive and {k} negatives, so the loss is 0 and "
            "teaches nothing; use a larger batch or a smaller k",
            stacklevel=1,
        )
        return (z * 0).sum()
    slopes = constant(gradient, z)
    return KnownGradients.apply(z, z.detach(), constant(value, z), slopes, slopes)


def listed_losses(tuples: Tensor, loss: TupleLoss) -> Tensor:
    """The T logistic or hinge losses of T × (k + 2) × d embeddings: anchor, positive, negatives."""
    similarities = torch.einsum("td,tkd->tk", tuples[:, 0], tuples[:, 1:]) / loss.temperature
    deficits = similarities[:, 1:] - similarities[:, :1]

    def unclipped(deficits: Tensor) -> Tensor:
        if loss.name == "hinge":
            return (loss.margin + deficits.amax(dim=1)).relu()
        return nn.functional.pad(deficits, (1, 0)).logsumexp(dim=1)

    losses = unclipped(deficits)
    if loss.soft_clip is not None:
        losses = losses - unclipped(deficits - loss.soft_clip)
    return losses
