"""Softmax losses in row tiles: the N×N logits never exist at once, so memory is linear in N.

Each tile's gradient is taken while its softmax is at hand, which costs three matrix products in
all. The backward pass only scales the result.
"""

from collections.abc import Callable
from typing import Any, Literal

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from phasescope.core.accelerators import traits
from phasescope.core.errors import InputError
from phasescope.losses.operands import as_codes, as_views, unit_rows

Distance = Literal["euclidean", "cosine"]

# Given a tile's rows and logits, sets the logits to leave out to −∞, and returns the columns of
# each row's positives and their weights, both rows×P. Padding has the weight 0.
Positives = Callable[[slice, Tensor], tuple[Tensor, Tensor]]

# Logits in a tile. A CPU wants the tile in its cache; a GPU wants few, large launches.
CPU_TILE_SIZE = 1 << 20
GPU_TILE_SIZE = 1 << 25
# With fewer rows than this, the matrix products wait on memory.
MIN_TILE_ROWS = 64


class DotProducts:
    """logit[i, j] = ⟨q_i, k_j⟩ / τ."""

    def __init__(self, queries: Tensor, keys: Tensor, temperature: float) -> None:
        self.queries, self.keys = queries / temperature, keys
        self.temperature = temperature
        self.query_gradient = torch.zeros_like(queries)
        self.key_gradient = torch.zeros_like(keys)

    def logits(self, rows: slice) -> Tensor:
        """The logits of these queries against every key."""
        return self.queries[rows] @ self.keys.T

    def pull_back(self, rows: slice, slopes: Tensor) -> None:
        """Add to both gradients, given ∂loss/∂logit for the latest tile."""
        self.query_gradient[rows] = slopes @ self.keys / self.temperature
        self.key_gradient.addmm_(slopes.T, self.queries[rows])


class NegativeDistances:
    """logit[i, j] = −‖q_i − k_j‖ / τ. The gradient at zero distance is zero.

    A distance from a matrix product loses half its digits when the points are close. So single
    precision is raised to double, and where nothing higher exists, coordinates are subtracted.
    """

    def __init__(self, queries: Tensor, keys: Tensor, temperature: float) -> None:
        dtype = torch.float64 if traits(queries.device).float64 else torch.float32
        self.mode = f"{'donot_use' if dtype == queries.dtype else 'use'}_mm_for_euclid_dist"
        centre = keys.to(dtype).mean(dim=0)
        self.queries, self.keys = queries.to(dtype) - centre, keys.to(dtype) - centre
        self.temperature = temperature
        self.query_gradient = torch.zeros_like(self.queries)
        self.key_gradient = torch.zeros_like(self.keys)

    def logits(self, rows: slice) -> Tensor:
        """The logits of these queries against every key."""
        self.distances = torch.cdist(self.queries[rows], self.keys, compute_mode=self.mode)
        return self.distances / -self.temperature

    def pull_back(self, rows: slice, slopes: Tensor) -> None:
        """Add to both gradients, given ∂loss/∂logit for the latest tile, which is overwritten."""
        # ∂logit/∂q = (k − q) / (τ·distance), and ∂logit/∂k is its negative.
        pulls = slopes.div_(self.distances).div_(self.temperature)
        pulls.masked_fill_(self.distances == 0, 0)
        queries = self.queries[rows]
        self.query_gradient[rows] = pulls @ self.keys - pulls.sum(dim=1, keepdim=True) * queries
        self.key_gradient.addmm_(pulls.T, queries)
        self.key_gradient.addcmul_(pulls.sum(dim=0)[:, None], self.keys, value=-1)


def tiled_infonce(
    z1: Any,
    z2: Any,
    temperature: float,
    distance: Distance,
    symmetric: bool = False,
    groups: Any = None,
) -> Tensor:
    """Mean cross-entropy of picking row i of z2 for row i of z1, both N×d.

    `symmetric` averages both directions. Rows that share a group are not each other's negatives.
    """
    z1, z2 = as_views(z1, z2)
    codes = None if groups is None else as_codes(groups, z1, "groups")
    positives = _one_partner(torch.arange(len(z1), device=z1.device), codes)
    loss = tiled_cross_entropy(z1, z2, positives, temperature, distance)
    if symmetric:
        return (loss + tiled_cross_entropy(z2, z1, positives, temperature, distance)) / 2
    return loss


def tiled_nt_xent(
    z1: Any, z2: Any, *, temperature: float, distance: Distance, groups: Any = None
) -> Tensor:
    """SimCLR's loss: each of the 2N rows picks its other view from the remaining 2N − 1."""
    z1, z2 = as_views(z1, z2)
    both = torch.cat([z1, z2])
    index = torch.arange(len(both), device=both.device)
    codes = index[: len(z1)] if groups is None else as_codes(groups, z1, "groups")
    positives = _one_partner(index.roll(len(z1)), codes.repeat(2))
    return tiled_cross_entropy(both, both, positives, temperature, distance)


def tiled_cross_entropy(
    queries: Tensor, keys: Tensor, positives: Positives, temperature: float, distance: Distance
) -> Tensor:
    """−Σ_i Σ_p weight[i, p] · log softmax_j(−distance(q_i, k_j) / τ)[column[i, p]]."""
    if distance not in ("euclidean", "cosine"):
        raise InputError(f"the distance must be 'euclidean' or 'cosine', not {distance!r}")
    with torch.autocast(queries.device.type, enabled=False):
        if distance == "cosine":
            queries, keys = unit_rows(queries), unit_rows(keys)
        similarity = DotProducts if distance == "cosine" else NegativeDistances
        tiles = similarity(queries.detach(), keys.detach(), temperature)
        wanted = torch.is_grad_enabled() and (queries.requires_grad or keys.requires_grad)
        loss = torch.stack([_tile_loss(tiles, rows, positives, wanted) for rows in _rows(keys)])
    known = (loss.sum(), tiles.query_gradient, tiles.key_gradient)
    return KnownGradients.apply(queries, keys, *(value.to(keys.dtype) for value in known))


def _rows(keys: Tensor) -> list[slice]:
    size = CPU_TILE_SIZE if keys.device.type == "cpu" else GPU_TILE_SIZE
    height = max(MIN_TILE_ROWS, size // len(keys))
    return [slice(start, start + height) for start in range(0, len(keys), height)]


def _tile_loss(
    tiles: DotProducts | NegativeDistances, rows: slice, positives: Positives, with_gradient: bool
) -> Tensor:
    logits = tiles.logits(rows)
    columns, weights = positives(rows, logits)
    logits -= logits.amax(dim=1, keepdim=True)
    chosen = logits.gather(1, columns).masked_fill_(weights == 0, 0)
    odds = logits.exp_()
    total = odds.sum(dim=1, keepdim=True)
    if with_gradient:
        slopes = odds.mul_(weights.sum(dim=1, keepdim=True) / total)
        tiles.pull_back(rows, slopes.scatter_add_(1, columns, -weights))
    return (weights * (total.log() - chosen)).sum()


def _one_partner(partners: Tensor, groups: Tensor | None) -> Positives:
    def positives(rows: slice, logits: Tensor) -> tuple[Tensor, Tensor]:
        columns = partners[rows, None]
        if groups is not None:
            kin = groups[rows, None] == groups
            logits.masked_fill_(kin.scatter_(1, columns, False), -torch.inf)
        return columns, logits.new_full(columns.shape, 1 / len(partners))

    return positives


class KnownGradients(torch.autograd.Function):
    """Joins a loss to the graph, given its gradients in the queries and the keys."""

    @staticmethod
    def forward(ctx: Any, queries: Tensor, keys: Tensor, loss: Tensor, *slopes: Tensor) -> Tensor:
        ctx.save_for_backward(*slopes)
        return loss.clone()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        query_gradient, key_gradient = ctx.saved_tensors
        return scale * query_gradient, scale * key_gradient, None, None, None
