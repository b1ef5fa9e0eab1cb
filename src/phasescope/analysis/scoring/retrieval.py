"""The scorer of a probe with queries and documents."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from phasescope.analysis.curves import Quantity, Role
from phasescope.analysis.metrics import Reading
from phasescope.analysis.scoring.rank_metrics import REVERSE, RankMetric
from phasescope.analysis.scoring.ranks import Search
from phasescope.analysis.scoring.scorer import Rating, Score, Scorer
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

    @staticmethod
    def definition_of(name: str) -> RankMetric | None:
        return RankMetric.parse(name)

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
        return self._metric.family.chance(self._search, self._metric.cutoff)

    @cached_property
    def perfect(self) -> float:
        search = self._search
        return float(self._metric.values(search, search.ideal_ranks).mean())

    @property
    def halfway(self) -> float:
        return math.sqrt(self.chance * self.perfect)  # Ranks span orders of magnitude.

    @property
    def companion(self) -> str | None:
        if self._metric.way:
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
        search, own = self._search, self._metric.way
        ranks, rivals = reading[f"{own}ranks"], reading[f"{own}rivals"]
        values = self._metric.values(search, ranks)
        curves = {
            way + name: float(_parsed(name).values(other, reading[f"{way}ranks"]).mean())
            for way, other in self.searches.items()
            for name in dict.fromkeys([*USUAL, self.name.removeprefix(REVERSE)])
        }
        rating = Rating(values.mean(), values - values.mean(), values, rivals)
        return self._score(rating, curves, ranks=np.minimum.reduceat(ranks, search.bounds[:-1]))

    def quantity(self, curve: str) -> Quantity:
        """The metrics that are not the criterion share one chart for each direction."""
        alone = super().quantity(curve)
        if curve == self.name or (metric := self.definition_of(curve)) is None:
            return alone
        meaning = "Recall is the share of right answers found; the others weigh their order."
        family = "Retrieval in reverse" if metric.way else "Retrieval"
        return Quantity(alone.title, meaning, family, alone.title, alone.better, Role.SCORE)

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
        return self.searches[self._metric.way]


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
    way = _parsed(criterion.metric or "").way
    if way or (listed is None and is_mutual):
        same = np.r_[queries, documents]
        searches[REVERSE] = Search.of(
            queries, same[relevant][:, ::-1], task.grades, same[itself][:, ::-1]
        )
    if len(searches[way].candidates) < 2:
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
