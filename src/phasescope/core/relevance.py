"""What makes a probe a retrieval task: queries, documents, and which answers which."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from phasescope.core.arrays import Floats, Ints, to_matrix, to_numpy
from phasescope.core.errors import InputError


@dataclass(frozen=True, eq=False)
class Retrieval:
    """A snapshot of a retrieval probe holds the queries' rows first, and then the documents'.

    Attributes:
        queries: How many queries there are.
        documents: How many documents. Those that answer no query are distractors.
        relevant: P×2 pairs (query, document), each counted from 0 within its own kind.
        grades: How relevant each pair is, above 0.
    """

    queries: int
    documents: int
    relevant: Ints
    grades: Floats

    @classmethod
    def of(cls, queries: int, documents: int, relevant: Any = None) -> Self:
        """Check a user's judgements: rows of (query, document) or (query, document, grade).

        By default document i answers query i. A pair with a grade of 0 or less is not relevant.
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
        _check_row_numbers(table[:, 0], queries, "query")
        _check_row_numbers(table[:, 1], documents, "document")
        grades = table[:, 2] if table.shape[1] == 3 else np.ones(len(table))
        if not (grades > 0).any():
            raise InputError("no pair has a grade above 0, so no query has a relevant document")
        pairs = table[grades > 0, :2].astype(np.int64)
        return cls(queries, documents, pairs, grades[grades > 0].astype(np.float64))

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


def _check_row_numbers(numbers: Floats, count: int, what: str) -> None:
    wrong = np.flatnonzero((numbers % 1 != 0) | (numbers < 0) | (numbers >= count))
    if wrong.size:
        raise InputError(
            f"relevant pair {wrong[0]} names {what} {numbers[wrong[0]]:g}, but their row numbers "
            f"are the whole numbers from 0 to {count - 1}"
        )
