"""Finite populations, whose true risk is computed exactly, and apart from the estimators."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from phasescope.core.arrays import Floats, Ints
from phasescope.risk import Design, TupleLoss

WIDTH = 8
MISLABELLED = 0.02  # These give the losses the heavy tail that real data has.
NODE_STEP = 0.4

SHARES = {
    "balanced": np.full(10, 0.1),
    "skewed": np.arange(1, 21) ** -1.5 / np.sum(np.arange(1, 21) ** -1.5),
    "rare": np.repeat([0.192, 0.002], [5, 20]),
}


@dataclass(frozen=True, eq=False)
class Population:
    """Unit embeddings, classes × members × width. A draw picks a class, then any of its members."""

    members: Floats
    shares: Floats

    @classmethod
    def around_centres(
        cls, shares: Floats, size: int = 1500, noise: float = 0.2, mislabelled: float = MISLABELLED
    ) -> Self:
        rng, classes = np.random.default_rng(0), len(shares)
        centres = unit(rng.normal(size=(classes, WIDTH)))
        own = np.repeat(np.arange(classes)[:, None], size // classes, axis=1)
        true = np.where(rng.random(own.shape) < mislabelled, rng.permuted(own, axis=0), own)
        return cls(unit(centres[true] + noise * rng.normal(size=(*own.shape, WIDTH))), shares)

    def blurred(self, noise: float) -> Self:
        """The same members under a slightly worse encoder."""
        shifts = np.random.default_rng(1).normal(0, noise, self.members.shape)
        return replace(self, members=unit(self.members + shifts))

    def counts(self, rows: int) -> Ints:
        """The class counts of a stratified sample of about this size."""
        return np.maximum(np.round(self.shares * rows).astype(int), 1)

    def draw(self, rows: int, design: Design, rng: np.random.Generator) -> tuple[Ints, Ints]:
        """The class and the member of each row."""
        classes, size, _ = self.members.shape
        if design == "iid":
            labels = rng.choice(classes, rows, p=self.shares)
        else:
            labels = np.repeat(np.arange(classes), self.counts(rows))
        return labels, rng.integers(size, size=len(labels))

    def risk(self, k: int, loss: TupleLoss) -> float:
        """The mean loss of a fresh tuple."""
        _, size, width = self.members.shape
        total = 0.0
        for code, own in enumerate(self.members):
            others = np.delete(self.members, code, axis=0).reshape(-1, width)
            weights = np.repeat(np.delete(self.shares, code), size)
            risks = [anchor_risk(own @ z, others @ z, weights, k, loss) for z in own]
            total += self.shares[code] * np.mean(risks)
        return float(total)


def anchor_risk(
    positives: Floats, negatives: Floats, weights: Floats, k: int, loss: TupleLoss
) -> float:
    """One anchor's zero-one or logistic risk, with its k negatives drawn independently.

    The logistic loss is ∫ x_positive·(1 − Π x_negative) du, for x = exp(−exp(similarity + u)).
    """
    weights = weights / weights.sum()
    if loss.name == "zero-one":
        return float(np.mean(1 - ((negatives < positives[:, None]) @ weights) ** k))
    reach = 1 / loss.temperature
    nodes = np.arange(-reach - 25, reach + 4, NODE_STEP)[:, None]
    lost = 1 - (np.exp(-np.exp(reach * negatives + nodes)) @ weights) ** k
    kept = np.exp(-np.exp(reach * positives + nodes)).mean(axis=1)
    if loss.soft_clip is not None:
        kept -= np.exp(-np.exp(reach * positives + loss.soft_clip + nodes)).mean(axis=1)
    return float(NODE_STEP * kept @ lost)


def unit(vectors: Floats) -> Floats:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
