"""Batch norm over the rows of all processes, so that their number does not change the result."""

from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm


def share_statistics(module: nn.Module, device: torch.device) -> None:
    """Replace the module's batch norms in place. Parameters and state-dict keys stay."""
    if device.type == "cuda":
        nn.SyncBatchNorm.convert_sync_batchnorm(module)
        return
    for layer in module.modules():
        if isinstance(layer, _BatchNorm):
            layer.__class__ = _SharedBatchNorm


class _SharedBatchNorm(_BatchNorm):
    """Torch's SyncBatchNorm needs a GPU. Every process must hold the same number of rows."""

    def _check_input_dim(self, input: Tensor) -> None:
        """It stands in for batch norm of any number of dimensions."""

    def forward(self, input: Tensor) -> Tensor:
        if not self.training:
            return super().forward(input)
        axes, shape = [0, *range(2, input.ndim)], (-1, *[1] * (input.ndim - 2))
        values = input.float()
        mean = _MeanOverProcesses.apply(values.mean(axes))
        centred = values - mean.view(shape)
        variance = _MeanOverProcesses.apply(centred.square().mean(axes))
        self._track(mean, variance, count=input.numel() // len(mean) * dist.get_world_size())
        output = centred * torch.rsqrt(variance + self.eps).view(shape)
        if self.affine:
            output = output * self.weight.view(shape) + self.bias.view(shape)
        return output.to(input.dtype)

    @torch.no_grad()
    def _track(self, mean: Tensor, variance: Tensor, count: int) -> None:
        if self.running_mean is None or self.running_var is None:
            return
        assert self.momentum is not None
        assert self.num_batches_tracked is not None
        self.running_mean.lerp_(mean, self.momentum)
        self.running_var.lerp_(variance * count / (count - 1), self.momentum)
        self.num_batches_tracked += 1


class _MeanOverProcesses(torch.autograd.Function):
    """A symmetric linear map, and so its own transpose."""

    @staticmethod
    def forward(ctx: Any, values: Tensor) -> Tensor:
        total = values.clone()
        dist.all_reduce(total)
        return total / dist.get_world_size()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return _MeanOverProcesses.forward(ctx, gradient)
