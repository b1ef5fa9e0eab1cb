"""Checks and conversions for what users pass to a loss."""

import math
from typing import Any

import torch
from torch import Tensor

from phasescope.core.accelerators import upload
from phasescope.core.arrays import to_matrix
from phasescope.core.errors import InputError
from phasescope.core.probe import Labels


def as_rows(z: Any) -> Tensor:
    """An N×d tensor of at least single precision: half precision cannot hold a softmax's sum."""
    rows = z if isinstance(z, Tensor) else torch.tensor(to_matrix(z).copy())
    if rows.ndim != 2 or 0 in rows.shape:
        raise InputError(
            f"the embeddings must have the shape (rows, columns), not {tuple(rows.shape)}"
        )
    return rows if rows.dtype == torch.float64 else rows.float()


def as_views(z1: Any, z2: Any) -> tuple[Tensor, Tensor]:
    """Two N×d tensors of one precision, in which row i of each is a view of example i."""
    first, second = as_rows(z1), as_rows(z2)
    if first.shape != second.shape:
        raise InputError(
            f"the two views have the shapes {tuple(first.shape)} and {tuple(second.shape)}; "
            "row i of each must embed the same example"
        )
    dtype = torch.promote_types(first.dtype, second.dtype)
    return first.to(dtype), second.to(dtype)


def as_codes(values: Any, z: Tensor, what: str = "labels") -> Tensor:
    """One integer for each row of z, on its device, equal where the values are equal."""
    return upload(_codes(values, z, what), z.device)


def as_host_codes(values: Any, z: Tensor) -> Tensor:
    """`as_codes` on the CPU. Labels that are there already cost no wait for the device."""
    return _codes(values, z, "labels").cpu()


def _codes(values: Any, z: Tensor, what: str) -> Tensor:
    if isinstance(values, Tensor) and values.dtype == torch.int64 and values.ndim == 1:
        codes = values
    else:
        codes = torch.from_numpy(Labels.of(values, what).codes)
    if len(codes) != len(z):
        raise InputError(
            f"there are {len(codes)} {what} for {len(z)} rows of embeddings; give exactly one a row"
        )
    return codes


def checked_temperature(temperature: float) -> float:
    """Refuse a temperature that is not positive and finite."""
    if not 0 < temperature < math.inf:
        raise InputError(f"the temperature must be positive and finite, not {temperature}")
    return float(temperature)


def unit_rows(z: Tensor) -> Tensor:
    """Scale rows to length 1. A zero row stays zero, and its gradient passes through unscaled."""
    # Dividing by the largest entry first keeps the squares from overflowing or vanishing.
    largest = z.detach().abs().amax(dim=1, keepdim=True)
    is_zero = largest == 0
    scaled = z / largest.masked_fill(is_zero, 1)
    return scaled / scaled.norm(dim=1, keepdim=True).masked_fill(is_zero, 1)
