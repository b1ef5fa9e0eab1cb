"""What each kind of device can do, and copies to it that do not make the host wait.

An accelerator works through a queue while the host runs ahead. Reading a value back stops the host
until that queue is empty, and so does an ordinary copy to the device.
"""

from typing import NamedTuple

import torch
from torch import Tensor


class Traits(NamedTuple):
    """How to use one kind of device.

    Attributes:
        queues_copies: A copy to or from it may be queued like any other work.
        pins: Copies to it are queued only if they come from pinned (page-locked) memory.
        float64: It has double precision.
        layout: The memory format for convolutions.
    """

    queues_copies: bool = True
    pins: bool = False
    float64: bool = True
    layout: torch.memory_format = torch.channels_last


TRAITS = {
    "cpu": Traits(queues_copies=False),
    "cuda": Traits(pins=True),
    # With channels last, batch norm's backward pass on MPS crashes or gives wrong gradients
    # (github.com/pytorch/pytorch/issues/175189).
    "mps": Traits(queues_copies=False, float64=False, layout=torch.contiguous_format),
}


def traits(device: torch.device) -> Traits:
    return TRAITS.get(device.type, Traits())


def upload(tensor: Tensor, device: torch.device) -> Tensor:
    """`tensor.to(device)`, queued behind the device's other work where that is possible."""
    if tensor.device.type != "cpu" or not traits(device).queues_copies:
        return tensor.to(device)
    source = tensor.contiguous().pin_memory() if traits(device).pins else tensor
    return source.to(device, non_blocking=True)


def constant(values: object, like: Tensor) -> Tensor:
    """`like.new_tensor(values)`, without its wait."""
    return upload(torch.tensor(values, dtype=like.dtype), like.device)
