"""Mean reciprocal rank, recall and nDCG of a retrieval probe, as trec_eval defines them."""

import math
from dataclasses import dataclass

import numpy as np

from phasescope.analysis.curves import Quantity, Role
from phasescope.analysis.scoring.scorer import Score, Scorer, row_name
from phasescope.core.arrays import Floats, Ints
from phasescope.core.criterion import Criterion
from phasescope.core.probe import Probe, Retrieval
from phasescope.risk.duplicates import first_copies
from phasescope.risk.sample import Classes, unit_rows

MOST_QUERIES = 5_000  # Documents are never sampled, since that would make the task easier.
PAIRS_AT_ONCE = 2**20
ROUNDING = 1e-6  # Similarities that differ by less than this share of their reach are tied.
CUTOFF = 10


@dataclass(frozen=True, eq=False, kw_only=True)
class RetrievalScorer(Scorer):
    """Ranks documents by cosine. `task` counts within `rows`, and its pairs are sorted by query."""

    task: Retrieval

    @property
    def halfway(self) -> float:
        return math.sqrt(self.chance)  # Ranks span orders of magnitude.

    def score(self, z: Floats) -> Score:
        task = self.task
        ranks, rivals = _rank(unit_rows(z[self.rows].astype(np.float64)), task)
        asking = task.relevant[:, 0]
        starts = np.searchsorted(asking, np.arange(task.queries))
        reciprocal = 1 / np.minimum.reduceat(ranks, starts)
        value = float(reciprocal.mean())
        low, high, influence = self._pooled(value, reciprocal - value)

        def gains(places: Ints) -> Floats:
            return np.add.reduceat(task.grades * (places <= CUTOFF) / np.log2(places + 1), starts)

        curves = {"mrr": value, "mrr_low": low, "mrr_high": high}
        for cutoff in (1, CUTOFF):
            found = np.bincount(asking, ranks <= cutoff) / np.bincount(asking)
            curves[f"recall@{cutoff}"] = float(found.mean())
        ideal = gains(_places_within(asking, -task.grades) + 1)
        curves[f"ndcg@{CUTOFF}"] = float(np.mean(gains(ranks) / ideal))
        rivals = np.where(ranks[np.lexsort((ranks, asking))][starts] > 1, rivals, -1)
        rival_rows = np.where(rivals < 0, -1, self.rows[task.queries + rivals])
        return Score(
            value,
            low,
            high,
            influence,
            by_row=np.r_[reciprocal, np.full(task.documents, np.nan)].astype(np.float32),
            rivals=np.r_[rival_rows, np.full(task.documents, -1)].astype(np.int32),
            by_class=np.empty(0),
            class_influence=np.empty(0, dtype=np.float32),
            curves=curves,
        )

    def quantity(self, curve: str) -> Quantity:
        if curve.startswith(self.name):
            return super().quantity(curve)
        title = curve.capitalize().replace("Ndcg", "nDCG")
        meaning = "Recall is the share of right documents found; nDCG also weighs their order."
        return Quantity(title, meaning, "Retrieval", title, better=1, role=Role.SCORE)

    def _answer(self, row: int) -> str:
        """The most relevant document for the query in this row of the snapshot."""
        pairs = np.flatnonzero(self.task.relevant[:, 0] == np.searchsorted(self.rows, row))
        document = self.task.relevant[pairs[self.task.grades[pairs].argmax()], 1]
        return row_name(int(self.rows[self.task.queries + document]), self.probe)


def retrieval_scorer(probe: Probe, task: Retrieval, first: Floats) -> RetrievalScorer | None:
    """The scorer of a retrieval probe, or None if it has just one document.

    Identical documents are found once, in the first snapshot. If they were found in each, a
    collapse would merge them all and look like a perfect score.
    """
    copies = document_copies(probe, task, first)
    documents, document_of = np.unique(copies, return_inverse=True)
    if len(documents) < 2:
        return None
    judged = np.unique(task.relevant[:, 0])
    queries = np.sort(np.random.default_rng(0).permutation(judged)[:MOST_QUERIES])
    kept = np.flatnonzero(np.isin(task.relevant[:, 0], queries))
    kept = kept[np.argsort(-task.grades[kept], kind="stable")]  # A repeated pair keeps its best.
    asked, answers = task.relevant[kept].T
    pairs = np.column_stack([np.searchsorted(queries, asked), document_of[answers]])
    pairs, once = np.unique(pairs, axis=0, return_index=True)

    first_answers = pairs[np.searchsorted(pairs[:, 0], np.arange(len(queries))), 1]
    # Queries that share a document share its luck.
    units = Classes(np.unique(first_answers, return_inverse=True)[1], (), 1, paired=True).units
    return RetrievalScorer(
        probe=probe,
        criterion=Criterion.by("default", metric="mrr", better="higher", similarity="cosine"),
        kind="retrieval",
        title="mean reciprocal rank",
        meaning="The mean of 1 / the rank of the first right document. 1 is perfect.",
        chance=_chance(np.bincount(pairs[:, 0]), len(documents)),
        examples=len(judged),
        rows=np.r_[queries, task.queries + documents],
        units=units,
        queries=len(queries),
        documents=len(documents),
        task=Retrieval(len(queries), len(documents), pairs, task.grades[kept][once]),
    )


def document_copies(probe: Probe, task: Retrieval, snapshot: Floats) -> Ints:
    """For each document, the first that has the same id or the same embedding."""
    copies = first_copies(task.split(snapshot)[1])
    if probe.ids is None:
        return copies
    seen: dict[str, int] = {}
    names = probe.ids[task.queries :]
    return copies[[seen.setdefault(name, row) for row, name in enumerate(names)]]


def _rank(units: Floats, task: Retrieval) -> tuple[Ints, Ints]:
    """The rank of each relevant pair from 1 up, and each query's highest wrong document.

    Ties count against the query: wrong documents come first, and then the lower grades.
    """
    queries, documents = task.split(units)
    # Centring changes no query's order, and keeps the digits in which documents differ.
    documents = documents - documents.mean(axis=0)
    reach = max(float(np.linalg.norm(documents, axis=1).max()), ROUNDING)
    queries, documents = queries.astype(np.float32), (documents / reach).astype(np.float32)
    asking, answers = task.relevant.T
    similar = np.empty(len(asking), dtype=np.float32)
    wrong_above = np.empty(len(asking), dtype=np.int64)
    rivals = np.empty(task.queries, dtype=np.int64)
    at_once = max(1, PAIRS_AT_ONCE // task.documents)
    for start in range(0, task.queries, at_once):
        table = queries[start : start + at_once] @ documents.T
        pairs = np.arange(*np.searchsorted(asking, [start, start + at_once]))
        cells = asking[pairs] - start, answers[pairs]
        similar[pairs] = table[cells]
        table[cells] = -np.inf
        rivals[start : start + at_once] = table.argmax(axis=1)
        for some in np.split(pairs, np.arange(at_once, len(pairs), at_once)):
            above = table[asking[some] - start] >= similar[some, None] - np.float32(ROUNDING)
            wrong_above[some] = np.count_nonzero(above, axis=1)
    right_above = _places_within(asking, task.grades, -np.rint(similar / ROUNDING))
    return wrong_above + right_above + 1, rivals


def _places_within(asking: Ints, *keys: Floats) -> Ints:
    """Each pair's place from 0 among its query's pairs, in order of the keys, the last first."""
    places = np.empty(len(asking), dtype=np.int64)
    places[np.lexsort((*keys, asking))] = np.arange(len(asking)) - np.searchsorted(asking, asking)
    return places


def _chance(relevant: Ints, documents: int) -> float:
    """The mean reciprocal rank of a random order, given each query's count of right answers."""
    total, left = 0.0, np.arange(documents, 0, -1)
    for count, queries in zip(*np.unique(relevant, return_counts=True), strict=True):
        none_yet = np.cumprod(np.r_[1.0, np.maximum(left - count, 0) / left])
        total += queries * float(-np.diff(none_yet) @ (1 / left[::-1]))
    return total / len(relevant)
