"""InfoNCE between two views, and its kernel for narrow float32 embeddings on the CPU.

The kernel gives the loss and both gradients in one pass. Embeddings are stored d×n, so that every
inner loop runs over one contiguous row and vectorises. Only one anchor's distances exist at a time,
and they stay in the first-level cache.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from phasescope.core.arrays import Floats, Ints
from phasescope.core.compiled import compiled
from phasescope.core.errors import InputError
from phasescope.losses.operands import as_codes, as_views, checked_temperature, unit_rows
from phasescope.losses.tiled import Distance, KnownGradients, tiled_infonce

# Wider embeddings are faster through matrix products.
MAX_WIDTH = 16
NO_GROUPS = np.empty(0, dtype=np.int64)

# NaN and infinity keep their meaning, so that divergence shows.
_OPTIONS = {"fastmath": {"contract", "nsz"}, "error_model": "numpy"}
# Only a loop that stores nothing may reorder its sum. One that stores is compiled twice, and the
# addresses of its arrays choose between the two, so its rounding would vary from run to run.
_SUMMING = _OPTIONS | {"fastmath": {"reassoc", "contract", "nsz"}}

f32 = np.float32
_MASKED = f32(3e38)
# A term of 2⁻⁶⁰ adds nothing to a sum that holds a 1, and smaller ones turn into slow denormals.
_LEAST_EXPONENT = f32(-60)
_LOG2_E = 1.4426950408889634


class InfoNCE(nn.Module):
    """The mean over i of −log softmax_j(−δ(z1[i], z2[j]) / τ)[i].

    Memory is linear in the batch. Narrow float32 embeddings on the CPU take a fused kernel, and
    all others take row tiles in plain torch.

    Args:
        temperature: τ.
        distance: δ: "euclidean" (not squared, not normalised) or "cosine" (1 − cos).
        symmetric: Average this with the loss of the swapped views.
    """

    def __init__(
        self, temperature: float = 0.5, distance: Distance = "euclidean", symmetric: bool = False
    ) -> None:
        super().__init__()
        if distance not in ("euclidean", "cosine"):
            raise InputError(f"the distance must be 'euclidean' or 'cosine', not {distance!r}")
        self.temperature = checked_temperature(temperature)
        self.distance: Distance = distance
        self.symmetric = symmetric

    def forward(self, z1: Any, z2: Any, groups: Any = None) -> Tensor:
        """The loss of two N×d views. Rows with one group id are not each other's negatives."""
        z1, z2 = as_views(z1, z2)
        if z1.device.type == "cpu" and z1.dtype == torch.float32 and z1.shape[1] <= MAX_WIDTH:
            return self._fused(z1, z2, groups)
        return tiled_infonce(z1, z2, self.temperature, self.distance, self.symmetric, groups)

    def extra_repr(self) -> str:
        return f"{self.temperature}, {self.distance!r}, symmetric={self.symmetric}"

    def _fused(self, z1: Tensor, z2: Tensor, groups: Any) -> Tensor:
        if self.distance == "cosine":
            z1, z2 = unit_rows(z1), unit_rows(z2)
        loss, d_z1, d_z2 = info_nce_with_gradients(
            z1.detach().numpy().T.copy(),
            z2.detach().numpy().T.copy(),
            self.temperature,
            euclidean=self.distance == "euclidean",
            symmetric=self.symmetric,
            groups=NO_GROUPS if groups is None else as_codes(groups, z1, "groups").numpy().copy(),
        )
        gradients = (torch.from_numpy(d_z1.T), torch.from_numpy(d_z2.T))
        return KnownGradients.apply(z1, z2, z1.new_tensor(loss), *gradients)


def info_nce_with_gradients(
    anchors: Floats,
    positives: Floats,
    temperature: float,
    *,
    euclidean: bool,
    symmetric: bool,
    groups: Ints = NO_GROUPS,
) -> tuple[float, Floats, Floats]:
    """The mean loss and its gradients for two contiguous d×n float32 arrays.

    The distance is Euclidean, or else 1 − a·b for columns no longer than 1.
    """
    d_anchors, d_positives = np.zeros_like(anchors), np.zeros_like(positives)
    shared = (groups, temperature, euclidean, 0.5 if symmetric else 1.0)
    loss = _one_way(anchors, positives, d_anchors, d_positives, *shared)
    if symmetric:
        loss += _one_way(positives, anchors, d_positives, d_anchors, *shared)
    return loss, d_anchors, d_positives


@compiled(inline="always", **_OPTIONS)
def _exp2(x: np.float32) -> np.float32:
    """2ˣ for −126 < x ≤ 0, to float32 precision. Unlike the library call, it vectorises."""
    whole = np.floor(x + f32(0.5))
    y = (x - whole) * f32(1 / _LOG2_E)
    series = f32(1 / 24) + y * (f32(1 / 120) + y * f32(1 / 720))
    series = f32(1) + y * (f32(1) + y * (f32(1 / 2) + y * (f32(1 / 6) + y * series)))
    return series * np.int32((np.int32(whole) + np.int32(127)) << np.int32(23)).view(np.float32)


@compiled(**_SUMMING)
def _sum(values: Floats) -> np.float32:
    total = f32(0)
    for j in range(len(values)):
        total += values[j]
    return total


@compiled(**_SUMMING)
def _moment(weights: Floats, points: Floats, k: int, centre: np.float32) -> np.float32:
    """Σ_j weights[j]·(points[k, j] − centre)."""
    total = f32(0)
    for j in range(len(weights)):
        total += weights[j] * (points[k, j] - centre)
    return total


@compiled(**_OPTIONS)
def _one_way(
    a: Floats,
    b: Floats,
    d_a: Floats,
    d_b: Floats,
    groups: Ints,
    temperature: float,
    euclidean: bool,
    weight: float,
) -> float:
    """Return `weight` times the mean loss of anchors `a`, and add its gradients to d_a and d_b."""
    width, n = a.shape
    distance, pull = np.empty(n, np.float32), np.empty(n, np.float32)
    # Non-negative floats order as their bits do, and only an integer minimum vectorises.
    distance_bits = distance.view(np.int32)
    sharpness, scale = f32(_LOG2_E / temperature), f32(weight / (n * temperature))
    loss = 0.0
    for i in range(n):
        for j in range(n):
            distance[j] = 0 if euclidean else 2  # 2 − a·b stays positive despite rounding.
        for k in range(width):
            own = a[k, i]
            if euclidean:
                for j in range(n):
                    distance[j] += (own - b[k, j]) * (own - b[k, j])
            else:
                for j in range(n):
                    distance[j] -= own * b[k, j]
        if euclidean:
            for j in range(n):
                distance[j] = np.sqrt(distance[j])
        positive = distance[i]
        for j in range(len(groups)):
            distance[j] = _MASKED if groups[j] == groups[i] else distance[j]
        distance[i] = positive

        least_bits = distance_bits[i]
        for j in range(n):
            least_bits = min(least_bits, distance_bits[j])
        least = np.int32(least_bits).view(np.float32)
        for j in range(n):
            exponent = (least - distance[j]) * sharpness
            pull[j] = _exp2(exponent) if exponent > _LEAST_EXPONENT else f32(0)
        total = _sum(pull)
        loss += (positive - least) / temperature + np.log(total)

        # ∂loss/∂distance is (1 for the positive − softmax)/τ; `pull` holds its negative.
        pull[i] -= total
        factor = scale / total
        if euclidean:
            for j in range(n):
                pull[j] = factor * pull[j] / distance[j] if distance[j] > 0 else f32(0)
        for k in range(width):
            own = a[k, i]
            if euclidean:
                d_a[k, i] += _moment(pull, b, k, own)
                for j in range(n):
                    d_b[k, j] += pull[j] * (own - b[k, j])
            else:
                d_a[k, i] += factor * _moment(pull, b, k, f32(0))
                for j in range(n):
                    d_b[k, j] += pull[j] * (factor * own)
    return weight * loss / n
