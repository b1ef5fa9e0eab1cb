"""Losses without negatives. Each needs only d×d statistics, so memory is linear in the batch."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from phasescope.core.errors import InputError
from phasescope.losses.operands import as_views, unit_rows

# Added to a variance before its root is taken, with the values of the methods' authors.
_VICREG_EPSILON = 1e-4
_BARLOW_EPSILON = 1e-5


class NegativeCosine(nn.Module):
    """−mean cos(prediction, target), with no gradient for the target.

    This is SimSiam's loss (Chen and He, 2021). BYOL's (Grill et al., 2020) is 2 + 2 × this.
    """

    def forward(self, predictions: Any, targets: Any) -> Tensor:
        """The loss of two N×d arrays."""
        predictions, targets = as_views(predictions, targets)
        return -(unit_rows(predictions) * unit_rows(targets.detach())).sum(dim=1).mean()


class VICReg(nn.Module):
    """Bardes et al. (2022): views agree, every column varies, and columns are uncorrelated.

    invariance · mean (z1 − z2)²  +  variance · mean over views and columns of max(0, 1 − std)
    +  covariance · Σ_views Σ_{i≠j} Cov[i, j]² / d
    """

    def __init__(self, invariance: float = 25, variance: float = 25, covariance: float = 1) -> None:
        super().__init__()
        self.invariance, self.variance, self.covariance = invariance, variance, covariance

    def forward(self, z1: Any, z2: Any) -> Tensor:
        """The loss of two N×d views."""
        z1, z2 = _views_with_spread(z1, z2)
        loss = self.invariance * functional.mse_loss(z1, z2)
        for z in (z1, z2):
            centred = z - z.mean(dim=0)
            covariance = _column_products(centred, centred) / (len(z) - 1)
            spread = (covariance.diagonal() + _VICREG_EPSILON).sqrt()
            loss = loss + self.variance * (1 - spread).relu().mean() / 2
            loss = loss + self.covariance * _off_diagonal_energy(covariance) / z.shape[1]
        return loss


class BarlowTwins(nn.Module):
    """Zbontar et al. (2021): the views' cross-correlation C should be the identity.

    Σ_i (1 − C[i, i])²  +  redundancy · Σ_{i≠j} C[i, j]²

    The default weight was tuned for thousands of columns; about 1/d suits a narrow output.
    """

    def __init__(self, redundancy: float = 0.005) -> None:
        super().__init__()
        self.redundancy = redundancy

    def forward(self, z1: Any, z2: Any) -> Tensor:
        """The loss of two N×d views."""
        z1, z2 = _views_with_spread(z1, z2)
        correlation = _column_products(_standardized(z1), _standardized(z2)) / len(z1)
        disagreement = (1 - correlation.diagonal()).square().sum()
        return disagreement + self.redundancy * _off_diagonal_energy(correlation)


def _views_with_spread(z1: Any, z2: Any) -> tuple[Tensor, Tensor]:
    first, second = as_views(z1, z2)
    if len(first) < 2:
        raise InputError("the batch has 1 row; a variance needs at least 2")
    return first, second


def _standardized(z: Tensor) -> Tensor:
    return (z - z.mean(dim=0)) / (z.var(dim=0, correction=0) + _BARLOW_EPSILON).sqrt()


def _column_products(left: Tensor, right: Tensor) -> Tensor:
    with torch.autocast(left.device.type, enabled=False):  # The sum overflows half precision.
        return left.T @ right


def _off_diagonal_energy(matrix: Tensor) -> Tensor:
    return (matrix - matrix.diagonal().diag()).square().sum()
