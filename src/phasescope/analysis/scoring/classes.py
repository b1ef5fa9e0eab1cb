"""The scorer of a probe with labels or with groups of views."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from phasescope.analysis.metrics import Reading
from phasescope.analysis.sample import example_rows
from phasescope.analysis.scoring.class_metrics import (
    CLASS_METRICS,
    NEGATIVES,
    ClassMetric,
    Compared,
)
from phasescope.analysis.scoring.scorer import Rating, Score, Scorer
from phasescope.analysis.scoring.vectors import Vectors
from phasescope.core.arrays import Floats, Ints
from phasescope.core.criterion import Criterion
from phasescope.core.probe import Labels, Probe
from phasescope.risk.estimate import RowRisks
from phasescope.risk.sample import Classes, NoTupleError
from phasescope.risk.zero_one import row_risks

ROWS_A_CLASS = 5  # If the classes cannot all keep this many rows, some are left out whole.


@dataclass(frozen=True, eq=False, kw_only=True)
class ClassScorer(Scorer):
    """Scores rows by their classes, or by their groups of views, with all metrics of that kind.

    Attributes:
        sample: The rows that are scored.
        tuples: Their classes.
        whole_classes: Whether classes were drawn whole, so that each is one independent example.
    """

    sample: Ints
    tuples: Classes
    whole_classes: bool

    @staticmethod
    def definition_of(name: str) -> ClassMetric | None:
        return CLASS_METRICS.get(name)

    @property
    def rows(self) -> Ints:
        return self.sample

    @property
    def units(self) -> Ints:
        return self.tuples.codes if self.whole_classes else self.tuples.units

    @cached_property
    def chance(self) -> float:
        return CLASS_METRICS[self.name].chance(self.tuples)

    @property
    def companion(self) -> str | None:
        return CLASS_METRICS[self.name].companion

    def measure(self, z: Floats) -> Reading:
        compared = self._compared(z)
        reading = dict(_by_class(compared.risks)) if self.classes else {}
        for name in (self.name, *(other.name for other in self._others)):
            value, influence, by_row, rivals = CLASS_METRICS[name].rate(compared)
            rivals = np.where(rivals < 0, -1, self.rows[rivals]).astype(np.int32)
            small = Rating(value, influence.astype(np.float32), by_row.astype(np.float32), rivals)
            reading |= {f"{name} {field}": part for field, part in small._asdict().items()}
        return reading

    def on_rows(self, count: int, most: int) -> "ClassScorer":
        """The scorer of at most `most` of a labelled probe's `count` rows."""
        assert self.probe.labels is not None
        rows = example_rows(self.probe, count)
        return label_scorer(self.probe, self.probe.labels, rows, most, self.criterion) or self

    def measure_classes(self, z: Floats) -> Reading:
        """Only the part of `measure` that gives each class's risk."""
        return _by_class(row_risks(self._compared(z).similar, self.tuples, influence=False))

    def score_of(self, reading: Reading) -> Score:
        own = self._own_score(reading)
        for other in self._others:
            own.curves.update(other._own_score(reading).curves)
        return own

    @cached_property
    def _others(self) -> "list[ClassScorer]":
        """The scorers of the same rows by the other metrics of this kind."""
        alike = (name for name, metric in CLASS_METRICS.items() if metric.kind == self.kind)
        return [self.by(metric=name) for name in alike if name != self.name]

    def _compared(self, z: Floats) -> Compared:
        return Compared(Vectors(z[self.rows], self.criterion), self.tuples, self.units)

    def _own_score(self, reading: Reading) -> Score:
        rating = Rating(*(reading[f"{self.name} {field}"] for field in Rating._fields))
        by_class = {key: reading[key] for key in ("by_class", "class_influence") if key in reading}
        return self._score(rating, {f"{self.name}_chance": self.chance}, **by_class)

    def _answer(self, place: int) -> str | None:
        return self.classes[self.tuples.codes[place]] if self.classes else None

    def _rival_name(self, row: int) -> str:
        label = self._answer(int(np.searchsorted(self.rows, row)))
        return super()._rival_name(row) + ("" if label is None else f" (class {label})")


def _by_class(risks: RowRisks) -> Reading:
    """Each class's risk, and what each row adds to the error of its own class's."""
    codes, by_class = risks.classes.codes, risks.estimate().by_class
    within = np.nan_to_num(risks.as_anchor + risks.as_positive - 2 * by_class[codes])
    influence = within / risks.classes.counts[codes]
    return {"by_class": by_class, "class_influence": influence.astype(np.float32)}


def label_scorer(
    probe: Probe, labels: Labels, examples: Ints, most: int, criterion: Criterion
) -> ClassScorer | None:
    """The scorer of at most `most` of the rows `examples`, or None if they hold no tuple."""
    # Views of one thing are not independent, and would be each other's easiest positives.
    first_views = np.unique(probe.owners(len(labels))[examples], return_index=True)[1]
    examples = examples[np.sort(first_views)]
    rows, some_classes = _sample(labels.codes, examples, most, ROWS_A_CLASS)
    if (tuples := _tuples(labels, rows)) is None:
        return None
    return ClassScorer(
        probe=probe,
        criterion=criterion,
        examples=len(examples),
        classes=tuples.names,
        codes=tuples.codes,
        sample=rows,
        tuples=tuples,
        whole_classes=some_classes,
    )


def group_scorer(
    probe: Probe, groups: Ints, examples: Ints, most: int, criterion: Criterion
) -> ClassScorer | None:
    """The scorer with each group as a class, or None if the groups hold no tuple."""
    views = Labels.of(groups)
    rows, _ = _sample(views.codes, examples, most, 2)
    if (tuples := _tuples(views, rows)) is None:
        return None
    return ClassScorer(
        probe=probe,
        criterion=criterion,
        examples=len(examples),
        sample=rows,
        tuples=tuples,
        whole_classes=True,
    )


def _tuples(labels: Labels, rows: Ints) -> Classes | None:
    try:
        return Classes.of(labels.take(rows), NEGATIVES)
    except NoTupleError:
        return None


def _sample(codes: Ints, rows: Ints, most: int, fewest: int) -> tuple[Ints, bool]:
    """At most `most` of `rows` with a fixed seed, and whether whole classes were left out.

    Every class that is taken keeps `fewest` rows if it has them, and otherwise keeps its share.
    """
    if len(rows) <= most:
        return rows, False
    random = np.random.default_rng(0)
    rows = random.permutation(rows)
    rows = rows[np.argsort(codes[rows], kind="stable")]
    sizes = np.unique(codes[rows], return_counts=True)[1]
    ranks = np.arange(len(rows)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    # Classes come in random order, and those with no positive come last.
    turns = np.repeat(random.random(len(sizes)) + (sizes == 1), sizes)
    later = (ranks + 0.5) / np.repeat(sizes, sizes)
    essential = (ranks < fewest) & (turns < 1)
    order = np.argsort(np.where(essential, turns - 1, np.where(turns < 1, later, turns - 1)))
    return np.sort(rows[order[:most]]), bool(essential.sum() > most)
