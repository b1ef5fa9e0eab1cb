"""How far a clustering agrees with the classes, beyond chance: ARI and AMI."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import gammaln

from phasescope.core.arrays import Floats, Ints


class Contingency(NamedTuple):
    """The cells of the class × cluster table that are not empty, and the table's margins."""

    cells: Ints
    class_sizes: Ints
    cluster_sizes: Ints

    @classmethod
    def of(cls, classes: Ints, clusters: Ints) -> Self:
        """Count two labelings of the same points, each by small numbers from 0."""
        keys = classes.astype(np.int64) * (clusters.max() + 1) + clusters
        rows, columns = np.bincount(classes), np.bincount(clusters)
        return cls(np.unique(keys, return_counts=True)[1], rows[rows > 0], columns[columns > 0])

    @property
    def is_perfect(self) -> bool:
        """Whether the clusters are the classes."""
        return len(self.cells) == len(self.class_sizes) == len(self.cluster_sizes)

    def adjusted_rand_index(self) -> float:
        """(pairs together in both − chance) / (mean of pairs together in each − chance)."""
        if self.is_perfect:
            return 1.0
        both, in_classes, in_clusters = (int((n * (n - 1) // 2).sum()) for n in self)
        total = int(self.cells.sum())
        chance = in_classes * in_clusters / (total * (total - 1) // 2)
        return (both - chance) / ((in_classes + in_clusters) / 2 - chance)

    def adjusted_mutual_information(self) -> float:
        """(mutual information − chance) / (mean entropy − chance), as in Vinh et al. (2010)."""
        if self.is_perfect:
            return 1.0
        joint, of_classes, of_clusters = (_entropy(counts) for counts in self)
        chance = _expected_information(self.class_sizes, self.cluster_sizes)
        marginal = of_classes + of_clusters
        return (marginal - joint - chance) / (marginal / 2 - chance)


def _entropy(counts: Ints) -> float:
    shares = counts / counts.sum()
    return float(-shares @ np.log(shares))


def _expected_information(class_sizes: Ints, cluster_sizes: Ints) -> float:
    """Σ over classes a, clusters b and overlaps n of P(n) · (n/N) · log(N·n / (a·b)).

    P is hypergeometric. A term depends only on the two sizes, so each pair of sizes is done once.
    """
    total = int(class_sizes.sum())
    log_factorial = gammaln(np.arange(1, total + 2))

    def log_choose(pool: Ints | int, picks: Ints) -> Floats:
        return log_factorial[pool] - log_factorial[picks] - log_factorial[pool - picks]

    sizes, repeats = np.unique(cluster_sizes, return_counts=True)
    expected = 0.0
    for a, classes_of_this_size in zip(*np.unique(class_sizes, return_counts=True), strict=True):
        least = np.maximum(1, a + sizes - total)
        terms = np.minimum(a, sizes) - least + 1
        owner = np.repeat(np.arange(len(sizes)), terms)
        b, n = sizes[owner], np.arange(len(owner)) + (least + terms - terms.cumsum())[owner]
        chance = np.exp(log_choose(a, n) + log_choose(total - a, b - n) - log_choose(total, b))
        information = n / total * np.log(total * n / (a * b))
        expected += classes_of_this_size * (repeats[owner] * chance) @ information
    return float(expected)
