"""The metrics of a retrieval probe, as trec_eval defines them, with a value for each query."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from phasescope.analysis.metrics import Reading
from phasescope.analysis.scoring.definitions import REVERSE, RankMetric
from phasescope.analysis.scoring.ranks import Search
from phasescope.analysis.scoring.scorer import Score, Scorer
from phasescope.analysis.scoring.vectors import Vectors
from phasescope.core.arrays import Floats, Ints
from phasescope.core.criterion import Criterion
from phasescope.core.probe import Probe, Retrieval
from phasescope.risk.duplicates import first_copies
from phasescope.risk.sample import Classes

USUAL = ("mrr", "recall@1", "recall@10", "ndcg@10")  # These curves are drawn whatever is chosen.


@dataclass(frozen=True, eq=False, kw_only=True)
class RetrievalScorer(Scorer):
    """Ranks documents for each query and, for the metrics that begin with "reverse_", the converse.

    Attributes:
        searches: The forward search under "", and the other under "reverse_" if it is wanted.
    """

    searches: dict[str, Search]

    @property
    def key(self) -> str:
        return f"{super().key} {len(self.searches)}"

    @property
    def rows(self) -> Ints:
        return self._search.askers

    @cached_property
    def units(self) -> Ints:
        """Queries that share a document share its sampling error."""
        first = self._search.relevant[self._search.bounds[:-1], 1]
        return Classes(np.unique(first, return_inverse=True)[1], (), 1, paired=True).units

    @cached_property
    def chance(self) -> float:
        return _chance(self._metric, self._search)

    @cached_property
    def perfect(self) -> float:
        search = self._search
        return float(_values(self._metric, search, search.ideal_ranks).mean())

    @property
    def halfway(self) -> float:
        return math.sqrt(self.chance * self.perfect)  # Ranks span orders of magnitude.

    @property
    def companion(self) -> str | None:
        if self._metric.reverse:
            return self.name.removeprefix(REVERSE)
        return REVERSE + self.name if REVERSE in self.searches else None

    def measure(self, z: Floats) -> Reading:
        vectors, reading = Vectors(z, self.criterion), {}
        for way, search in self.searches.items():
            ranks, rivals = search.rank(vectors)
            reading[f"{way}ranks"] = ranks.astype(np.int32)
            reading[f"{way}rivals"] = rivals.astype(np.int32)
        return reading

    def score_of(self, reading: Reading) -> Score:
        search, own = self._search, REVERSE if self._metric.reverse else ""
        values = _values(self._metric, search, reading[f"{own}ranks"])
        value, curves = float(values.mean()), {}
        for way, other in self.searches.items():
            for name in dict.fromkeys([*USUAL, self.name.removeprefix(REVERSE)]):
                curves[way + name] = float(
                    _values(_parsed(name), other, reading[f"{way}ranks"]).mean()
                )
        first = np.minimum.reduceat(reading[f"{own}ranks"], search.bounds[:-1])
        rivals = reading[f"{own}rivals"]
        return self._score(value, values - value, values, rivals, curves, ranks=first)

    @cached_property
    def answers(self) -> Ints:
        """The most relevant of each."""
        search = self._search
        return search.candidates[search.relevant[search.ideal_ranks == 1, 1]]

    @property
    def _metric(self) -> RankMetric:
        return _parsed(self.name)

    @property
    def _search(self) -> Search:
        return self.searches[REVERSE if self._metric.reverse else ""]


def retrieval_scorer(
    probe: Probe, task: Retrieval, first: Floats, criterion: Criterion
) -> RetrievalScorer | None:
    """The scorer of a retrieval probe, or None if there is just one candidate to rank.

    Where every document answers a query, as with images and their captions, neither side is the
    corpus, so both directions are scored.
    """
    is_mutual = len(np.unique(task.relevant[:, 1])) == task.documents
    task = task.without(probe.left_out)
    relevant, itself = (np.add(pairs, (0, task.queries)) for pairs in (task.relevant, task.itself))
    # Copies are found once, in the first snapshot. If they were found in each, a collapse would
    # merge them all and look like a perfect score.
    queries, documents = np.split(original_rows(probe, task, first), [task.queries])
    same = np.r_[np.arange(task.queries), documents]
    listed = None if task.shortlist is None else same[np.add(task.shortlist, (0, task.queries))]
    searches = {"": Search.of(documents, same[relevant], task.grades, same[itself], listed)}
    reverse = _parsed(criterion.metric or "").reverse
    if reverse or (listed is None and is_mutual):
        same = np.r_[queries, documents]
        searches[REVERSE] = Search.of(
            queries, same[relevant][:, ::-1], task.grades, same[itself][:, ::-1]
        )
    if len(searches[REVERSE if reverse else ""].candidates) < 2:
        return None
    return RetrievalScorer(
        probe=probe,
        criterion=criterion,
        examples=len(np.unique(task.relevant[:, 0])),
        queries=len(searches[""].askers),
        documents=len(searches[""].candidates),
        searches=searches,
    )


def original_rows(probe: Probe, task: Retrieval, snapshot: Floats) -> Ints:
    """For each row, the first of its kind that has the same id or the same embedding."""
    queries = _copies(snapshot[: task.queries], probe.ids and probe.ids[: task.queries])
    return np.concatenate([queries, task.queries + document_copies(probe, task, snapshot)])


def document_copies(probe: Probe, task: Retrieval, snapshot: Floats) -> Ints:
    """For each document, the first that has the same id or the same embedding."""
    return _copies(task.split(snapshot)[1], probe.ids and probe.ids[task.queries :])


def _copies(z: Floats, ids: tuple[str, ...] | None) -> Ints:
    copies, seen = first_copies(z), dict[str, int]()
    return copies[[seen.setdefault(name, row) for row, name in enumerate(ids)]] if ids else copies


def _parsed(name: str) -> RankMetric:
    metric = RankMetric.parse(name)
    assert metric is not None
    return metric


def _values(metric: RankMetric, search: Search, ranks: Ints) -> Floats:
    """Each asker's value, given the rank of each of its right answers."""
    starts, cutoff = search.bounds[:-1], metric.cutoff or np.inf
    found = (ranks <= cutoff).astype(np.float64)

    def total(parts: Floats | Ints) -> Floats:
        return np.add.reduceat(parts * found, starts)

    values: Floats
    match metric.family:
        case "mrr":
            values = np.maximum.reduceat(found / ranks, starts)
        case "accuracy":
            values = np.minimum(total(found), 1)
        case "recall":
            values = total(found) / np.diff(search.bounds)
        case "precision":
            values = total(found) / cutoff
        case "map":
            values = total(search.places(ranks) / ranks) / np.diff(search.bounds)
        case _:
            values = total(search.grades / np.log2(ranks + 1)) / _ideal_gain(search, cutoff)
    return values


def _ideal_gain(search: Search, cutoff: float) -> Floats:
    ideal = search.ideal_ranks
    return np.add.reduceat(
        search.grades * (ideal <= cutoff) / np.log2(ideal + 1), search.bounds[:-1]
    )


def _chance(metric: RankMetric, search: Search) -> float:
    """The metric's expected value if the candidates come in a random order."""
    cutoff, sizes, rights = metric.cutoff or np.inf, search.sizes, np.diff(search.bounds)
    if metric.family == "ndcg":
        gains = np.add.reduceat(search.grades, search.bounds[:-1]) / _ideal_gain(search, cutoff)
        discounts = np.cumsum(1 / np.log2(np.arange(1, min(cutoff, sizes.max()) + 1) + 1))
        return float(np.mean(gains * discounts[np.minimum(sizes, len(discounts)) - 1] / sizes))
    total, kinds = 0.0, np.unique(np.column_stack([rights, sizes]), axis=0, return_counts=True)
    for (right, count), askers in zip(*kinds, strict=True):
        ranks = np.arange(1, min(cutoff, count) + 1)
        left = count + 1 - ranks
        first_at = -np.diff(np.cumprod(np.r_[1.0, np.maximum(left - right, 0) / left]))
        expected = {
            "mrr": first_at @ (1 / ranks),
            "accuracy": first_at.sum(),
            "recall": len(ranks) / count,
            "precision": right * len(ranks) / count / cutoff,
            "map": np.sum((1 + (ranks - 1) * (right - 1) / max(count - 1, 1)) / ranks) / count,
        }
        total += askers * expected[metric.family]
    return float(total / len(rights))
