"""Exact search in tiles: where the right answers rank, and which candidates come first."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from phasescope.analysis.scoring.vectors import ROWS_AT_ONCE, Vectors, in_parts
from phasescope.core.arrays import Floats, Ints
from phasescope.geometry.neighbours import ROWS_TO_POP, pop_highest

# The most queries or labelled rows that are ever scored. Documents are never sampled, since that
# would make the task easier.
RANKED_ROWS = 5_000
# A tile of similarities is 32 MB. Its rows are long, since each is then looked at by itself.
TILE = 1_024, ROWS_AT_ONCE
_NO_PAIRS = np.empty((0, 2), dtype=np.int64)


@dataclass(frozen=True, eq=False)
class Search:
    """One direction of a retrieval task.

    Attributes:
        askers: The Q rows of a snapshot that search. Each has a right answer.
        candidates: The D distinct rows among which they search.
        relevant: P×2 places in `askers` and in `candidates`, in order.
        grades: How relevant each of those pairs is.
        barred: S×2 such places, of candidates that are the asker itself.
        shortlist: The places of each asker's own wrong candidates, if it ranks no others.
    """

    askers: Ints
    candidates: Ints
    relevant: Ints
    grades: Floats
    barred: Ints
    shortlist: Ints | None

    @classmethod
    def of(
        cls,
        candidates: Ints,
        relevant: Ints,
        grades: Floats,
        barred: Ints,
        shortlist: Ints | None = None,
    ) -> Self:
        """Set a search up from rows of the snapshot, and from pairs of them, which may repeat."""
        candidates = np.unique(candidates)
        askers = np.unique(relevant[:, 0])
        askers = np.sort(np.random.default_rng(0).permutation(askers)[:RANKED_ROWS])

        def placed(pairs: Ints) -> Ints:
            asking = np.searchsorted(askers, pairs[:, 0])
            return np.column_stack([asking, np.searchsorted(candidates, pairs[:, 1])])

        kept = np.flatnonzero(np.isin(relevant[:, 0], askers))
        kept = kept[np.argsort(-grades[kept], kind="stable")]  # A repeated pair keeps its best.
        pairs, once = np.unique(placed(relevant[kept]), axis=0, return_index=True)
        barred = placed(barred[np.isin(barred[:, 0], askers)])
        if shortlist is not None:
            shortlist = np.unique(placed(shortlist[np.isin(shortlist[:, 0], askers)]), axis=0)
            hidden = np.concatenate([pairs, barred]) @ [len(candidates), 1]
            shortlist = shortlist[~np.isin(shortlist @ [len(candidates), 1], hidden)]
        return cls(askers, candidates, pairs, grades[kept][once], barred, shortlist)

    @cached_property
    def sizes(self) -> Ints:
        """How many candidates each asker ranks."""
        if self.shortlist is None:
            return np.full(len(self.askers), len(self.candidates))
        return np.diff(self.bounds) + np.bincount(self.shortlist[:, 0], minlength=len(self.askers))

    @cached_property
    def ideal_ranks(self) -> Ints:
        """The rank of each relevant pair in the best possible order."""
        return self.places(-self.grades)

    @cached_property
    def bounds(self) -> Ints:
        """Asker i has the pairs from `bounds[i]` up to `bounds[i + 1]`."""
        return np.searchsorted(self.relevant[:, 0], np.arange(len(self.askers) + 1))

    def places(self, *keys: Floats | Ints) -> Ints:
        """Each pair's place from 1 among its asker's, in order of the keys, the last first."""
        asking, places = self.relevant[:, 0], np.empty(len(self.relevant), dtype=np.int64)
        places[np.lexsort((*keys, asking))] = np.arange(len(asking)) - self.bounds[asking]
        return places + 1

    def rank(self, vectors: Vectors) -> tuple[Ints, Ints]:
        """The rank of each relevant pair from 1 up, and each asker's highest wrong candidate.

        That candidate is a row of the snapshot, or −1 if a right answer comes first. Ties count
        against the asker: wrong candidates come first, and then the lower grades.
        """
        queries = vectors.queries(self.askers)
        similar = self._similarities(vectors, queries, self.relevant)
        count = self._wrong_above if self.shortlist is None else self._listed_above
        wrong_above, rivals = count(vectors, queries, similar - vectors.tolerance)
        ranks = wrong_above + self.places(self.grades, -np.rint(similar / vectors.tolerance))
        outranked = np.minimum.reduceat(ranks, self.bounds[:-1]) > 1
        return ranks, np.where(outranked, self.candidates[rivals], -1)

    def _similarities(self, vectors: Vectors, queries: Floats, pairs: Ints) -> Floats:
        parts = [
            np.einsum("nd,nd->n", queries[asking], vectors.keys(self.candidates[answers]))
            for asking, answers in map(np.transpose, in_parts(pairs))
        ]
        return np.concatenate(parts) if len(pairs) else np.empty(0)

    def _listed_above(self, vectors: Vectors, queries: Floats, bars: Floats) -> tuple[Ints, Ints]:
        """As `_wrong_above`, among the shortlist."""
        assert self.shortlist is not None
        similar = self._similarities(vectors, queries, self.shortlist)
        counts, rivals = np.zeros(len(bars), dtype=np.int64), np.zeros(len(queries), dtype=np.int64)
        askers, starts = np.unique(self.shortlist[:, 0], return_index=True)
        for asker, start, row in zip(askers, starts, np.split(similar, starts)[1:], strict=True):
            pairs = slice(*self.bounds[asker : asker + 2])
            counts[pairs] = _reaching(row, bars[pairs])
            rivals[asker] = self.shortlist[start + row.argmax(), 1]
        return counts, rivals

    def _wrong_above(self, vectors: Vectors, queries: Floats, bars: Floats) -> tuple[Ints, Ints]:
        """How many wrong candidates reach each pair's bar, and which is highest for each asker."""
        hidden, bounds = np.concatenate([self.relevant, self.barred]), self.bounds.tolist()
        counts = np.zeros(len(bars), dtype=np.int64)
        lowest = np.minimum.reduceat(bars, self.bounds[:-1])
        rivals, highest = np.zeros(len(queries), dtype=np.int64), np.full(len(queries), -np.inf)
        for rows, columns, tile in _tiles(vectors, queries, self.candidates):
            tile[_cells(hidden, rows, columns)] = -np.inf
            tops = tile.argmax(axis=1)
            peaks = tile[np.arange(len(rows)), tops]
            higher = peaks > highest[rows]
            rivals[rows[higher]], highest[rows[higher]] = columns[tops[higher]], peaks[higher]
            # A good model leaves most rows with nothing above any right answer.
            for asker in rows[peaks >= lowest[rows]].tolist():
                row, pairs = tile[asker - rows[0]], slice(bounds[asker], bounds[asker + 1])
                counts[pairs] += _reaching(row, bars[pairs])
        return counts, rivals


def nearest(
    vectors: Vectors,
    askers: Ints,
    candidates: Ints,
    k: int,
    right: Ints = _NO_PAIRS,
    barred: Ints = _NO_PAIRS,
    shortlist: Ints | None = None,
) -> tuple[Ints, Floats]:
    """Each asker's k nearest other rows, nearest first, and their similarities.

    Where there are too few, −1 fills the list. The other arguments are pairs of rows, of an asker
    and a candidate. `right` ones lose ties, as in `Search.rank`, and `barred` ones are never found.
    """
    candidates = _shuffled(candidates)
    places = np.full((2, len(vectors)), -1)
    places[0, askers], places[1, candidates] = np.arange(len(askers)), np.arange(len(candidates))
    right, barred = places[[0, 1], right], places[[0, 1], np.r_[barred, np.c_[askers, askers]]]
    found, similar = np.full((len(askers), 2 * k), -1), np.full((len(askers), 2 * k), -np.inf)
    queries = vectors.queries(askers)
    for rows, columns, tile in _tiles(vectors, queries, candidates, ROWS_TO_POP):
        tile[_cells(right, rows, columns)] -= vectors.tolerance
        tile[_cells(barred, rows, columns)] = -np.inf
        if shortlist is not None:
            listed = np.zeros(tile.shape, dtype=bool)
            listed[_cells(places[[0, 1], shortlist], rows, columns)] = True
            tile[~listed] = -np.inf
        tops, similar[rows, k:] = pop_highest(tile, k)
        found[rows, k:] = candidates[columns[tops]]
        order = rows[:, None], np.argsort(-similar[rows], axis=1, kind="stable")
        found[rows], similar[rows] = found[order], similar[order]
    return found[:, :k], similar[:, :k]


def nearest_among(similar: Callable[[slice], Floats], count: int, k: int) -> tuple[Ints, Floats]:
    """As `nearest`, for `count` rows among themselves, given their similarities to all of them."""
    order = _shuffled(np.arange(count))
    places, parts = np.argsort(order), []
    for start in range(0, count, ROWS_TO_POP):
        rows = slice(start, start + ROWS_TO_POP)
        tile = similar(rows).take(order, axis=1)
        tile[np.arange(len(tile)), places[rows]] = -np.inf
        parts.append(pop_highest(tile, k))
    columns, values = map(np.concatenate, zip(*parts, strict=True))
    return order[columns], values


def _shuffled(candidates: Ints) -> Ints:
    """Probes are often sorted by class, so ties must not go to the first rows."""
    return np.random.default_rng(0).permutation(candidates)


def _tiles(
    vectors: Vectors, queries: Floats, candidates: Ints, height: int | None = None
) -> Iterator[tuple[Ints, Ints, Floats]]:
    """Some places among the queries, some among the candidates, and their similarities."""
    height = height or TILE[0]
    room = np.empty(min(len(queries), height) * min(len(candidates), TILE[1]), np.float32)
    for columns in in_parts(np.arange(len(candidates)), TILE[1]):
        keys = vectors.keys(candidates[columns])
        for rows in in_parts(np.arange(len(queries)), height):
            tile = room[: len(rows) * len(columns)].reshape(len(rows), -1)
            yield rows, columns, np.matmul(queries[rows[0] : rows[-1] + 1], keys.T, out=tile)


def _cells(pairs: Ints, rows: Ints, columns: Ints) -> tuple[Ints, ...]:
    """Those pairs of places that lie in a tile, as an index into it."""
    cells = pairs - [rows[0], columns[0]]
    return tuple(cells[((cells >= 0) & (cells < (len(rows), len(columns)))).all(axis=1)].T)


def _reaching(row: Floats, bars: Floats) -> Ints | list[int]:
    """For each bar, how many values of the row are at least as high."""
    if len(bars) < np.log2(len(row)):  # Sorting costs about as much as so many passes.
        return [int(np.count_nonzero(row >= bar)) for bar in bars.tolist()]
    return len(row) - np.searchsorted(np.sort(row), bars)
