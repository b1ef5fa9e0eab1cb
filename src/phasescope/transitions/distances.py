"""The two forms in which the distances between snapshots come: a phase map, or features."""

import numpy as np

from phasescope.core.arrays import Floats, Ints
from phasescope.transitions.pooling import pooled_means
from phasescope.transitions.snapshots import Distances


class MapDistances(Distances):
    """Distances that are given as a T×T phase map."""

    def __init__(self, distances: Floats) -> None:
        self._distances = distances

    def among(self, snapshots: Ints) -> Floats:
        return self._distances[snapshots[:, None], snapshots]

    def since(self, first: int) -> Distances:
        return MapDistances(self._distances[first:, first:])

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

    def since(self, first: int) -> Distances:
        return FeatureDistances(self._features[first:])

    def products_with_bins(self, edges: Ints) -> Floats:
        means = pooled_means(self._features, edges)
        centre = means.mean(axis=0)
        directions = (means - centre).astype(self._features.dtype).T
        blocks = np.array_split(self._features, -(-len(self._features) // len(means)))
        centre = centre.astype(self._features.dtype)
        return np.vstack([(block - centre) @ directions for block in blocks], dtype=np.float64)
