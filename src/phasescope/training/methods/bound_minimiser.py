"""Training a posterior over weights to make its own PAC-Bayes bound small."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from phasescope.core.accelerators import upload
from phasescope.core.arrays import Floats
from phasescope.core.errors import InputError
from phasescope.core.probe import Probe
from phasescope.losses.operands import unit_rows
from phasescope.risk.certificates.chernoff import stratified_capacity
from phasescope.risk.sample import Classes
from phasescope.training.config import Config
from phasescope.training.config.sections import LabelledData, PacBayesMethod
from phasescope.training.interfaces import Batch, BatchNeed, Method, Task
from phasescope.training.models.randomised import BiasFreeNetwork, Posterior, apply_layers
from phasescope.training.tasks.labelled import LabelledTask

# About what the bound adds to the divergence: log(n/δ), and the price of the settings.
_OTHER_NATS = 25
# Rows from which the principal directions are found.
_DIRECTION_ROWS = 10_000


class PacBayes(Method):
    """The encoder holds the posterior's mean. A step embeds its batch under a few draws.

    The noise of those draws is a buffer, renewed after each step, so that every chunk and every
    process uses the same weights.
    """

    needs = BatchNeed.CLASSES
    encoder: BiasFreeNetwork
    noise: Tensor

    def __init__(self, encoder: nn.Module, settings: PacBayesMethod, config: Config) -> None:
        if not isinstance(encoder, BiasFreeNetwork) or not isinstance(config.data, LabelledData):
            raise InputError(
                "the pac-bayes method needs a randomised model and labelled data; "
                "start from the pac-bayes preset"
            )
        super().__init__(encoder.requires_grad_(False))
        self.settings, self.posterior = settings, Posterior(encoder, settings.rank)
        weights = sum(weight.numel() for weight in encoder.parameters())
        self.register_buffer("noise", torch.randn(settings.draws, weights))
        self._capacity = math.inf

    @torch.no_grad()
    def prepare(self, task: Task) -> None:
        """Let the first layer's posterior vary along the principal directions of the rows."""
        if not isinstance(task, LabelledTask):
            raise InputError("pac-bayes needs labelled rows; set data.kind=labelled")
        counts = Classes.of(task.rows.labels, self.settings.k).counts
        self._capacity = stratified_capacity(counts, self.settings.k)
        sample = task.rows.inputs[:: math.ceil(len(task.rows.inputs) / _DIRECTION_ROWS)]
        features = unit_rows(self.encoder.features(torch.from_numpy(sample))).double()
        directions = self.posterior.first.directions
        axes = torch.linalg.eigh(features.T @ features).eigenvectors
        directions.copy_(axes[:, -directions.shape[1] :])
        self._set_mean()

    def weights(self, noise: Tensor) -> list[Tensor]:
        """Each layer's weights, from standard normal noise with all of them on its last axis."""
        shapes = [weight.shape for weight in self.encoder.parameters()]
        parts = noise.split([shape.numel() for shape in shapes], dim=-1)
        return self.posterior([p.unflatten(-1, s) for p, s in zip(parts, shapes, strict=True)])

    def embed(self, inputs: Tensor) -> Tensor:
        """Each row's embedding under every draw, side by side, and then the divergence."""
        z = apply_layers(self.weights(self.noise), self.encoder.features(inputs))
        divergence = self.posterior.divergence().expand(len(inputs), 1)
        return torch.cat([z.transpose(0, 1).flatten(1), divergence], dim=1)

    def loss(self, views: Sequence[Tensor], batch: Batch) -> Tensor:
        """The bound, with a smooth stand-in for the zero-one loss."""
        assert batch.labels is not None
        z, divergence = views[0][:, :-1], views[0][:, -1].mean()
        z = unit_rows(z.reshape(len(z) * self.settings.draws, -1))
        z = z.unflatten(0, (-1, self.settings.draws)).transpose(0, 1)
        labels = upload(batch.labels, z.device)
        risk = smooth_risk(z, labels, self.settings.k, self.settings.temperature)
        return smooth_kl_upper(risk, (divergence + _OTHER_NATS) / self._capacity)

    def after_step(self, pace: float) -> None:
        self.noise.normal_()
        self._set_mean()

    def scalars(self, embeddings: Floats, probe: Probe) -> dict[str, float]:
        return {"kl": self.posterior.divergence().item()}

    def _set_mean(self) -> None:
        means = self.weights(torch.zeros_like(self.noise[0]))
        for weight, mean in zip(self.encoder.parameters(), means, strict=True):
            weight.copy_(mean)


def smooth_risk(z: Tensor, labels: Tensor, k: int, temperature: float) -> Tensor:
    """The chance that one of k negatives beats the positive, for draws×N×d unit embeddings.

    An anchor's positive is its next classmate in the batch, and a sigmoid softens "beats".
    """
    rows = torch.arange(len(labels), device=labels.device)
    others = labels[:, None] != labels
    steps_ahead = (rows - rows[:, None] - 1) % len(rows)  # The anchor itself is the farthest.
    positives = steps_ahead.masked_fill(others, len(rows)).argmin(dim=1)
    similarities = z @ z.mT
    leads = similarities - (z * z[:, positives]).sum(dim=2, keepdim=True)
    negatives = others.sum(dim=1)
    beating = ((leads / temperature).sigmoid() * others).sum(dim=2) / negatives.clamp(min=1)
    usable = (positives != rows) & (negatives > 0)
    return ((1 - (1 - beating) ** k).mean(dim=0) * usable).sum() / usable.sum().clamp(min=1)


def smooth_kl_upper(mean: Tensor, budget: Tensor) -> Tensor:
    """`kl_upper` with a gradient: the least over λ of (1 − exp(−λ·mean − budget))/(1 − exp(−λ))."""
    rates = torch.logspace(-2, 1, 64, device=mean.device)
    return (torch.expm1(-rates * mean - budget) / torch.expm1(-rates)).min()
