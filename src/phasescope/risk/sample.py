"""Held-out embeddings, checked, with the rule that makes tuples of them."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from phasescope.core.arrays import Bools, Floats, Ints, to_matrix
from phasescope.core.errors import InputError
from phasescope.core.probe import Labels, Probe
from phasescope.geometry.sphere import unit_rows
from phasescope.risk.checks import check_count

# Sums of many similarities, and their squares, must stay inside float64.
LARGEST_SIMILARITY = 1e100
# The rows of a class with at most this many share most of their tuples, and so most of their luck.
SMALL_CLASS = 4
MANY_CLASSES = 10  # It takes this many to see how much whole classes vary.


class NoTupleError(InputError):
    """The labels allow no anchor a positive and k negatives."""


@dataclass(frozen=True, eq=False)
class Classes:
    """Which rows may share a tuple that has k negatives.

    A positive is another row of the anchor's class. With `paired`, a row's positive is its own
    document, and a class is the rows that share one. Negatives come from the other classes.
    """

    codes: Ints
    names: tuple[str, ...]
    k: int
    paired: bool = False

    @classmethod
    def of(cls, labels: Any, k: int) -> Self:
        check_count("k", k)
        if labels is None:
            raise InputError("there are no labels; the risk needs the class of every row")
        labels = Labels.of(labels)
        present, codes = np.unique(labels.codes, return_inverse=True)
        classes = cls(codes, tuple(labels.names[code] for code in present), int(k))
        classes._check_some_tuple()
        return classes

    @classmethod
    def of_pairs(cls, count: int, k: int, documents: Ints | None = None) -> Self:
        """`documents` has a number for each pair's document, if some are the same."""
        check_count("k", k)
        codes = (
            np.arange(count) if documents is None else np.unique(documents, return_inverse=True)[1]
        )
        if k > (others := int(codes.max())):
            alike = "" if others + 1 == count else f" with {others + 1} distinct documents"
            raise InputError(
                f"k is {k}, but {count} pairs{alike} leave each query {others} other documents; "
                "lower k or add pairs"
            )
        return cls(codes, (), int(k), paired=True)

    def __len__(self) -> int:
        return len(self.codes)

    @cached_property
    def counts(self) -> Ints:
        return np.bincount(self.codes)

    @cached_property
    def feasible(self) -> Bools:
        """For each class, whether it has a positive and k negatives."""
        return (self.paired | (self.counts >= 2)) & (len(self) - self.counts >= self.k)

    @cached_property
    def anchors(self) -> Ints:
        """The rows of feasible classes. The others still serve as negatives."""
        return np.flatnonzero(self.feasible[self.codes])

    @cached_property
    def by_class(self) -> Ints:
        """The rows in order of class. Class c begins at `starts[c]`."""
        return np.argsort(self.codes, kind="stable")

    @cached_property
    def starts(self) -> Ints:
        return np.cumsum(self.counts) - self.counts

    @cached_property
    def pooled(self) -> Bools:
        """For each class, whether its rows count as one observation in a standard error.

        The rows of a small class are each other's positives, and the queries of one document
        share their positive, so they are lucky or unlucky together.
        """
        together = (self.counts > 1) & (self.paired | (self.counts <= SMALL_CLASS))
        return together & ((len(together) if self.paired else together.sum()) >= MANY_CLASSES)

    @cached_property
    def units(self) -> Ints:
        """For each row, a code from 0 up that the rows of a pooled class share."""
        own = len(self.counts) + np.arange(len(self))
        keys = np.where(self.pooled[self.codes], self.codes, own)
        return np.unique(keys, return_inverse=True)[1]

    @property
    def shares_documents(self) -> bool:
        return self.paired and len(self.counts) < len(self)

    def same_partition(self, other: "Classes") -> bool:
        """Whether both group the same number of rows alike, under whatever names."""
        if self.paired or other.paired:
            return self.paired == other.paired
        cells = len(np.unique(self.codes * len(other.counts) + other.codes))
        return cells == len(self.counts) == len(other.counts)

    def _check_some_tuple(self) -> None:
        if len(self.names) < 2:
            found = f"only one class, {self.names[0]!r}" if self.names else "no class"
            raise NoTupleError(f"the labels hold {found}; negatives need at least two classes")
        if self.counts.max() < 2:
            raise NoTupleError(
                f"all {len(self)} labels differ, so no row has a positive; "
                "give class labels, not ids, or score queries against their documents"
            )
        if not self.feasible.any():
            most = len(self) - self.counts[self.counts >= 2].min()
            raise NoTupleError(
                f"k is {self.k}, but no class with a positive has more than {most} rows outside "
                f"it to draw negatives from; use k ≤ {most}"
            )


@dataclass(frozen=True, eq=False)
class Sample:
    """Row i is embedded as `queries[i]` when it is the anchor, and otherwise as `keys[i]`.

    Both are N×d in float64. For labelled rows they are one array.
    """

    queries: Floats
    keys: Floats
    classes: Classes

    @classmethod
    def of(cls, z: Any, labels: Any, k: int) -> Self:
        z = to_matrix(z).astype(np.float64, copy=False)
        labels = None if labels is None else Labels.of(labels)
        Probe(labels=labels).check_rows(len(z))
        return cls(z, z, Classes.of(labels, k))

    @classmethod
    def of_pairs(cls, queries: Any, documents: Any, k: int) -> Self:
        queries = to_matrix(queries, "the queries").astype(np.float64, copy=False)
        documents = to_matrix(documents, "the documents").astype(np.float64, copy=False)
        if queries.shape != documents.shape:
            raise InputError(
                f"the queries have the shape {queries.shape} and the documents {documents.shape}; "
                "give one document a query, in the same order and of the same width"
            )
        return cls(queries, documents, Classes.of_pairs(len(queries), k))

    def sharing(self, documents: Ints) -> Self:
        """These pairs, where those with the same number in `documents` have the same document."""
        classes = Classes.of_pairs(len(self.classes), self.classes.k, documents)
        return replace(self, classes=classes)

    def one_query_a_document(self) -> Self:
        """The first pair of each document. Unlike all pairs, these can be independent."""
        rows = np.sort(self.classes.by_class[self.classes.starts])
        return self.of_pairs(self.queries[rows], self.keys[rows], self.classes.k)

    def normalized(self) -> Self:
        """Scale every row to length 1. A zero row stays zero."""
        queries = unit_rows(self.queries)
        keys = queries if self.keys is self.queries else unit_rows(self.keys)
        return replace(self, queries=queries, keys=keys)

    @cached_property
    def norms(self) -> Floats:
        """2×N: the lengths of the queries, and of the keys."""
        with np.errstate(over="ignore"):
            return np.sqrt([np.einsum("nd,nd->n", z, z) for z in (self.queries, self.keys)])

    def reach(self, temperature: float) -> float:
        """A limit on the size of every similarity in this sample."""
        reach = math.prod(self.norms.max(axis=1).tolist()) / temperature
        if not reach <= LARGEST_SIMILARITY:
            raise InputError(
                f"similarities reach {reach:.3g} at temperature {temperature:g}, too large to "
                "average; normalize the embeddings or raise the temperature"
            )
        return reach
