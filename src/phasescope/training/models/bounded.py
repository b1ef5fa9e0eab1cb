"""Bias-free encoders whose norms are limited, as the excess-risk bounds require."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from phasescope.core.accelerators import traits
from phasescope.training.models.plain_networks import check_weights

# Aim this far inside a limit, so that rounding to float32 cannot carry the weights back over it.
INSIDE = 1 - 1e-6
# An iteration multiplies a small singular value by 1.5, so these reach 1 from 10⁻⁹ of the norm.
_ITERATIONS = 56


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
            clip_singular_values(weight, INSIDE * limit)
            if self.row_sum is not None:
                shrink_rows(weight, INSIDE * self.row_sum)  # This cannot raise a singular value.


def clip_singular_values(weight: Tensor, limit: float) -> None:
    """Project, in place, on to the matrices with spectral norm at most `limit`."""
    wide = weight if weight.shape[0] <= weight.shape[1] else weight.T
    exact = _in_float64(wide)
    clip = _clipped_by_eigenvalues if exact.is_cpu else _clipped_by_products
    wide.copy_(clip(exact, limit))


def shrink_rows(weight: Tensor, limit: float) -> None:
    """Project, in place, on to the matrices whose row lengths sum to at most `limit`.

    That takes one amount off every length, and leaves none below zero.
    """
    lengths = torch.linalg.vector_norm(_in_float64(weight), dim=1)
    excess = lengths.sort(descending=True).values.cumsum(0) - limit
    amount = (excess / torch.arange(1, len(lengths) + 1, device=lengths.device)).max()
    factors = torch.where(amount > 0, 1 - amount / lengths, 1).clamp(min=0)
    weight *= factors[:, None].to(weight)


def _in_float64(weight: Tensor) -> Tensor:
    return weight.double() if traits(weight.device).float64 else weight.cpu().double()


def _clipped_by_eigenvalues(wide: Tensor, limit: float) -> Tensor:
    """The small Gram matrix is several times quicker than an SVD, and as exact for large values."""
    size = torch.linalg.matrix_norm(wide)
    if size <= limit or not size.isfinite():  # If training has diverged, its loop will say so.
        return wide
    squares, vectors = torch.linalg.eigh(wide @ wide.T)
    over = squares > limit**2
    removed, vectors = 1 - limit / squares[over].sqrt(), vectors[:, over]
    return wide - (vectors * removed) @ (vectors.T @ wide)


def _clipped_by_products(wide: Tensor, limit: float) -> Tensor:
    """The same by matrix products alone, because `eigh` makes the host wait for a GPU.

    With W = UΣVᵀ, the sign of WWᵀ − limit²·I picks out the singular values that are too large,
    and the sign of W, which is UVᵀ, gives their replacements.
    """
    identity = torch.eye(len(wide), dtype=wide.dtype, device=wide.device)
    over = (identity + _sign(wide @ wide.T - limit**2 * identity)) / 2
    return wide + over @ (limit * _sign(wide) - wide)


def _sign(matrix: Tensor) -> Tensor:
    """The matrix with each singular value raised to 1, by Newton–Schulz iteration."""
    x = matrix / torch.linalg.matrix_norm(matrix).clamp(min=torch.finfo(matrix.dtype).tiny)
    for _ in range(_ITERATIONS):
        x = torch.addmm(x, x @ x.T, x, beta=1.5, alpha=-0.5)
    return x
