"""The queries or examples that lost most between two snapshots."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from phasescope.analysis.quality.retrieval import RetrievalBasis
from phasescope.analysis.quality.score import Basis, Score
from phasescope.core.probe import Probe
from phasescope.core.wording import listing, readings

SMALLEST_LOSS = 1e-4  # Less than this may be rounding.


class RowChange(NamedTuple):
    """One row's own value at two snapshots: its reciprocal rank, or its risk as an anchor.

    Attributes:
        row: Its row in a snapshot.
        name: Its id, or "row 17".
        before: Its value at the first snapshot.
        after: Its value at the second.
        answer: What is right for it: its document, or its class. None for a group of views.
        outranked_by: The wrong answer that ranks highest at the second snapshot: a document, or
            a row of another class, with that class in brackets.
        outranked_by_row: The row of that wrong answer.
    """

    row: int
    name: str
    before: float
    after: float
    answer: str | None
    outranked_by: str | None
    outranked_by_row: int | None

    def to_json(self) -> dict[str, Any]:
        return self._asdict()


def worse_rows(
    before: Score, after: Score, basis: Basis, probe: Probe, most: int | None = 20
) -> list[RowChange]:
    """The rows that got worse, worst first. Swap the scores for those that got better."""
    losses = np.nan_to_num(basis.sign * (after.by_row - before.by_row))
    order = np.argsort(-losses, kind="stable")[: np.count_nonzero(losses > SMALLEST_LOSS)]
    changes = []
    for place in order[:most].tolist():
        row, rival = int(basis.rows[place]), int(after.rivals[place])
        # The values are stored in float32, whose further digits mean nothing.
        first, second = (round(float(score.by_row[place]), 6) for score in (before, after))
        outranking = (None, None) if rival < 0 else (_rival(rival, basis, probe), rival)
        answer = _answer(row, basis, probe)
        changes.append(RowChange(row, row_name(row, probe), first, second, answer, *outranking))
    return changes


def row_name(row: int, probe: Probe) -> str:
    """A row's id, or else its number among the queries, the documents or all rows."""
    if probe.ids is not None:
        return probe.ids[row]
    if probe.retrieval is None:
        return f"row {row}"
    queries = probe.retrieval.queries
    return f"query {row}" if row < queries else f"document {row - queries}"


def rows_sentence(changes: Sequence[RowChange], basis: Basis, most: int = 3) -> str:
    """The first few of the rows that got worse, in words, or "" if there are none."""
    if not changes:
        return ""
    retrieval = isinstance(basis, RetrievalBasis)
    named = []
    for change in changes[:most]:
        values = "risk {} to {}".format(*readings(change.before, change.after))
        if retrieval:
            values = f"rank {1 / change.before:,.0f} to {1 / change.after:,.0f}"
        named.append(f"{quoted(change.name)} ({values})")
    one, many = ("query", "queries") if retrieval else ("example", "examples")
    opening = (
        f"The {one} that lost most is" if len(named) == 1 else f"The {many} that lost most are"
    )
    return f"{opening} {listing(named)}."


def quoted(name: str, longest: int = 60) -> str:
    """Text in quotation marks on one line, cut in the middle, since names differ at either end."""
    kind, _, number = name.partition(" ")
    if kind in ("row", "query") and number.isdigit():
        return name
    text = " ".join(name.split())
    return f"“{text}”" if len(text) <= longest else f"“{text[: longest - 20]}…{text[-19:]}”"


def _answer(row: int, basis: Basis, probe: Probe) -> str | None:
    if isinstance(basis, RetrievalBasis):
        return row_name(basis.answer_to(row), probe)
    return probe.labels.names[probe.labels.codes[row]] if basis.classes and probe.labels else None


def _rival(row: int, basis: Basis, probe: Probe) -> str:
    label = _answer(row, basis, probe) if basis.classes else None
    return row_name(row, probe) + ("" if label is None else f" (class {label})")
