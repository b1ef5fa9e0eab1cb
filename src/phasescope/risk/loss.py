"""The loss of one tuple: an anchor, a positive and k negatives."""

import math
from dataclasses import dataclass
from typing import Literal, Self, get_args

import numpy as np

from phasescope.core.arrays import Floats
from phasescope.core.errors import InputError
from phasescope.risk.checks import check_choice, check_positive

LossName = Literal["zero-one", "logistic", "hinge"]

# A matrix product rounds equal dot products differently from column to column. Without this
# allowance (a share of the product of the norms) a collapsed encoder would win some of its ties.
TIE_TOLERANCE = 1e-13


@dataclass(frozen=True)
class TupleLoss:
    """A loss of the leads v_i = f(x)·(f(x⁺) − f(x⁻_i)) / temperature, for i = 1…k.

    zero-one is 1 unless every v_i > 0; logistic is log(1 + Σ exp(−v_i)); hinge is
    max(0, margin − min v_i). A soft clip at M gives ℓ(v) − ℓ(v + M), which is below M.
    """

    name: LossName = "zero-one"
    temperature: float = 1.0
    margin: float = 1.0
    soft_clip: float | None = None

    def __post_init__(self) -> None:
        check_choice("the loss", self.name, get_args(LossName))
        check_positive("the temperature", self.temperature)
        check_positive("the margin", self.margin)
        if self.soft_clip is None:
            return
        check_positive("the clip", self.soft_clip)
        if self.name == "zero-one":
            raise InputError("the zero-one loss needs no clip; drop it, or use logistic or hinge")

    @classmethod
    def of(
        cls, loss: "LossName | Self", temperature: float = 1.0, soft_clip: float | None = None
    ) -> "TupleLoss":
        """Accept a name with its settings, or a finished loss."""
        if not isinstance(loss, TupleLoss):
            return cls(loss, temperature, soft_clip=soft_clip)
        if temperature != 1.0 or soft_clip is not None:
            raise InputError("a TupleLoss has its own temperature and clip; set them on it alone")
        return loss

    def __call__(self, leads: Floats) -> Floats:
        """T×k leads to T losses."""
        losses = self._unclipped(leads)
        if self.soft_clip is not None:
            losses = losses - self._unclipped(leads + self.soft_clip)
        return np.clip(losses, 0.0, self.soft_clip)

    def _unclipped(self, leads: Floats) -> Floats:
        worst = leads.min(axis=1)
        if self.name == "zero-one":
            return (worst <= 0).astype(np.float64)
        if self.name == "hinge":
            return np.maximum(self.margin - worst, 0.0)
        return np.logaddexp(0.0, np.log(np.exp(worst[:, None] - leads).sum(axis=1)) - worst)

    def chance(self, k: int) -> float:
        """A risk that no encoder can beat if it knows nothing about the classes.

        Where the loss is convex, in the leads or in the positive's softmax, a constant encoder is
        the best of those. Otherwise all that is sure is that the positive's rank is uniform.
        """
        if self.name == "zero-one":
            return k / (k + 1)
        if self.name == "hinge" and self.soft_clip is not None:
            return min(self.margin, self.soft_clip) * k / (k + 1)
        return float(self(np.zeros((1, k)))[0])

    def ceiling(self, k: int, norm_bound: float | None = None) -> float:
        """M, the largest loss of any tuple whose embeddings have norms up to `norm_bound`."""
        if self.name == "zero-one":
            return 1.0
        if self.soft_clip is not None:
            return self.soft_clip
        if norm_bound is None:
            return math.inf
        worst_lead = -2 * norm_bound * norm_bound / self.temperature
        if not math.isfinite(worst_lead):
            return math.inf
        return float(self(np.full((1, k), worst_lead))[0])
