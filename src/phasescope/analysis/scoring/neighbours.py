"""Whom each example finds first among all the others, in the order that its score rests on."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from phasescope.analysis.sample import example_rows
from phasescope.analysis.scoring.ranks import nearest
from phasescope.analysis.scoring.retrieval import original_rows
from phasescope.analysis.scoring.vectors import Vectors
from phasescope.core.arrays import Floats, Ints
from phasescope.core.criterion import Criterion
from phasescope.core.probe import Probe


@dataclass(frozen=True, eq=False)
class Finder:
    """Finds a query's documents, a document's queries, and any other example's neighbours.

    Attributes:
        probe: What is known about the rows.
        criterion: How two vectors are compared.
        originals: For each row, the row that stands for it. Identical documents count as one.
    """

    probe: Probe
    criterion: Criterion
    originals: Ints

    @classmethod
    def of(cls, probe: Probe, first: Floats, criterion: Criterion) -> Self:
        """Copies are looked for in the run's first N×d snapshot, as for its scores."""
        task = probe.retrieval
        originals = original_rows(probe, task, first) if task else np.arange(len(first))
        return cls(probe, criterion, originals)

    def nearest(self, z: Floats, rows: Ints, k: int) -> Ints:
        """The R×k rows nearest to each of `rows` in a snapshot, with −1 where there are too few."""
        vectors, task = Vectors(z, self.criterion), self.probe.retrieval
        if task is None:
            return nearest(vectors, rows, example_rows(self.probe, len(z)), k)[0]
        found, asks = np.full((len(rows), k), -1), rows < task.queries
        queries, documents = map(np.unique, np.split(self.originals, [task.queries]))
        right, itself = self._pairs(task.relevant), self._pairs(task.itself)
        listed = None if task.shortlist is None else np.r_[right, self._pairs(task.shortlist)]
        found[asks] = nearest(vectors, rows[asks], documents, k, right, itself, listed)[0]
        askers, places = np.unique(self.originals[rows[~asks]], return_inverse=True)
        right, itself = (self.originals[pairs[:, ::-1]] for pairs in (right, itself))
        found[~asks] = nearest(vectors, askers, queries, k, right, itself)[0][places]
        return found

    def are_right(self, rows: Ints, others: Ints) -> Ints:
        """For R rows and R×k others, 1 where the two are a query and its answer, or of a class."""
        if task := self.probe.retrieval:
            right, count = self._pairs(task.relevant), len(self.originals)
            known = np.r_[right, self.originals[right[:, ::-1]]] @ [count, 1]
            askers = np.where(rows < task.queries, rows, self.originals[rows])
            together = np.isin(askers[:, None] * count + others, known)
        elif labels := self.probe.labels:
            together = labels.codes[rows, None] == labels.codes[others]
        else:
            together = np.zeros(others.shape, dtype=bool)
        return np.asarray(together & (others >= 0), dtype=np.int64)

    def _pairs(self, pairs: Ints) -> Ints:
        """Pairs of a query and a document, as rows."""
        assert self.probe.retrieval is not None
        documents = self.originals[pairs[:, 1] + self.probe.retrieval.queries]
        return np.column_stack([pairs[:, 0], documents])
