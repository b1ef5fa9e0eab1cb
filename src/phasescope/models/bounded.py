"""Bias-free encoders whose norms are limited, as the excess-risk bounds require."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from phasescope.models.mlp import check_weights

# Aim this far inside a limit, so that rounding to float32 cannot carry the weights back over it.
INSIDE = 1 - 1e-6


class BoundedNetwork(nn.Module):
    """Linear layers with ReLU between them. With one layer, it is a linear map.

    Inputs longer than `input_bound` are scaled down to it. Once `enforce_limits` has run, layer l
    has spectral norm at most `spectral[l]`, and rows whose lengths sum to at most `row_sum`. So no
    output is longer than input_bound × Π spectral.
    """

    def __init__(
        self,
        widths: Sequence[int],
        spectral: Sequence[float],
        input_bound: float,
        row_sum: float | None = None,
    ) -> None:
        super().__init__()
        check_weights(widths)
        self.layers = nn.ModuleList(nn.Linear(*shape, bias=False) for shape in pairwise(widths))
        self.spectral, self.input_bound, self.row_sum = tuple(spectral), input_bound, row_sum
        for weight in self.parameters():
            nn.init.orthogonal_(weight)
        self.enforce_limits()

    def forward(self, inputs: Tensor) -> Tensor:
        x = inputs.flatten(1)
        x = x / (torch.linalg.vector_norm(x, dim=1, keepdim=True) / self.input_bound).clamp(min=1)
        for depth, layer in enumerate(self.layers):
            x = layer(x.relu() if depth else x)
        return x

    @torch.no_grad()
    def enforce_limits(self) -> None:
        """Move the weights back inside their limits. Call it after every update."""
        for weight, limit in zip(self.parameters(), self.spectral, strict=True):
            if not weight.sum().isfinite():
                continue  # Training has diverged, and its loop will say so.
            clip_singular_values(weight, INSIDE * limit)
            if self.row_sum is not None:
                shrink_rows(weight, INSIDE * self.row_sum)  # This cannot raise a singular value.


def clip_singular_values(weight: Tensor, limit: float) -> None:
    """Project, in place, on to the matrices with spectral norm at most `limit`."""
    if torch.linalg.matrix_norm(weight) <= limit:
        return
    wide = weight if weight.shape[0] <= weight.shape[1] else weight.T
    exact = wide.cpu().double() if wide.is_mps else wide.double()  # MPS has no float64.
    # The small Gram matrix is several times quicker than an SVD, and as exact for large values.
    squares, vectors = torch.linalg.eigh(exact @ exact.T)
    over = squares > limit**2
    removed, vectors = 1 - limit / squares[over].sqrt(), vectors[:, over]
    wide.copy_(exact - (vectors * removed) @ (vectors.T @ exact))


def shrink_rows(weight: Tensor, limit: float) -> None:
    """Project, in place, on to the matrices whose row lengths sum to at most `limit`.

    That takes one amount off every length, and leaves none below zero.
    """
    lengths = torch.linalg.vector_norm(weight.cpu().double(), dim=1)
    if lengths.sum() <= limit:
        return
    excess = lengths.sort(descending=True).values.cumsum(0) - limit
    amount = (excess / torch.arange(1, len(lengths) + 1)).max()
    weight *= (1 - amount / lengths).clamp(min=0)[:, None].to(weight)
