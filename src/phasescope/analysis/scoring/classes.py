"""The contrastive risk as a measure of quality, for a probe with labels or with groups of views."""

from dataclasses import dataclass

import numpy as np

from phasescope.analysis.scoring.scorer import Score, Scorer
from phasescope.core.arrays import Floats, Ints
from phasescope.core.criterion import Criterion
from phasescope.core.probe import Labels, Probe
from phasescope.risk.sample import Classes, NoTupleError
from phasescope.risk.zero_one import nearness, row_risks, similarities

NEGATIVES = 5
ROWS_A_CLASS = 5  # If the classes cannot all keep this many rows, some are left out whole.

_RIVALS = "How often one of 5 rows from other {} is as close as {}. Lower is better. "


@dataclass(frozen=True, eq=False, kw_only=True)
class RiskScorer(Scorer):
    """How often one of k rows from other classes is as close to a row as one of its own class."""

    tuples: Classes

    @property
    def halfway(self) -> float:
        return self.chance / 2

    def score(self, z: Floats) -> Score:
        codes = self.tuples.codes
        compare = similarities if self.criterion.similarity == "cosine" else nearness
        parts = row_risks(compare(z[self.rows]), self.tuples)
        value, by_class, influence, _ = parts.estimate()
        within = np.nan_to_num(parts.as_anchor + parts.as_positive - 2 * by_class[codes])
        low, high, pooled = self._pooled(value, influence)
        ends = {"": value, "_low": low, "_high": high, "_chance": self.chance}
        shown = slice(None if self.classes else 0)
        return Score(
            value,
            low,
            high,
            pooled,
            by_row=parts.as_anchor.astype(np.float32),
            rivals=np.where(parts.rivals < 0, -1, self.rows[parts.rivals]).astype(np.int32),
            by_class=by_class[shown],
            class_influence=(within / self.tuples.counts[codes]).astype(np.float32)[shown],
            curves={self.name + ending: number for ending, number in ends.items()},
        )

    def _answer(self, row: int) -> str | None:
        labels = self.probe.labels
        return labels.names[labels.codes[row]] if self.classes and labels else None

    def _rival_name(self, row: int) -> str:
        return super()._rival_name(row) + (f" (class {self._answer(row)})" if self.classes else "")


def label_scorer(probe: Probe, labels: Labels, examples: Ints, most: int) -> RiskScorer | None:
    """The risk of at most `most` of the rows `examples`, or None if they hold no tuple."""
    # Views of one thing are not independent, and would be each other's easiest positives.
    first_views = np.unique(probe.owners(len(labels))[examples], return_index=True)[1]
    examples = examples[np.sort(first_views)]
    rows, some_classes = _sample(labels.codes, examples, most, ROWS_A_CLASS)
    if (tuples := _tuples(labels, rows)) is None:
        return None
    units = tuples.codes if some_classes else tuples.units
    return RiskScorer(
        probe=probe,
        criterion=Criterion.by("default", metric="risk", better="lower", similarity="cosine"),
        kind="labels",
        title="contrastive risk",
        meaning=_RIVALS.format("classes", "a row of the same class")
        + "It is not downstream accuracy.",
        chance=NEGATIVES / (NEGATIVES + 1),
        examples=len(examples),
        rows=rows,
        units=units,
        classes=tuples.names,
        codes=tuples.codes,
        tuples=tuples,
    )


def group_scorer(probe: Probe, groups: Ints, examples: Ints, most: int) -> RiskScorer | None:
    """The risk with each group as a class, or None if the groups hold no tuple."""
    views = Labels.of(groups)
    rows, _ = _sample(views.codes, examples, most, 2)
    if (tuples := _tuples(views, rows)) is None:
        return None
    return RiskScorer(
        probe=probe,
        criterion=Criterion.by(
            "default", metric="pair_risk", better="lower", similarity=probe.distance
        ),
        kind="views",
        title="risk on pairs of views",
        meaning=_RIVALS.format("groups", "another view of the same thing")
        + "It is the training objective, and no downstream score.",
        chance=NEGATIVES / (NEGATIVES + 1),
        examples=len(examples),
        rows=rows,
        units=tuples.codes,
        tuples=tuples,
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
