"""Slow, plain definitions that the fast code is compared with, and data to compare on."""

import math
from itertools import combinations, permutations

import numpy as np

GOLDEN_Z = np.array([(1, 0), (0.5, 0.5), (1, -0.5), (0, 1), (-0.5, 1), (-1, 0), (0.5, -1)])
GOLDEN_LABELS = np.array([0, 0, 0, 1, 1, 2, 2])


def loss_of(leads, loss):
    def unclipped(leads):
        if loss.name == "zero-one":
            return float(min(leads) <= 0)
        if loss.name == "hinge":
            return max(0.0, loss.margin - min(leads))
        top = max(0.0, -min(leads))
        return top + math.log(math.exp(-top) + sum(math.exp(-v - top) for v in leads))

    value = unclipped(leads)
    if loss.soft_clip is not None:
        value -= unclipped([v + loss.soft_clip for v in leads])
    return value


def all_tuples(labels, k):
    labels = np.asarray(labels)
    for anchor, positive in permutations(range(len(labels)), 2):
        if labels[anchor] == labels[positive]:
            for negatives in combinations(np.flatnonzero(labels != labels[anchor]), k):
                yield anchor, positive, *negatives


def all_pair_tuples(count, k):
    for query in range(count):
        for negatives in combinations(set(range(count)) - {query}, k):
            yield query, query, *negatives


def listed(queries, keys, tuples, loss):
    """Each tuple's loss, by its rows."""
    s = (queries @ keys.T / loss.temperature).tolist()
    return {t: loss_of([s[t[0]][t[1]] - s[t[0]][n] for n in t[2:]], loss) for t in tuples}


def by_anchor(losses):
    own = {}
    for rows, value in losses.items():
        own.setdefault(rows[0], []).append(value)
    return {anchor: np.mean(values) for anchor, values in own.items()}


def enumerated_risk(z, labels, k, loss):
    return np.mean(list(by_anchor(listed(z, z, all_tuples(labels, k), loss)).values()))


def enumerated_influence(losses, labels, k, paired=False):
    """φ from its definition, given every tuple's loss."""
    means, rows = by_anchor(losses), len(labels)
    overall, influence = np.mean(list(means.values())), np.zeros(rows)
    for j in range(rows):
        if j in means:
            own_class = np.mean([mean for i, mean in means.items() if labels[i] == labels[j]])
            as_positive = np.mean([value for t, value in losses.items() if t[1] == j])
            influence[j] = means[j] - overall + as_positive - (means[j] if paired else own_class)
        for i, mean in means.items():
            if labels[i] != labels[j]:
                given = np.mean([v for t, v in losses.items() if t[0] == i and j in t[2:]])
                influence[j] += k / np.sum(labels != labels[i]) * (given - mean)
    return influence * rows / len(means)


def blobs(rows, classes=4, width=6, noise=0.6, seed=0):
    """Unit embeddings around class centres, with classes of equal size."""
    rng = np.random.default_rng(seed)
    labels = np.arange(rows) % classes
    z = np.eye(classes, width)[labels] + noise * rng.normal(size=(rows, width))
    return z / np.linalg.norm(z, axis=1, keepdims=True), labels
