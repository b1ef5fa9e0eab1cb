"""Training rows that are probably mislabelled or mismatched."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from phasescope.analysis.scoring.vectors import Vectors
from phasescope.core.arrays import Floats, Ints
from phasescope.core.criterion import Criterion
from phasescope.core.probe import Probe

LIKELY = 0.9


class Doubts(NamedTuple):
    """How far each labelled row or relevant pair is to be trusted.

    Attributes:
        wrong: The probability that it is wrong.
        better: The class that fits it best, or the row of that document.
    """

    wrong: Floats
    better: Ints


def doubts_of(probe: Probe, snapshots: Sequence[Floats], criterion: Criterion) -> Doubts | None:
    """None for a probe that has neither labels nor relevant pairs."""
    if task := probe.retrieval:
        askers, given = task.relevant[:, 0], np.zeros(len(task.relevant), int)
        others = np.random.default_rng(0).integers(task.documents, size=(len(askers), 63))
        choices = task.queries + np.column_stack([task.relevant[:, 1], others])
        fits = [
            np.column_stack([Vectors(z, criterion).between(askers, one) for one in choices.T])
            for z in snapshots
        ]
    elif labels := probe.labels:
        given, members = labels.codes, np.eye(len(labels.names))[labels.codes]
        choices = np.tile(np.arange(len(labels.names)), (len(given), 1))
        points = (Vectors(z, criterion).queries(np.arange(len(z))) for z in snapshots)
        fits = [z @ (z.T @ members / members.sum(axis=0)) for z in points]
    else:
        return None
    fit = np.mean(fits, axis=0)
    wrong = _mixture(fit / (fit.std() or 1), given, np.geomspace(0.5, 30, 16))
    return Doubts(wrong, choices[np.arange(len(fit)), fit.argmax(axis=1)])


def _mixture(fit: Floats, given: Ints, scales: Iterable[float]) -> Floats:
    best, found, chance = -np.inf, np.zeros(len(fit)), 1 / fit.shape[1]
    for scale in scales:
        weights = np.exp(scale * (fit - fit.max(axis=1, keepdims=True)))
        own, share = weights[np.arange(len(fit)), given] / weights.sum(axis=1), 0.1
        for _ in range(50):
            total = (1 - share) * own + share * chance
            share = float(np.mean(share * chance / total))
        if (likelihood := np.log(total).sum()) > best:
            best, found = likelihood, share * chance * (1 - own) / total
    return found
