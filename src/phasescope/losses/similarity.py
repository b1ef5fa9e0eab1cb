"""Logits between queries and keys, a tile of rows at a time, with their gradients written out."""

import torch
from torch import Tensor

from phasescope.core.accelerators import traits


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
