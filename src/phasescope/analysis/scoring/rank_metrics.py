"""The metrics of retrieval, as trec_eval defines them, with a value for each query."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from phasescope.analysis.scoring.ranks import Search
from phasescope.analysis.scoring.scorer import Definition
from phasescope.core.arrays import Floats, Ints

REVERSE = "reverse_"


class Family(NamedTuple):
    """A metric at any cutoff, which is infinite where there is none.

    Attributes:
        title: Its name before "@10".
        meaning: How to read its curve.
        values: Each asker's value, from a search, the rank of each relevant pair, and the cutoff.
        chance: The mean's expected value at a cutoff, if the candidates come in a random order.
        uncut: Its name without a cutoff, if it needs none.
    """

    title: str
    meaning: str
    values: Callable[[Search, Ints, float], Floats]
    chance: Callable[[Search, float], float]
    uncut: str | None = None


@dataclass(frozen=True, kw_only=True)
class RankMetric(Definition):
    """A metric of retrieval, by the parts of its name: "reverse_ndcg@10" has all three.

    Attributes:
        way: `REVERSE` if documents search for their queries, and otherwise empty.
    """

    way: str
    family: Family
    cutoff: float

    @classmethod
    def parse(cls, name: str) -> Self | None:
        parts = re.fullmatch(rf"({REVERSE}|)([a-z]\w*)(?:@([1-9]\d{{0,8}}))?", name)
        if not parts or not (family := FAMILIES.get(parts[2])):
            return None
        way, cutoff, meaning = parts[1], int(parts[3]) if parts[3] else np.inf, family.meaning
        if not (title := f"{family.title}@{cutoff}" if parts[3] else family.uncut):
            return None
        if way:
            title = f"reverse {title}"
            meaning += " Here documents search for their queries."
        return cls(
            kind="retrieval", title=title, meaning=meaning, way=way, family=family, cutoff=cutoff
        )

    def values(self, search: Search, ranks: Ints) -> Floats:
        """Each asker's value, given the rank of each of its right answers."""
        return self.family.values(search, ranks, self.cutoff)


def _sums(search: Search, parts: Floats) -> Floats:
    """For each asker, the sum of a value over its right answers."""
    return np.add.reduceat(parts, search.bounds[:-1])


def _over_askers(search: Search, cutoff: float, of: Callable[[int, int, Floats], float]) -> float:
    """The askers' mean of `of(right answers, candidates, the ranks up to the cutoff)`."""
    counts = np.column_stack([np.diff(search.bounds), search.sizes])
    distinct, askers = np.unique(counts, axis=0, return_counts=True)
    values = [of(right, size, np.arange(1.0, min(cutoff, size) + 1)) for right, size in distinct]
    return float(np.average(values, weights=askers))


def _first_at(right: int, size: int, ranks: Floats) -> Floats:
    """For each of the first ranks, the chance that a random order has its first right one there."""
    left = size + 1 - ranks
    return -np.diff(np.cumprod(np.r_[1.0, np.maximum(left - right, 0) / left]))


def _mrr(search: Search, ranks: Ints, cutoff: float) -> Floats:
    return np.maximum.reduceat((ranks <= cutoff) / ranks, search.bounds[:-1])


def _mrr_by_chance(search: Search, cutoff: float) -> float:
    def expected(right: int, size: int, ranks: Floats) -> float:
        return float(_first_at(right, size, ranks) @ (1 / ranks))

    return _over_askers(search, cutoff, expected)


def _map(search: Search, ranks: Ints, cutoff: float) -> Floats:
    return _sums(search, search.places(ranks) / ranks * (ranks <= cutoff)) / np.diff(search.bounds)


def _map_by_chance(search: Search, cutoff: float) -> float:
    def expected(right: int, size: int, ranks: Floats) -> float:
        return float(np.sum((1 + (ranks - 1) * (right - 1) / max(size - 1, 1)) / ranks) / size)

    return _over_askers(search, cutoff, expected)


def _gain(search: Search, ranks: Ints, cutoff: float) -> Floats:
    return _sums(search, search.grades * (ranks <= cutoff) / np.log2(ranks + 1))


def _ndcg(search: Search, ranks: Ints, cutoff: float) -> Floats:
    return _gain(search, ranks, cutoff) / _gain(search, search.ideal_ranks, cutoff)


def _ndcg_by_chance(search: Search, cutoff: float) -> float:
    sizes = search.sizes
    gains = _sums(search, search.grades) / _gain(search, search.ideal_ranks, cutoff)
    discounts = np.cumsum(1 / np.log2(np.arange(1, min(cutoff, sizes.max()) + 1) + 1))
    return float(np.mean(gains * discounts[np.minimum(sizes, len(discounts)) - 1] / sizes))


def _hits(search: Search, ranks: Ints, cutoff: float) -> Floats:
    return _sums(search, (ranks <= cutoff).astype(np.float64))


def _share_seen(search: Search, cutoff: float) -> Floats:
    """The share of each asker's candidates that lie within the cutoff."""
    return np.minimum(cutoff / search.sizes, 1)


FAMILIES = {
    "mrr": Family(
        "MRR",
        "The mean of 1 / the rank of the first right answer.",
        _mrr,
        _mrr_by_chance,
        "mean reciprocal rank",
    ),
    "map": Family(
        "MAP",
        "The mean precision at the ranks of the right answers.",
        _map,
        _map_by_chance,
        "mean average precision",
    ),
    "ndcg": Family(
        "nDCG",
        "The right answers near the top, weighted by grade and rank.",
        _ndcg,
        _ndcg_by_chance,
    ),
    "recall": Family(
        "recall",
        "The share of the right answers that are near the top.",
        lambda search, ranks, k: _hits(search, ranks, k) / np.diff(search.bounds),
        lambda search, k: float(_share_seen(search, k).mean()),
    ),
    "precision": Family(
        "precision",
        "The share of the top answers that are right.",
        lambda search, ranks, k: _hits(search, ranks, k) / k,
        lambda search, k: float(np.mean(_share_seen(search, k) * np.diff(search.bounds)) / k),
    ),
    "accuracy": Family(
        "accuracy",
        "How often a right answer is near the top.",
        lambda search, ranks, k: np.minimum(_hits(search, ranks, k), 1),
        lambda search, k: _over_askers(search, k, lambda *asker: float(_first_at(*asker).sum())),
    ),
}
