"""The two objectives of contrastive risk: the mean over all tuples, and listed tuples' losses."""

import warnings
from typing import Any

import torch
from torch import Tensor, nn

from phasescope.core.accelerators import constant
from phasescope.core.errors import InputError
from phasescope.core.probe import Labels
from phasescope.losses.operands import as_host_codes, as_rows
from phasescope.losses.tiled import KnownGradients
from phasescope.risk.checks import check_count
from phasescope.risk.exact import exact_gradient
from phasescope.risk.loss import LossName, TupleLoss
from phasescope.risk.sample import NoTupleError, Sample


class UStatistic(nn.Module):
    """`risk.u_statistic` as a loss: the mean over every (anchor, positive, k negatives) in a batch.

    Similarities are dot products of the embeddings as given. No tuple is listed, so the cost is
    quadratic in the batch at any k. It computes in float64 on the CPU, whatever the input's device.
    """

    def __init__(
        self, k: int = 5, loss: LossName | TupleLoss = "logistic", temperature: float = 1.0
    ) -> None:
        super().__init__()
        check_count("k", k)
        self.k, self.loss = k, TupleLoss.of(loss, temperature)
        if self.loss.name == "zero-one":
            raise InputError("the zero-one loss has no gradient; train with 'logistic' or 'hinge'")

    def forward(self, z: Any, labels: Any) -> Tensor:
        """The loss of N×d embeddings with N labels of any type."""
        z = as_rows(z)
        classes = Labels.of(as_host_codes(labels, z))
        rows = z.detach().cpu()
        if not rows.isfinite().all():
            return z.sum() * torch.nan  # As other losses do, so that a loop or a scaler sees it.
        try:
            value, gradient = exact_gradient(Sample.of(rows, classes, self.k), self.loss)
        except NoTupleError:
            warnings.warn(
                f"no row of the batch has a positive and {self.k} negatives, so the loss is 0 and "
                "teaches nothing; use a larger batch or a smaller k",
                stacklevel=1,
            )
            return (z * 0).sum()
        slopes = constant(gradient, z)
        return KnownGradients.apply(z, z.detach(), constant(value, z), slopes, slopes)

    def extra_repr(self) -> str:
        return f"k={self.k}, loss={self.loss}"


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
