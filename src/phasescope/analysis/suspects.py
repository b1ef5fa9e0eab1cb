"""How likely each training row is to be mislabelled or mismatched.

A row chooses among classes, or among documents. The embeddings give each choice c a fit f(c). A
sound row has the choice that the fits predict, and a wrong one has any choice at all:

    P(c) = (1 − ε) · π(c)·exp(β·f(c)) / Z  +  ε · π(c)

Here π is how common each choice is. The sharpness β and the share ε of wrong rows are those under
which the data is likeliest. So clean data gets a small ε, and then even its hard rows are trusted.

A weak model gives some sound rows a worse fit than this allows for. So odds above 1 that a row is
wrong are raised to a power that falls from 1 to 0 with the model's skill, which is its lead over
chance as a share of a perfect model's. A weak model then lists fewer rows.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from phasescope.analysis.scoring.class_metrics import TEMPERATURE
from phasescope.analysis.scoring.ranks import nearest
from phasescope.analysis.scoring.vectors import Vectors, in_parts
from phasescope.core.arrays import Floats, Ints
from phasescope.core.criterion import Criterion
from phasescope.core.probe import Labels, Probe, Retrieval

LIKELY = 0.9  # A row is a suspect if it is wrong with this probability.
# If more rows than this look wrong, it is rather the model that knows too little.
_MOST_WRONG = 0.5
_RIVALS = 63  # A pair's document is compared with this many others.
# Labelled rows are judged in folds of at most so many rows and classes, which bounds the cost.
_FOLD_ROWS, _FOLD_CLASSES = 4_000, 256
_FEWEST_A_CLASS = 4  # With fewer, one wrong classmate would make a sound row look wrong.
_BOUNDS = (0.5, 30), (1e-6, 1)  # Of β and of ε.
_CAUTION = 3  # With less, over 15% of a weak model's suspects were sound.
_MANY = 0.02  # An early snapshot may list a smaller share than this out of mere ignorance.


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
        """The estimated share of wrong ones among those that were judged."""
        return float(np.nansum(self.wrong) / max(np.isfinite(self.wrong).sum(), 1))

    @property
    def suspects(self) -> Ints:
        """Those that are likely wrong, the likeliest first."""
        return np.argsort(-self.wrong, kind="stable")[: np.sum(self.wrong >= LIKELY)]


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
            common = np.bincount(codes) / len(codes)
            fit += _weighed(_class_fits(vectors, rows, codes), codes, common)
            wrong[rows] = _chances_wrong(fit, codes, common)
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
    """R×K: the log of each class's mean vote for each of these rows, which are sorted by class."""
    similar, sizes = vectors.queries(rows) @ vectors.keys(rows).T, np.bincount(codes)
    np.fill_diagonal(similar, -np.inf)
    similar -= similar.max(axis=1, keepdims=True)
    similar /= TEMPERATURE
    totals = np.add.reduceat(np.exp(similar, out=similar), np.cumsum(sizes) - sizes, axis=1)
    others = sizes - (codes[:, None] == np.arange(len(sizes)))
    return np.asarray(np.log(totals / others + 1e-30))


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
    common = np.full(1 + _RIVALS, 1 / (1 + _RIVALS))
    for vectors in snapshots:
        parts, keys = [], vectors.keys(drawn)
        for part in in_parts(np.arange(len(pairs))):
            queries = vectors.queries(pairs[part, 0])
            own = np.einsum("nd,nd->n", queries, vectors.keys(pairs[part, 1]))
            parts.append(np.c_[own, np.take_along_axis(queries @ keys.T, rivals[part], axis=1)])
        fit += _weighed(np.concatenate(parts), given, common)
        # Where pairs are loosely related, a rival may be right too, so the best two count as level.
        level = np.minimum(fit, np.sort(fit, axis=1)[:, [-2]])
        wrong = _chances_wrong(level, given, common)
        doubts = Doubts(wrong, pairs[:, 1].copy())
        if len(likely := doubts.suspects):
            askers, places = np.unique(pairs[likely, 0], return_inverse=True)
            best = nearest(vectors, askers, documents, 1, barred=barred)[0]
            doubts.better[likely] = best[places, 0]
        yield doubts


def _lead(fit: Floats, given: Ints, common: Floats) -> float:
    """How much more often a row's given choice is ahead of an arbitrary one than behind it."""
    return max(float(np.mean(np.sign(fit[np.arange(len(fit)), given, None] - fit) @ common)), 0)


def _weighed(fit: Floats, given: Ints, common: Floats) -> Floats:
    """Fits in units of their spread, and less of them from a snapshot that knows little."""
    fit = (fit - fit.mean(axis=1, keepdims=True)) / (fit.std(axis=1).mean() or 1)
    return np.asarray(fit * _lead(fit, given, common))


def _chances_wrong(fit: Floats, given: Ints, common: Floats) -> Floats:
    """Each row's probability of being wrong, or NaN for all if the model knows too little."""
    lead = _lead(fit, given, common)
    if not lead or (wrong := _mixture(fit, given, common)).mean() > _MOST_WRONG:
        return np.full(len(fit), np.nan)
    perfect_lead = 1 - common @ common - wrong.mean()
    power = (lead / max(perfect_lead, lead)) ** _CAUTION
    return np.asarray(np.minimum(wrong, wrong**power / (wrong**power + (1 - wrong) ** power)))


def _mixture(fit: Floats, given: Ints, common: Floats) -> Floats:
    """Each row's probability of being wrong, under the likeliest β and ε."""
    fit = (fit - fit.max(axis=1, keepdims=True)).astype(np.float64)
    fit /= fit.std()

    def ratios(sharpness: float, share: float) -> tuple[Floats, Floats]:
        """Each given choice's probability by its fit alone and by the mixture, both over π."""
        weights = np.exp(sharpness * fit)
        by_fit = weights[np.arange(len(fit)), given] / (weights @ common)
        return by_fit, (1 - share) * by_fit + share

    best = minimize(lambda x: -np.log(ratios(*x)[1]).mean(), (3, 0.1), bounds=_BOUNDS, tol=1e-9)
    by_fit, mixed = ratios(*best.x)
    # An arbitrary choice may happen to be the right one.
    return np.asarray(best.x[1] / mixed * np.maximum(1 - by_fit * common[given], 0))
