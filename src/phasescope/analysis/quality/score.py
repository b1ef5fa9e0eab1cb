"""A measure of quality, and what it gives for one snapshot."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal

import numpy as np

from phasescope.core.arrays import Floats, Ints
from phasescope.risk.estimate import DECIMALS

Direction = Literal["higher", "lower"]

NORMAL_95 = 1.959964
FEW_UNITS = 100  # With fewer independent examples, normal intervals cover less than they claim.


@dataclass(frozen=True, eq=False)
class Score:
    """The quality of one snapshot.

    Attributes:
        value: The risk or the mean reciprocal rank.
        low: The lower end of its approximate 95% interval.
        high: The upper end.
        influence: What each independent part of the probe adds to the error of the value. Its
            length is the standard error, and two scores' difference has the difference of theirs.
        by_row: The value of each of `Basis.rows` by itself; NaN for a row that has none.
        rivals: For each of those rows, the wrong answer that ranks highest, as a row of the
            snapshot; −1 where the right answers all rank above it.
        by_class: The risk of each of `Basis.classes`; NaN for a class with one row.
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


@dataclass(frozen=True, eq=False, kw_only=True)
class Measure:
    """What the advice rests on.

    Attributes:
        name: The name of its curve: "mrr", "risk", "pair_risk", or that of a logged curve.
        title: Its name in the middle of a sentence.
        better: Which way is better.
        chance: The value of an encoder that knows nothing, where that is known.
        source: What it is measured on, as in "the probe's 1,000 labelled rows".
        caveat: Sentences on what it cannot show, or "".
        peers: Logged curves of the same kind that had as good a claim to be chosen.
    """

    name: str
    title: str
    better: Direction
    chance: float | None = None
    source: str = ""
    caveat: str = ""
    peers: tuple[str, ...] = ()

    @property
    def noun(self) -> str:
        """Its title as it may follow "the", which a curve's bare name may not."""
        return self.title if self.source else f"logged {self.title}"

    @property
    def sign(self) -> int:
        """The factor that turns a value into a cost, of which less is better."""
        return 1 if self.better == "lower" else -1


@dataclass(frozen=True, eq=False, kw_only=True)
class Basis(Measure, ABC):
    """A measure that is computed from snapshots, always on the same rows of the probe.

    Attributes:
        rows: The rows of a snapshot that it reads, in increasing order.
        units: For each row that is scored, a code from 0 up that dependent rows share.
        classes: The names of the classes among those rows, if the measure has classes.
        codes: Each row's place in `classes`, if it has.
        notes: Sentences on how the probe was understood.
    """

    rows: Ints
    units: Ints
    classes: tuple[str, ...] = ()
    codes: Ints | None = None
    notes: tuple[str, ...] = ()

    @property
    @abstractmethod
    def halfway(self) -> float:
        """Midway between chance and a perfect score. A model that is worse counts as untrained."""

    def score(self, z: Floats) -> Score | None:
        """Score a whole N×d snapshot, or give None if one of `rows` is not finite."""
        points = z[self.rows]
        return self._score(points) if np.isfinite(points).all() else None

    @abstractmethod
    def _score(self, points: Floats) -> Score: ...

    def _pooled(self, value: float, influence: Floats) -> tuple[float, float, Floats]:
        """The interval of a value in 0 to 1, and the influence of units from that of rows."""
        sums = np.bincount(self.units, influence) / len(influence)
        sums = (sums * (len(sums) / max(len(sums) - 1, 1)) ** 0.5).round(DECIMALS)
        radius = NORMAL_95 * float(np.linalg.norm(sums))
        return max(value - radius, 0.0), min(value + radius, 1.0), sums.astype(np.float32)


def caveats(units: Ints, trained_on: bool, first: str = "") -> str:
    """The sentences on what a probe cannot show."""
    sentences = [first] if first else []
    if trained_on:
        sentences.append(
            "The probe is training data, so it measures fit and cannot show overfitting."
        )
    if (count := int(units.max()) + 1) < FEW_UNITS:
        sentences.append(f"It rests on only {count} independent examples, so intervals are rough.")
    return " ".join(sentences)
