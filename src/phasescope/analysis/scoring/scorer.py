"""The scorer of a probe, and the score that it gives one snapshot."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from phasescope.analysis.curves import Quantity, Role
from phasescope.analysis.metrics import Reading
from phasescope.core.arrays import Floats, Ints
from phasescope.core.criterion import Criterion, Direction
from phasescope.core.difference import ALPHA, MARGIN, NORMAL_95, Difference
from phasescope.core.probe import Probe
from phasescope.risk.estimate import DECIMALS, gamma_interval

Kind = Literal["retrieval", "pairs", "labels", "views"]
Limit = Literal["ceiling", "floor"]

NEAR_PERFECT = 2  # A score within this many margins of a perfect one has no room to show a gain.
SMALLEST_LOSS = 1e-4  # Less than this may be rounding.

_BANDS = {"low": "lower limit", "high": "upper limit", "chance": "chance"}


@dataclass(frozen=True, kw_only=True)
class Definition:
    """The words for a metric. Each scorer's own subclass adds how the metric is computed.

    Attributes:
        kind: What it needs of the probe.
        title: Its name in the middle of a sentence.
        meaning: How to read its curve.
        better: Which way is better.
        lowest: The lowest value that it can have. The highest is 1.
    """

    kind: Kind
    title: str
    meaning: str
    better: Direction = "higher"
    lowest: float = 0.0


class Rating(NamedTuple):
    """What a metric makes of one snapshot, with a value for each of the scorer's R rows.

    Attributes:
        value: The metric.
        influence: To first order, the value errs by the mean of these. For a plain mean over the
            rows, they are each row's value minus that mean.
        by_row: The value of each row by itself; NaN for a row that has none.
        rivals: Each row's highest wrong answer, as a row of the snapshot; −1 if it has none.
    """

    value: float
    influence: Floats
    by_row: Floats
    rivals: Ints


@dataclass(frozen=True, eq=False)
class Score:
    """The quality of one snapshot.

    Attributes:
        value: The criterion's metric.
        low: The lower end of its approximate 95% interval.
        high: The upper end.
        influence: What each independent part of the probe adds to the error of the value. Its
            length is the standard error, and two scores' difference has the difference of theirs.
        by_row: The value of each of `Scorer.rows` by itself; NaN for a row that has none.
        rivals: For each of those rows, the wrong answer that ranks highest, as a row of the
            snapshot; −1 where the right answers all rank above it.
        curves: The values to draw over time, by name.
        by_class: The risk of each of `Scorer.classes`; NaN for a class with one row.
        class_influence: What each row adds to the error of its own class's risk.
        ranks: In retrieval, the rank of each row's first right answer.
    """

    value: float
    low: float
    high: float
    influence: Floats
    by_row: Floats
    rivals: Ints
    curves: dict[str, float]
    by_class: Floats = field(default_factory=lambda: np.empty(0))
    class_influence: Floats = field(default_factory=lambda: np.empty(0))
    ranks: Ints | None = None


class RowChange(NamedTuple):
    """One row's own value of the metric at two snapshots.

    Attributes:
        row: Its row in a snapshot.
        name: Its id, or "row 17".
        before: Its value at the first snapshot.
        after: Its value at the second.
        answer: What is right for it: its document, class or partner. None for a group of views.
        outranked_by: The wrong answer that ranks highest at the second snapshot: a document, or
            a row of another class, with that class in brackets.
        outranked_by_row: The row of that wrong answer.
        rank_before: In retrieval, the rank of its first right answer at the first snapshot.
        rank_after: That rank at the second.
    """

    row: int
    name: str
    before: float
    after: float
    answer: str | None
    outranked_by: str | None
    outranked_by_row: int | None
    rank_before: int | None = None
    rank_after: int | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Scorer(ABC):
    """Scores snapshots by a criterion, always on the same rows of the probe.

    The costly part, `measure`, is the same for all metrics of one kind, so it is what is cached.

    Attributes:
        probe: What is known about the rows.
        criterion: Its metric, direction, similarity and precision are all settled.
        examples: How many rows, pairs, or queries with an answer there were to draw from.
        queries: How many queries are scored, in a retrieval probe.
        documents: Among how many distinct documents.
        classes: The names of the classes among `rows`, if there are classes.
        codes: Each row's place in `classes`, if there are.
    """

    probe: Probe
    criterion: Criterion
    examples: int
    queries: int | None = None
    documents: int | None = None
    classes: tuple[str, ...] = ()
    codes: Ints | None = None

    @staticmethod
    @abstractmethod
    def definition_of(name: str) -> Definition | None:
        """The metric of this name, if it is one that this class computes."""

    @property
    def name(self) -> str:
        """The name of the metric and of its curve."""
        return self.criterion.metric or ""

    @property
    def kind(self) -> Kind:
        """What of the probe it goes by."""
        return self._defined(self.name).kind

    @property
    def title(self) -> str:
        """The metric's name in the middle of a sentence."""
        return self._defined(self.name).title

    @property
    def key(self) -> str:
        """What `measure` depends on, besides the probe and the snapshot."""
        criterion = self.criterion
        return f"{self.kind} {criterion.similarity} {criterion.truncate_dim} {criterion.precision}"

    @property
    @abstractmethod
    def rows(self) -> Ints:
        """The rows of a snapshot that get a value of their own."""

    @property
    @abstractmethod
    def units(self) -> Ints:
        """For each of `rows`, a code from 0 up that dependent rows share."""

    @property
    def answers(self) -> Ints | None:
        """For each of `rows`, the row that is right for it, where one row is."""
        return None

    @property
    def independent(self) -> int:
        """How many independent examples a score rests on."""
        return int(self.units.max()) + 1

    @property
    @abstractmethod
    def chance(self) -> float:
        """The value of an encoder that knows nothing."""

    @property
    def perfect(self) -> float:
        """The best value that there can be."""
        return 0.0 if self.criterion.better == "lower" else 1.0

    @property
    def halfway(self) -> float:
        """Midway between chance and a perfect score. A model that is worse counts as untrained."""
        return (self.chance + self.perfect) / 2

    @property
    def margin(self) -> float:
        """The smallest difference that matters. Precision@100 may never get above 0.01."""
        return MARGIN * (self.perfect or 1)

    @property
    def companion(self) -> str | None:
        """Another metric from the same reading, which shows what this one may miss."""
        return None

    @abstractmethod
    def measure(self, z: Floats) -> Reading:
        """The arrays from which the scores of a whole, finite N×d snapshot follow."""

    @abstractmethod
    def score_of(self, reading: Reading) -> Score:
        """The score of the snapshot that has this reading."""

    def score(self, z: Floats) -> Score:
        """Score a whole N×d snapshot, which must be finite."""
        return self.score_of(self.measure(z))

    def by(self, **choices: Any) -> Self:
        """The scorer of the same rows with other choices, such as another metric of its kind."""
        criterion = replace(self.criterion, **choices)
        better = self._defined(criterion.metric or "").better
        return replace(self, criterion=replace(criterion, better=better))

    def limit(self, score: Score) -> Limit | None:
        """Whether a score is all but perfect, or cannot be told from chance."""
        if abs(score.value - self.perfect) <= NEAR_PERFECT * self.margin:
            return "ceiling"
        worst = score.high if self.criterion.better == "lower" else score.low
        is_floor = self.criterion.sign * (worst - self.chance) > -self.margin
        return "floor" if is_floor else None

    def change(self, before: Score, after: Score) -> Difference:
        """How the score changed between two snapshots that were not picked for their scores."""
        radius = NORMAL_95 * float(np.linalg.norm(after.influence - before.influence))
        return Difference.of(after.value - before.value, radius, self.criterion.sign, self.margin)

    def losers(self, before: Score, after: Score, most: int | None = 20) -> list[RowChange]:
        """The rows that got worse, worst first. Swap the scores for those that got better."""
        losses = np.nan_to_num(self.criterion.sign * (after.by_row - before.by_row))
        order = np.argsort(-losses, kind="stable")[: np.count_nonzero(losses > SMALLEST_LOSS)]
        changes = []
        for place in order[:most].tolist():
            row, rival = int(self.rows[place]), int(after.rivals[place])
            # The values are stored in float32, whose further digits mean nothing.
            first, second = (round(float(score.by_row[place]), 6) for score in (before, after))
            was, now = (None if s.ranks is None else int(s.ranks[place]) for s in (before, after))
            other, by = (None, None) if rival < 0 else (self._rival_name(rival), rival)
            name, answer = row_name(row, self.probe), self._answer(place)
            changes.append(RowChange(row, name, first, second, answer, other, by, was, now))
        return changes

    def quantity(self, curve: str) -> Quantity:
        """How to show one of a score's curves."""
        name, band = curve, None
        if self.definition_of(curve) is None:
            name, _, band = curve.rpartition("_")
        metric = self._defined(name)
        title, meaning, sign = metric.title, metric.meaning, 1 if metric.better == "higher" else -1
        family = title = title if title.startswith("nDCG") else title[0].upper() + title[1:]
        if self.probe.trained_on:
            family += " on training data"
            meaning += " The probe is training data, so this says nothing of unseen data."
        if band:
            member = _BANDS[band]
            return Quantity(f"{title}, {member}", meaning, family, member, role=Role.CONTEXT)
        return Quantity(title, meaning, family, curve, sign, Role.SCORE, watched=True)

    def _answer(self, place: int) -> str | None:
        """What is right for one of `rows`."""
        return None if self.answers is None else row_name(int(self.answers[place]), self.probe)

    def _rival_name(self, row: int) -> str:
        return row_name(row, self.probe)

    def _defined(self, name: str) -> Definition:
        definition = self.definition_of(name)
        assert definition is not None
        return definition

    def _score(self, rating: Rating, curves: Mapping[str, float], **further: Any) -> Score:
        """A rating with its interval, and with these curves beside its own."""
        value, lowest = float(rating.value), self._defined(self.name).lowest
        sums = np.bincount(self.units, rating.influence) / len(rating.influence)
        sums = (sums * (len(sums) / max(len(sums) - 1, 1)) ** 0.5).round(DECIMALS)
        # The interval is that of the shortfall from a perfect score, which a few rows may make up.
        sign, error = self.criterion.sign, float(np.linalg.norm(sums))
        shortfall, at_chance = sign * (value - self.perfect), sign * (self.chance - self.perfect)
        ends = gamma_interval(shortfall, error, at_chance, len(sums), ALPHA)
        low, high = sorted(min(max(self.perfect + sign * end, lowest), 1.0) for end in ends)
        curves = {self.name: value, f"{self.name}_low": low, f"{self.name}_high": high, **curves}
        influence, by_row = sums.astype(np.float32), rating.by_row.astype(np.float32)
        return Score(value, low, high, influence, by_row, rating.rivals, curves, **further)


def row_name(row: int, probe: Probe) -> str:
    """A row's id, or else its number among the queries, the documents or all rows."""
    if probe.ids is not None and not probe.anonymous:
        return probe.ids[row]
    if probe.retrieval is None:
        return f"row {row}"
    queries = probe.retrieval.queries
    return f"query {row}" if row < queries else f"document {row - queries}"
