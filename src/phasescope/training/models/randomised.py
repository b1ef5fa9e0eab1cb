"""A bias-free network, and a Gaussian posterior over its weights with a closed-form divergence."""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from phasescope.training.models.plain_networks import check_weights

# The prior's deviation is exp(j / SCALE_STEPS), for a whole j up to SCALE_STEPS × SCALE_REACH.
SCALE_STEPS, SCALE_REACH = 100, 10
SCALES = 2 * SCALE_STEPS * SCALE_REACH + 1


class EdgeFeatures(nn.Module):
    """How much a grey image brightens in each of four directions, in each cell of 2×2 pixels.

    It has no weights and uses no statistic of the data, so a PAC-Bayes bound pays nothing for it.
    """

    def __init__(self, height: int, width: int) -> None:
        super().__init__()
        self.shape = (1, height, width)
        self.features = 4 * math.ceil(height / 2) * math.ceil(width / 2)

    def forward(self, images: Tensor) -> Tensor:
        # The root keeps the edges of dark objects from being lost beside those of bright ones.
        padded = functional.pad(images.reshape(-1, *self.shape).relu().sqrt(), (1, 1, 1, 1))
        across = padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2]
        down = padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1]
        slopes = torch.cat([across, down, -across, -down], dim=1).relu()
        cells = functional.avg_pool2d(slopes, 2, ceil_mode=True).flatten(1)
        return cells - cells.mean(dim=1, keepdim=True)


class BiasFreeNetwork(nn.Module):
    """Fixed features, then linear layers with ReLU between them. The weights begin at zero."""

    def __init__(self, features: nn.Module, widths: Sequence[int]) -> None:
        super().__init__()
        check_weights(widths)
        self.features = features
        self.layers = nn.ModuleList(nn.Linear(*shape, bias=False) for shape in pairwise(widths))
        for weight in self.parameters():
            nn.init.zeros_(weight)

    def forward(self, inputs: Tensor) -> Tensor:
        return apply_layers(list(self.parameters()), self.features(inputs))


def apply_layers(weights: Sequence[Tensor], features: Tensor) -> Tensor:
    """N×d outputs. With S×outputs×inputs weights, S×N×d: one set for each draw."""
    for depth, weight in enumerate(weights):
        features = (features.relu() if depth else features) @ weight.mT
    return features


class GaussianWeights(nn.Module):
    """The posterior of one matrix, under the prior N(centre, scale²/inputs) on each entry.

    It has a mean and a deviation of its own along each of `rank` orthonormal input directions, and
    equals the prior along all others. The prior looks the same from every direction, so those may
    be chosen from the data. Both are held in units of the prior's deviation.
    """

    centre: Tensor
    directions: Tensor

    def __init__(self, centre: Tensor, rank: int) -> None:
        super().__init__()
        outputs, inputs = centre.shape
        rank = min(rank, inputs)
        self.register_buffer("centre", centre.detach().clone())
        self.register_buffer("directions", torch.eye(inputs, rank))
        self.shift = nn.Parameter(0.01 * torch.randn(outputs, rank))  # Zero is a saddle point.
        self.log_deviation = nn.Parameter(torch.zeros(outputs, rank))

    def forward(self, noise: Tensor, scale: Tensor) -> Tensor:
        """The weights that standard normal `noise` stands for. Zero noise gives the mean."""
        along = self.shift + self.log_deviation.expm1() * (noise @ self.directions)
        return self.centre + scale / math.sqrt(noise.shape[-1]) * (
            noise + along @ self.directions.T
        )

    def divergence(self) -> Tensor:
        """KL(posterior ‖ prior), in nats."""
        log_variance = 2 * self.log_deviation
        return (self.shift.square() + log_variance.expm1() - log_variance).sum() / 2


class Posterior(nn.Module):
    """Gaussian weights for every layer of a network, under a prior centred on its present ones.

    Around a centre of zero the prior's scale changes no cosine, and stays at 1. Otherwise it is
    learnt, among `SCALES` values.
    """

    def __init__(self, network: BiasFreeNetwork, rank: int) -> None:
        super().__init__()
        first, *others = network.parameters()
        self.first = GaussianWeights(first, rank)
        self.others = nn.ModuleList(GaussianWeights(each, each.shape[1]) for each in others)
        size = math.sqrt(float(first.detach().square().sum()) / len(first))
        self.log_scale = nn.Parameter(torch.tensor(math.log(size or 1)), requires_grad=size > 0)

    @property
    def layers(self) -> list[GaussianWeights]:
        return [module for module in self.modules() if isinstance(module, GaussianWeights)]

    def forward(self, noises: Sequence[Tensor]) -> list[Tensor]:
        """Each layer's weights, from standard normal noise of their shape or a stack of such."""
        exact = self.log_scale.clamp(-SCALE_REACH, SCALE_REACH)
        rounded = (SCALE_STEPS * exact.detach()).round() / SCALE_STEPS
        scale = (rounded + (exact - exact.detach())).exp()  # The gradient ignores the rounding.
        return [layer(noise, scale) for layer, noise in zip(self.layers, noises, strict=True)]

    def divergence(self) -> Tensor:
        """KL(posterior ‖ prior), in nats."""
        return torch.stack([layer.divergence() for layer in self.layers]).sum()
