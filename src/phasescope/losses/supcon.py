"""Supervised contrastive learning in which only the nearest share α of a class attracts."""

import warnings
from typing import Any

import torch
from torch import Tensor, nn

from phasescope.core.accelerators import upload
from phasescope.core.errors import InputError
from phasescope.losses.operands import as_host_codes, as_rows, checked_temperature
from phasescope.losses.tiled import tiled_cross_entropy


class SupCon(nn.Module):
    """α-SupCon on cosine similarity. At α = 1 it is the loss of Khosla et al. (2020).

    An anchor with n classmates in the batch takes the nearest k as positives, where k is αn
    rounded up or down at random so that its mean is αn. Its loss is

        −(1 / αn) Σ_positives log softmax_{j ≠ anchor}(cos(anchor, j) / τ),

    and the result is the mean over the anchors that have a classmate.
    """

    def __init__(self, temperature: float = 0.2, alpha: float = 1.0) -> None:
        super().__init__()
        if not 0 < alpha <= 1:
            raise InputError(f"alpha is the share of a class that attracts, in (0, 1], not {alpha}")
        self.temperature = checked_temperature(temperature)
        self.alpha = float(alpha)

    def forward(self, z: Any, labels: Any, draws: Tensor | None = None) -> Tensor:
        """The loss of N×d embeddings with N labels of any type.

        `draws`, N numbers in [0, 1), decide the rounding; torch's generator does by default.
        On a GPU, labels that are left on the CPU save a wait for the device.
        """
        z = as_rows(z)
        codes = as_host_codes(labels, z)
        if draws is not None and draws.shape != codes.shape:
            raise InputError(f"the draws have the shape {tuple(draws.shape)}, not ({len(z)},)")
        positives = _NearestClassmates(codes, self.alpha, draws, z)
        if positives.largest_class == 1:
            warnings.warn(
                "no two rows of the batch share a label, so SupCon is 0 and teaches nothing; "
                "use a larger batch, or two views of each example",
                stacklevel=1,
            )
            return (z * 0).sum()
        return tiled_cross_entropy(z, z, positives, self.temperature, "cosine")

    def extra_repr(self) -> str:
        return f"temperature={self.temperature}, alpha={self.alpha}"


class _NearestClassmates:
    """Finds positives among an anchor's own class only, so other columns are never ranked."""

    def __init__(self, codes: Tensor, alpha: float, draws: Tensor | None, z: Tensor) -> None:
        # Classes are counted on the host, because their sizes decide the shapes of tensors.
        _, classes, sizes = codes.unique(return_inverse=True, return_counts=True)
        self.largest_class = int(sizes.max())
        self.index = torch.arange(len(codes), device=z.device)
        table = [classes.argsort(stable=True), (sizes.cumsum(0) - sizes)[classes], sizes[classes]]
        self.by_class, self.class_start, self.class_size = upload(torch.stack(table), z.device)

        expected = alpha * (self.class_size - 1).to(z.dtype)
        self.weight = torch.where(expected > 0, 1 / (expected * (expected > 0).sum()), 0)
        self.quota = None if alpha == 1 else _round_at_random(expected, draws)

    def __call__(self, rows: slice, logits: Tensor) -> tuple[Tensor, Tensor]:
        anchors, places = self.index[rows, None], self.index[: self.largest_class]
        logits.scatter_(1, anchors, -torch.inf)
        in_class = places < self.class_size[rows, None]
        members = self.by_class[(self.class_start[rows, None] + places) * in_class]
        chosen = in_class & (members != anchors)
        if self.quota is not None:
            nearness = logits.gather(1, members).masked_fill_(~chosen, -torch.inf)
            # A stable sort gives ties to the lower row.
            ranking = nearness.argsort(dim=1, descending=True, stable=True)
            members, chosen = members.gather(1, ranking), places < self.quota[rows, None]
        return members, chosen * self.weight[rows, None]


def _round_at_random(values: Tensor, draws: Tensor | None) -> Tensor:
    draws = torch.rand_like(values) if draws is None else upload(draws, values.device)
    return values.long() + (draws < values.frac())
