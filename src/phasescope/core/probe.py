"""The probe: what is known about the fixed examples whose embeddings are recorded."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self, get_args

import numpy as np
from numpy.typing import NDArray

from phasescope.core.arrays import Floats, Ints, to_matrix, to_numpy
from phasescope.core.errors import InputError
from phasescope.core.training_set import Leak

Distance = Literal["cosine", "euclidean"]

_FEWEST_HELD_OUT = 20
_PRINTED_TENSOR = re.compile(r"tensor\(\[?([^,\[\]()]+?)\.?\]?(?:, *\w+=[^)]*)?\)")
_WHOLE_NUMBER = re.compile(r"-?\d{1,100}")


@dataclass(frozen=True, eq=False)
class Labels:
    """Row i belongs to the class `names[codes[i]]`."""

    codes: Ints
    names: tuple[str, ...]

    @classmethod
    def of(cls, values: Any, what: str = "labels") -> Self:
        """Encode strings, booleans, whole numbers of any size, or printed tensors."""
        if isinstance(values, cls):
            return values
        # As objects, a list keeps huge integers exact and a NaN among strings visible.
        listed = isinstance(values, list | tuple)
        array = np.array(values, dtype=object) if listed else to_numpy(values, f"the {what}")
        if array.ndim == 2 and array.shape[1] == 1:
            array = array[:, 0]
        if array.ndim != 1:
            raise InputError(f"the {what} must be one value a row, not of shape {array.shape}")
        texts = [_name(value, row, what) for row, value in enumerate(array.tolist())]
        names = sorted(set(texts))
        if all(_WHOLE_NUMBER.fullmatch(name) for name in names):
            names.sort(key=int)
        code_of = {name: code for code, name in enumerate(names)}
        return cls(np.array([code_of[text] for text in texts], dtype=np.int64), tuple(names))

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: Ints) -> Self:
        """The labels of these rows, without the classes that none of them has."""
        present, codes = np.unique(self.codes[rows], return_inverse=True)
        return type(self)(codes, tuple(self.names[code] for code in present))


def _name(value: Any, row: int, what: str) -> str:
    if getattr(value, "ndim", None) == 0:
        value = value.item()
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if not isinstance(value, str) and str(value) in ("None", "nan", "<NA>", "NaT"):
        raise InputError(f"the {what} have no value in row {row} (counting from 0)")
    printed = _PRINTED_TENSOR.fullmatch(str(value))
    return printed[1] if printed else str(value)


@dataclass(frozen=True, eq=False)
class Retrieval:
    """A snapshot of a retrieval probe holds the queries' rows first, and then the documents'.

    Attributes:
        queries: How many queries there are.
        documents: How many documents. Those that answer no query are distractors.
        relevant: P×2 pairs (query, document), each counted from 0 within its own kind.
        grades: How relevant each pair is, above 0.
        itself: S×2 pairs (query, document) in which the document is that very query, as where a
            corpus holds its own queries. It is never ranked for that query, and is not relevant.
        shortlist: In a reranking task, the pairs (query, document) that are ranked beside the
            relevant ones. None if each query is ranked against all documents.
    """

    queries: int
    documents: int
    relevant: Ints
    grades: Floats
    itself: Ints = field(default_factory=lambda: np.empty((0, 2), dtype=np.int64))
    shortlist: Ints | None = None

    @classmethod
    def of(cls, queries: int, documents: int, relevant: Any = None, itself: Any = ()) -> Self:
        """Check a user's judgements: rows of (query, document) or (query, document, grade).

        By default document i answers query i. A pair with a grade of 0 or less is not relevant.
        A document that is judged to answer a query stays its answer, though `itself` names it.
        """
        if relevant is None:
            if not 0 < queries <= documents:
                raise InputError(
                    f"there are {queries} queries and {documents} documents, so document i cannot "
                    "answer query i; give `relevant` as pairs of (query, document) row numbers"
                )
            relevant = np.column_stack([np.arange(queries)] * 2)
        table = to_matrix(to_numpy(relevant, "the relevant pairs"), "the relevant pairs")
        if table.shape[1] not in (2, 3):
            raise InputError(
                f"the relevant pairs have {table.shape[1]} columns; each row must be "
                "(query, document) or (query, document, grade)"
            )
        _check_row_numbers(table[:, 0], queries, "relevant pair", "query")
        _check_row_numbers(table[:, 1], documents, "relevant pair", "document")
        grades = table[:, 2] if table.shape[1] == 3 else np.ones(len(table))
        if not (grades > 0).any():
            raise InputError("no pair has a grade above 0, so no query has a relevant document")
        pairs = table[grades > 0, :2].astype(np.int64)
        same = np.array(itself, dtype=np.int64).reshape(-1, 2)
        same = same[~np.isin(same @ [documents, 1], pairs @ [documents, 1])]
        return cls(queries, documents, pairs, grades[grades > 0].astype(np.float64), same)

    def without(self, queries: Ints) -> Self:
        """These queries ask nothing, and in reverse are no wrong answers to their own documents."""
        goes = np.isin(self.relevant[:, 0], queries)
        itself = np.r_[self.itself, self.relevant[goes]]
        return replace(
            self, relevant=self.relevant[~goes], grades=self.grades[~goes], itself=itself
        )

    def split(self, snapshot: Floats) -> tuple[Floats, Floats]:
        """The queries' embeddings and the documents'."""
        return snapshot[: self.queries], snapshot[self.queries :]

    def check_rows(self, rows: int) -> None:
        """Refuse a snapshot that does not hold exactly the queries and the documents."""
        if rows != self.queries + self.documents:
            raise InputError(
                f"there are {rows} rows of embeddings for {self.queries} queries and "
                f"{self.documents} documents; embed the queries first, and then the documents"
            )


@dataclass(frozen=True, eq=False)
class ScoredPairs:
    """Pairs of rows with a score for how alike the two are, as in STS. A row may be in many pairs.

    Attributes:
        rows: P×2 rows of the snapshot.
        scores: P numbers on any scale, of which higher means more alike.
    """

    rows: Ints
    scores: Floats

    @classmethod
    def of(cls, pairs: Any) -> Self:
        """Check a user's rows of (row, row, score)."""
        if isinstance(pairs, cls):
            return pairs
        table = to_matrix(pairs, "the scored pairs")
        if table.shape[1] != 3 or (table[:, :2] % 1 != 0).any() or (table[:, :2] < 0).any():
            raise InputError("each scored pair must be (row, row, score), with rows counted from 0")
        if np.ptp(table[:, 2]) == 0:
            raise InputError(f"every pair has the score {table[0, 2]:g}; give scores that differ")
        return cls(table[:, :2].astype(np.int64), table[:, 2].astype(np.float64))

    def without(self, pairs: Ints) -> Self:
        return type(self)(np.delete(self.rows, pairs, axis=0), np.delete(self.scores, pairs))

    def check_rows(self, rows: int) -> None:
        _check_row_numbers(self.rows.max(axis=1), rows, "scored pair", "row")


def _check_row_numbers(numbers: Floats | Ints, count: int, pair: str, what: str) -> None:
    wrong = np.flatnonzero((numbers % 1 != 0) | (numbers < 0) | (numbers >= count))
    if wrong.size:
        raise InputError(
            f"{pair} {wrong[0]} names {what} {numbers[wrong[0]]:g}, but their row numbers "
            f"are the whole numbers from 0 to {count - 1}"
        )


@dataclass(frozen=True, eq=False)
class Probe:
    """Optional facts about each row. Row i is the same example in every snapshot.

    Attributes:
        ids: A name for each example.
        keys: Where those names are texts, the id that each has in its evaluation set.
        anonymous: Whether the ids are mere numbers, which stand for names that must not be shown.
        labels: Its class.
        groups: Rows that are views of one thing (an orbit, an image, a document) share a group.
        latents: True quantities by name, one value a row.
        angles: The names of the latents that are angles in radians.
        extras: JSON values that the program which made the probe stores with it, for itself.
        meanings: Plain words for latents with short names, and for "groups" and "outline".
        outline: Rows that trace one path, in order. The report draws them; metrics leave them out.
        thumbnails: N×height×width×3 bytes, for the report to show.
        trained_on: Whether the rows are known to be training data, so say nothing of unseen data.
        leaked: Those of its rows, or of its queries or scored pairs if it has such, that were found
            in the training data. None if nobody looked.
        retrieval: Which rows are queries and which documents answer them, in a retrieval probe.
        pairs: Pairs of rows that were scored for how alike they are.
        distance: How training compares the views of a group, and so how `pair_risk` does.
    """

    ids: tuple[str, ...] | None = None
    keys: tuple[str, ...] | None = field(default=None, kw_only=True)
    anonymous: bool = field(default=False, kw_only=True)
    labels: Labels | None = None
    groups: Ints | None = None
    latents: Mapping[str, Floats] = field(default_factory=dict)
    angles: tuple[str, ...] = ()
    extras: Mapping[str, Any] = field(default_factory=dict, kw_only=True)
    meanings: Mapping[str, str] = field(default_factory=dict)
    outline: Ints | None = None
    thumbnails: NDArray[np.uint8] | None = None
    trained_on: bool = False
    leaked: Ints | None = field(default=None, kw_only=True)
    retrieval: Retrieval | None = field(default=None, kw_only=True)
    pairs: ScoredPairs | None = field(default=None, kw_only=True)
    distance: Distance = field(default="cosine", kw_only=True)

    @classmethod
    def of(
        cls,
        *,
        ids: Any = None,
        labels: Any = None,
        groups: Any = None,
        latents: Any = None,
        angles: tuple[str, ...] = (),
        distance: Distance = "cosine",
    ) -> Self:
        """Build a probe from users' values. Latents are an N×m array, a table or a mapping."""
        return cls(
            ids=None if ids is None else tuple(map(str, to_numpy(ids, "the ids").tolist())),
            labels=None if labels is None else Labels.of(labels),
            groups=None if groups is None else Labels.of(groups, "groups").codes,
            latents={} if latents is None else _named_latents(latents),
            angles=tuple(angles),
            distance=distance,
        )

    def __post_init__(self) -> None:
        if self.distance not in get_args(Distance):
            raise InputError(f"the distance must be 'cosine' or 'euclidean', not {self.distance!r}")
        for name in self.angles:
            if name not in self.latents:
                raise InputError(f"the angle {name!r} is none of the latents {list(self.latents)}")

    def owners(self, rows: int) -> Ints:
        """A code from 0 up for each row, which rows of one group, or else of one id, share."""
        keys = self.ids if self.groups is None else self.groups
        return np.arange(rows) if keys is None else np.unique(keys, return_inverse=True)[1]

    @property
    def left_out(self) -> Ints:
        """The leaked examples, which are not scored. A probe that has little else keeps them."""
        return np.empty(0, np.int64) if self.leaked is None or self.trained_on else self.leaked

    def with_leaks(self, leak: Leak) -> Self:
        """If most of its examples leaked and too few are left, it counts as training data."""
        leaked = np.array(leak.examples, np.int64)
        is_all = leak.among - len(leaked) < min(_FEWEST_HELD_OUT, len(leaked))
        return replace(self, leaked=leaked, trained_on=self.trained_on or is_all)

    def without_examples(self) -> Self:
        """Without texts, ids and images. Numbers keep the order and the repeats of the ids."""
        numbers = {name: f"{place:09d}" for place, name in enumerate(sorted({*(self.ids or ())}))}
        ids = self.ids and tuple(numbers[name] for name in self.ids)
        return replace(self, ids=ids, keys=None, thumbnails=None, anonymous=True)

    def take(self, rows: Ints) -> "Probe":
        """The ids, labels and groups of these rows."""
        return Probe(
            ids=self.ids and tuple(self.ids[row] for row in rows),
            labels=self.labels and self.labels.take(rows),
            groups=None if self.groups is None else self.groups[rows],
            trained_on=self.trained_on,
        )

    def check_rows(self, rows: int) -> None:
        """Refuse facts whose count is not the number of embedded rows."""
        for task in (self.retrieval, self.pairs):
            if task is not None:
                task.check_rows(rows)
        facts = {
            "ids": self.ids,
            "labels": self.labels,
            "groups": self.groups,
            "thumbnails": self.thumbnails,
            **{f"values of the latent {name!r}": values for name, values in self.latents.items()},
        }
        for what, values in facts.items():
            if values is not None and len(values) != rows:
                raise InputError(
                    f"there are {len(values)} {what} for {rows} rows of embeddings; "
                    "give exactly one a row, in the same order"
                )


def _named_latents(latents: Any) -> dict[str, Floats]:
    if hasattr(latents, "items"):
        columns = {str(name): to_numpy(values, "the latents") for name, values in latents.items()}
    else:
        table = to_numpy(latents, "the latents")
        table = to_matrix(table[:, None] if table.ndim == 1 else table, "the latents")
        columns = {f"latent {index}": column for index, column in enumerate(table.T)}
    for name, column in columns.items():
        if column.ndim != 1:
            raise InputError(f"the latent {name!r} must be one number a row, not {column.shape}")
        to_matrix(column[:, None], f"the values of the latent {name!r}")
    return {name: column.astype(np.float64) for name, column in columns.items()}
