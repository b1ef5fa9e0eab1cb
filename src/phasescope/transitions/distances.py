"""The distances between snapshots, and the path through a few dimensions that they describe."""

import math
from abc import ABC, abstractmethod

import numpy as np

from phasescope.core.arrays import Floats, Ints
from phasescope.transitions.model import OUTLIER
from phasescope.transitions.path import RESOLUTION, bin_edges, pooled_means

DIRECTIONS = 8  # The transient takes two or three, and each transition one or two.


class Distances(ABC):
    """The squared distances between T snapshots."""

    @abstractmethod
    def among(self, snapshots: Ints) -> Floats:
        """The phase map of some snapshots."""

    @abstractmethod
    def products_with_bins(self, edges: Ints) -> Floats:
        """T×B inner products of the snapshots with the bins' means, less the mean of those."""

    def between(self, first: int, second: int) -> float:
        """The distance between two snapshots, not squared."""
        return math.sqrt(max(self.among(np.array([first, second]))[0, 1], 0))

    def coordinates(self, first: int, count: int) -> Floats:
        """The places of `count` snapshots from `first` on, along the k ways that they move most."""
        edges = bin_edges(count)
        products = self.products_with_bins(first + edges)[first:]
        products -= pooled_means(products, edges).mean(axis=0)
        variances, axes = np.linalg.eigh(pooled_means(products, edges))
        ways = np.clip(np.sum(variances > RESOLUTION**2), 1, min(DIRECTIONS, count // 4))
        variances, axes = variances[::-1][:ways], axes[:, ::-1][:, :ways]
        return products @ axes / np.sqrt(np.maximum(variances, RESOLUTION**2))

    def separation(self, before: Ints, after: Ints) -> float:
        """The squared distance between the mean shapes of two sets, less what jitter adds.

        It is an estimate, which chance may make negative.
        """
        distances, split = self.among(np.concatenate([before, after])), len(before)
        within = sum(
            block.sum() / max(len(block) * (len(block) - 1), 1)
            for block in (distances[:split, :split], distances[split:, split:])
        )
        return float(distances[:split, split:].mean() - within / 2)


def decorrelated(points: Floats) -> Floats:
    """T×k points, turned so that their coordinates jitter independently, as the null assumes.

    Otherwise one chance move that shows in several coordinates would count several times.
    """
    jitter = np.diff(points, 2, axis=0)
    lengths = np.linalg.norm(jitter, axis=1, keepdims=True)
    jitter /= np.maximum(lengths, max(OUTLIER * np.median(lengths), RESOLUTION))
    return points @ np.linalg.eigh(jitter.T @ jitter).eigenvectors[:, ::-1]


class MapDistances(Distances):
    """Distances that are given as a T×T phase map."""

    def __init__(self, distances: Floats) -> None:
        self._distances = distances

    def among(self, snapshots: Ints) -> Floats:
        return self._distances[snapshots[:, None], snapshots]

    def products_with_bins(self, edges: Ints) -> Floats:
        to_bins = pooled_means(self._distances, edges).T
        return (to_bins.mean(axis=1, keepdims=True) - to_bins) / 2


class FeatureDistances(Distances):
    """The distances between the rows of T×m features. No T×T array is made."""

    def __init__(self, features: Floats) -> None:
        self._features = features

    def among(self, snapshots: Ints) -> Floats:
        offsets = self._features[snapshots] - self._features[snapshots[0]]
        products = (offsets @ offsets.T).astype(np.float64)
        return np.add.outer(products.diagonal(), products.diagonal()) - 2 * products

    def products_with_bins(self, edges: Ints) -> Floats:
        means = pooled_means(self._features, edges)
        centre = means.mean(axis=0)
        directions = (means - centre).astype(self._features.dtype).T
        blocks = np.array_split(self._features, -(-len(self._features) // len(means)))
        centre = centre.astype(self._features.dtype)
        return np.vstack([(block - centre) @ directions for block in blocks], dtype=np.float64)
