"""How likely each training row is to be mislabelled or mismatched.

A row chooses among classes, or among documents. The embeddings give each choice c a fit f(c). A
sound row has the choice that the fits predict, and a wrong one has any choice at all:

    P(c) = (1 − ε) · π(c)·exp(β·f(c)) / Z  +  ε · π(c)

Here π is how common each choice is. The sharpness β and the share ε of wrong rows are those under
which the data is likeliest. So clean data gets a small ε, and then even its hard rows are trusted.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from phasescope.analysis.scoring.ranks import nearest
from phasescope.analysis.scoring.vectors import Vectors, in_parts
from phasescope.core.arrays import Floats, Ints
from phasescope.core.criterion import Criterion
from phasescope.core.probe import Labels, Probe, Retrieval

LIKELY = 0.9  # A row is a suspect if it is wrong with this probability.
# If more rows than this look wrong, it is rather the model that knows too little.
MOST_WRONG = 0.5
_TEMPERATURE = 0.07  # A class's fit is the log of its rows' mean exp(cosine / this).
_RIVALS = 63  # A pair's document is compared with this many others.
# Labelled rows are judged in folds of at most so many rows and classes, which bounds the cost.
_FOLD_ROWS, _FOLD_CLASSES = 4_000, 256
_FEWEST_A_CLASS = 4  # With fewer, one wrong classmate would make a sound row look wrong.
_SHARPNESSES = np.geomspace(0.5, 30, 24).tolist()
_ROUNDS = 40
_MANY = 0.02  # An early snapshot may list a smaller share than this out of mere ignorance.
_ROWS_AT_ONCE = 512


class Doubts(NamedTuple):
    """How far each labelled row, or each relevant pair, is to be trusted.

    Attributes:
        wrong: The probability that it is wrong. NaN for one that could not be judged.
        better: For those that are likely wrong, the class that fits best or that document's row.
    """

    wrong: Floats
    better: Ints

    @property
    def share(self) -> float:
        """The estimated share of wrong ones."""
        return float(np.nanmean(self.wrong))

    @property
    def suspects(self) -> Ints:
        """Those that are likely wrong, the likeliest first."""
        count = np.sum(self.wrong >= LIKELY) if self.share <= MOST_WRONG else 0
        return np.argsort(-self.wrong, kind="stable")[:count]


def doubts_of(probe: Probe, snapshots: Iterable[Floats], criterion: Criterion) -> Doubts | None:
    """The doubts that the first few of these finite snapshots, in time order, raise together.

    Each further one knows more, but has also learnt more of the wrong rows by heart. So they count
    up to the one with which most rows are found. The first may know nothing, and speaks alone only
    if it is the only one. None if the probe has neither labels nor pairs, or too few.
    """
    vectors = (Vectors(z, criterion) for z in snapshots)
    if probe.retrieval:
        found = list(_of_pairs(probe.retrieval, vectors))
    else:
        found = list(_of_labels(probe.labels, vectors)) if probe.labels else []
    many = [one for one in found[1:] if len(one.suspects) >= _MANY * len(one.wrong)]
    return max(many or found[-1:], key=lambda one: len(one.suspects), default=None)


def _of_labels(labels: Labels, snapshots: Iterator[Vectors]) -> Iterator[Doubts]:
    """After each snapshot, the doubts of all so far."""
    folds = _folds(labels.codes)
    classes = [np.unique(labels.codes[rows], return_inverse=True) for rows in folds]
    fits = [np.zeros((len(codes), len(present)), np.float32) for present, codes in classes]
    for vectors in snapshots if folds else ():
        wrong, better = np.full(len(labels), np.nan), labels.codes.copy()
        for rows, (present, codes), fit in zip(folds, classes, fits, strict=True):
            fit += _weighed(_class_fits(vectors, rows, codes), codes)
            wrong[rows] = _mixture(fit, codes, np.bincount(codes) / len(codes))
            better[rows] = present[fit.argmax(axis=1)]
        yield Doubts(wrong, better)


def _folds(codes: Ints) -> list[Ints]:
    """Sets of rows in which there are at least two classes, each with enough rows."""
    random, folds = np.random.default_rng(0), []
    classes = random.permutation(np.flatnonzero(np.bincount(codes) >= _FEWEST_A_CLASS))
    for some in np.array_split(classes, len(classes) // _FOLD_CLASSES + 1):
        rows = random.permutation(np.flatnonzero(np.isin(codes, some)))
        rows, count = rows[np.argsort(codes[rows], kind="stable")], len(rows) // _FOLD_ROWS + 1
        for fold in (rows[start::count] for start in range(count)):
            fold = fold[np.bincount(codes[fold])[codes[fold]] >= _FEWEST_A_CLASS]
            folds += [fold] if len(np.unique(codes[fold])) > 1 else []
    return folds


def _class_fits(vectors: Vectors, rows: Ints, codes: Ints) -> Floats:
    """R×K: how close each of these rows, which are in the order of their classes, is to each."""
    keys, sizes, fits = vectors.keys(rows), np.bincount(codes), []
    for part in in_parts(np.arange(len(rows)), _ROWS_AT_ONCE):
        similar, own = vectors.queries(rows[part]) @ keys.T, np.arange(len(part))
        similar[own, part] = -np.inf
        weights = np.exp((similar - similar.max(axis=1, keepdims=True)) / _TEMPERATURE)
        totals = np.add.reduceat(weights, np.cumsum(sizes) - sizes, axis=1)
        others = sizes - (codes[part, None] == np.arange(len(sizes)))
        fits.append(np.log(totals / others + 1e-30))
    return np.concatenate(fits)


def _of_pairs(task: Retrieval, snapshots: Iterator[Vectors]) -> Iterator[Doubts]:
    """After each snapshot, the doubts of all so far."""
    if task.documents <= _RIVALS:
        return
    pairs, itself = (np.add(some, (0, task.queries)) for some in (task.relevant, task.itself))
    documents, barred = task.queries + np.arange(task.documents), np.r_[pairs, itself]
    drawn = np.random.default_rng(0).permutation(documents)[: _RIVALS + 1]
    # A document is no rival of itself, so the spare one takes its place.
    rivals = np.where(drawn[:-1] == pairs[:, 1:], _RIVALS, np.arange(_RIVALS))
    fit, given = np.zeros((len(pairs), 1 + _RIVALS), np.float32), np.zeros(len(pairs), int)
    for vectors in snapshots:
        parts, keys = [], vectors.keys(drawn)
        for part in in_parts(np.arange(len(pairs))):
            queries = vectors.queries(pairs[part, 0])
            own = np.einsum("nd,nd->n", queries, vectors.keys(pairs[part, 1]))
            parts.append(np.c_[own, np.take_along_axis(queries @ keys.T, rivals[part], axis=1)])
        fit += _weighed(np.concatenate(parts), given)
        wrong = _mixture(fit, given, np.full(1 + _RIVALS, 1 / (1 + _RIVALS)))
        doubts = Doubts(wrong, pairs[:, 1].copy())
        if len(likely := doubts.suspects):
            askers, places = np.unique(pairs[likely, 0], return_inverse=True)
            best = nearest(vectors, askers, documents, 1, barred=barred)[0]
            doubts.better[likely] = best[places, 0]
        yield doubts


def _weighed(fit: Floats, given: Ints) -> Floats:
    """Fits in units of their spread, and less of them if the given choices are barely ahead."""
    fit = (fit - fit.mean(axis=1, keepdims=True)) / (fit.std(axis=1).mean() or 1)
    return np.asarray(fit * np.clip(fit[np.arange(len(fit)), given].mean(), 0, 1))


def _mixture(fit: Floats, given: Ints, common: Floats) -> Floats:
    """Each row's probability of being wrong. For each β, ε is found by EM."""
    if not fit.any():  # A model that knows nothing clears no row, and accuses none.
        return np.full(len(fit), (MOST_WRONG + LIKELY) / 2)
    fit = fit - fit.max(axis=1, keepdims=True)
    fit, chance, outcomes = fit / fit.std(), common[given], []
    for sharpness in _SHARPNESSES:
        weights = np.exp(np.maximum(sharpness * fit, -60))
        predicted, share = chance * weights[np.arange(len(fit)), given] / (weights @ common), 0.1
        for _ in range(_ROUNDS):
            arbitrary = share * chance / (total := (1 - share) * predicted + share * chance)
            share = float(arbitrary.mean())
        # An arbitrary choice may happen to be the right one.
        outcomes.append((np.log(total).sum(), arbitrary * (1 - predicted)))
    return np.asarray(max(outcomes, key=lambda outcome: outcome[0])[1])
