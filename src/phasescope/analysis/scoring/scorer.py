"""The scorer of a probe, and the score that it gives one snapshot."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from phasescope.analysis.curves import Quantity, Role
from phasescope.core.arrays import Floats, Ints
from phasescope.core.criterion import Criterion
from phasescope.core.difference import NORMAL_95, Difference
from phasescope.core.probe import Probe
from phasescope.risk.estimate import DECIMALS

SMALLEST_LOSS = 1e-4  # Less than this may be rounding.

_CURVE = "curve/"
_BANDS = {"low": "lower limit", "high": "upper limit", "chance": "chance"}


@dataclass(frozen=True, eq=False)
class Score:
    """The quality of one snapshot.

    Attributes:
        value: The risk or the mean reciprocal rank.
        low: The lower end of its approximate 95% interval.
        high: The upper end.
        influence: What each independent part of the probe adds to the error of the value. Its
            length is the standard error, and two scores' difference has the difference of theirs.
        by_row: The value of each of `Scorer.rows` by itself; NaN for a row that has none.
        rivals: For each of those rows, the wrong answer that ranks highest, as a row of the
            snapshot; −1 where the right answers all rank above it.
        by_class: The risk of each of `Scorer.classes`; NaN for a class with one row.
        class_influence: What each row adds to the error of its own class's risk.
        curves: The values to draw over time, by name.
    """

    value: float
    low: float
    high: float
    influence: Floats
    by_row: Floats
    rivals: Ints
    by_class: Floats
    class_influence: Floats
    curves: dict[str, float]

    def to_reading(self) -> dict[str, Any]:
        """Its numbers and arrays by name, as the cache keeps them."""
        fields = {name: value for name, value in vars(self).items() if name != "curves"}
        return fields | {_CURVE + name: value for name, value in self.curves.items()}

    @classmethod
    def from_reading(cls, reading: Mapping[str, Any]) -> Self:
        names = [name for name in reading if name.startswith(_CURVE)]
        fields = {name: value for name, value in reading.items() if name not in names}
        return cls(**fields, curves={n.removeprefix(_CURVE): float(reading[n]) for n in names})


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


@dataclass(frozen=True, eq=False, kw_only=True)
class Scorer(ABC):
    """Scores snapshots by a criterion, always on the same rows of the probe.

    Attributes:
        probe: What is known about the rows.
        criterion: The metric, and which way it is better.
        kind: What of the probe it goes by.
        title: The metric's name in the middle of a sentence.
        meaning: How to read the metric's curve.
        chance: The value of an encoder that knows nothing.
        examples: How many rows, or queries with an answer, there were to draw `rows` from.
        rows: The rows of a snapshot that it reads, in increasing order.
        units: For each row that is scored, a code from 0 up that dependent rows share.
        queries: How many queries are among `rows`, in a retrieval probe.
        documents: How many distinct documents are.
        classes: The names of the classes among those rows, if there are classes.
        codes: Each row's place in `classes`, if there are.
    """

    probe: Probe
    criterion: Criterion
    kind: Literal["retrieval", "labels", "views"]
    title: str
    meaning: str
    chance: float
    examples: int
    rows: Ints
    units: Ints
    queries: int | None = None
    documents: int | None = None
    classes: tuple[str, ...] = ()
    codes: Ints | None = None

    @property
    def name(self) -> str:
        """The name of the metric and of its curve."""
        return self.criterion.metric or ""

    @property
    def independent(self) -> int:
        """How many independent examples a score rests on."""
        return int(self.units.max()) + 1

    @property
    @abstractmethod
    def halfway(self) -> float:
        """Midway between chance and a perfect score. A model that is worse counts as untrained."""

    @abstractmethod
    def score(self, z: Floats) -> Score:
        """Score a whole N×d snapshot, which must be finite."""

    def change(self, before: Score, after: Score) -> Difference:
        """How the score changed between two snapshots that were not picked for their scores."""
        error = float(np.linalg.norm(after.influence - before.influence))
        return Difference.of(after.value - before.value, NORMAL_95 * error, self.criterion.sign)

    def losers(self, before: Score, after: Score, most: int | None = 20) -> list[RowChange]:
        """The rows that got worse, worst first. Swap the scores for those that got better."""
        losses = np.nan_to_num(self.criterion.sign * (after.by_row - before.by_row))
        order = np.argsort(-losses, kind="stable")[: np.count_nonzero(losses > SMALLEST_LOSS)]
        changes = []
        for place in order[:most].tolist():
            row, rival = int(self.rows[place]), int(after.rivals[place])
            # The values are stored in float32, whose further digits mean nothing.
            first, second = (round(float(score.by_row[place]), 6) for score in (before, after))
            outranking = (None, None) if rival < 0 else (self._rival_name(rival), rival)
            name, answer = row_name(row, self.probe), self._answer(row)
            changes.append(RowChange(row, name, first, second, answer, *outranking))
        return changes

    def quantity(self, curve: str) -> Quantity:
        """How to show one of a score's curves."""
        title = self.title[0].upper() + self.title[1:]
        family, meaning = title, self.meaning
        if self.probe.trained_on:
            family += " on training data"
            meaning += " The probe is training data, so this says nothing of unseen data."
        if band := _BANDS.get(curve.removeprefix(f"{self.name}_")):
            return Quantity(f"{title}, {band}", meaning, family, band, role=Role.CONTEXT)
        better = -self.criterion.sign
        return Quantity(title, meaning, family, curve, better, Role.SCORE, watched=True)

    @abstractmethod
    def _answer(self, row: int) -> str | None:
        """What is right for a row of the snapshot."""

    def _rival_name(self, row: int) -> str:
        return row_name(row, self.probe)

    def _pooled(self, value: float, influence: Floats) -> tuple[float, float, Floats]:
        """The interval of a value in 0 to 1, and the influence of units from that of rows."""
        sums = np.bincount(self.units, influence) / len(influence)
        sums = (sums * (len(sums) / max(len(sums) - 1, 1)) ** 0.5).round(DECIMALS)
        radius = NORMAL_95 * float(np.linalg.norm(sums))
        return max(value - radius, 0.0), min(value + radius, 1.0), sums.astype(np.float32)


def row_name(row: int, probe: Probe) -> str:
    """A row's id, or else its number among the queries, the documents or all rows."""
    if probe.ids is not None:
        return probe.ids[row]
    if probe.retrieval is None:
        return f"row {row}"
    queries = probe.retrieval.queries
    return f"query {row}" if row < queries else f"document {row - queries}"
