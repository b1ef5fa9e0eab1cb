"""InfoNCE between two views."""

from typing import Any

import torch
from torch import Tensor, nn

from phasescope.core.errors import InputError
from phasescope.losses.infonce_kernel import MAX_WIDTH, NO_GROUPS, info_nce_with_gradients
from phasescope.losses.operands import as_codes, as_views, checked_temperature, unit_rows
from phasescope.losses.tiled import Distance, KnownGradients, tiled_infonce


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
        return tiled_infonce(
            z1,
            z2,
            temperature=self.temperature,
            distance=self.distance,
            symmetric=self.symmetric,
            groups=groups,
        )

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
