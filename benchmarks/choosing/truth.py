"""A snapshot's true quality, on rows that are not in the probe. No phasescope code is used."""

import numpy as np
import torch
from torch.nn.functional import normalize

TUPLES = 300_000
NEGATIVES = 5


class TrueRisk:
    """How often one of five examples of other classes is as near as an example of one's own.

    It is counted on fixed random tuples, which adds a standard error of under 0.001.
    """

    name = "risk"

    def __init__(self, labels, rng):
        order, sizes = np.argsort(labels), np.bincount(labels)
        place, size = np.argsort(order)[:, None, None], sizes[labels, None, None]
        start, each = (np.cumsum(sizes) - sizes)[labels, None, None], TUPLES // len(labels)
        to_positive = rng.integers(1, size, (len(labels), 1, each))
        to_negative = rng.integers(0, len(labels) - size, (len(labels), NEGATIVES, each))
        positives = start + (place - start + to_positive) % size
        negatives = (start + size + to_negative) % len(labels)
        self.others = torch.from_numpy(order[np.hstack([positives, negatives])])  # N×6×each

    def __call__(self, z):
        z, right = normalize(z), 0
        for anchors, others in zip(z.split(64), self.others.split(64), strict=True):
            similarity = (anchors @ z.T).gather(1, others.flatten(1)).view(others.shape)
            right += (similarity[:, 0] > similarity[:, 1:].amax(dim=1)).sum().item()
        return 1 - right / self.others[:, 0].numel()


class TrueReciprocalRank:
    """The mean reciprocal rank, over collections that are as large as the probe's."""

    name = "mrr"

    def __init__(self, documents):
        self.documents = documents

    def __call__(self, z):
        queries, documents = normalize(z).view(2, -1, self.documents, z.shape[1])
        similarity = queries @ documents.mT
        ranks = (similarity >= similarity.diagonal(dim1=1, dim2=2)[..., None]).sum(dim=2)
        return (1 / ranks).mean().item()
