"""The scores of a probe with labels or with groups of views: neighbour accuracy and the risk."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from phasescope.analysis.metrics import Reading
from phasescope.analysis.sample import example_rows
from phasescope.analysis.scoring.ranks import nearest
from phasescope.analysis.scoring.scorer import Score, Scorer
from phasescope.analysis.scoring.vectors import Vectors
from phasescope.core.arrays import Floats, Ints
from phasescope.core.criterion import Criterion
from phasescope.core.probe import Labels, Probe
from phasescope.risk.sample import Classes, NoTupleError
from phasescope.risk.zero_one import nearness, products, row_risks, similarities

NEGATIVES = 5
ROWS_A_CLASS = 5  # If the classes cannot all keep this many rows, some are left out whole.
VOTERS = 20
TEMPERATURE = 0.05  # A neighbour's vote weighs exp(cosine / TEMPERATURE).
# The jackknife counts the chance of two rows meeting twice, once for each, which this allows for.
AS_VOTER = 0.5**0.5

ACCURACY = "neighbour_accuracy"


@dataclass(frozen=True, eq=False, kw_only=True)
class ClassScorer(Scorer):
    """Scores rows by their classes, or by their groups of views.

    The risk is how often one of k rows from other classes is as close to a row as one of its own.
    It counts every classmate, however far. Neighbour accuracy counts only the nearest rows, as a
    kNN classifier does, and so it barely sees two classes merge.

    Attributes:
        sample: The rows that are scored.
        tuples: Their classes.
        whole_classes: Whether classes were drawn whole, so that each is one independent example.
    """

    sample: Ints
    tuples: Classes
    whole_classes: bool

    @property
    def rows(self) -> Ints:
        return self.sample

    @property
    def units(self) -> Ints:
        return self.tuples.codes if self.whole_classes else self.tuples.units

    @cached_property
    def chance(self) -> float:
        if self.name != ACCURACY:
            return NEGATIVES / (NEGATIVES + 1)
        classmates = self.tuples.counts[self.tuples.codes] - 1
        return float(classmates[classmates > 0].mean() / (len(classmates) - 1))

    @property
    def companion(self) -> str | None:
        return {ACCURACY: "risk", "risk": ACCURACY}.get(self.name)

    def measure(self, z: Floats) -> Reading:
        vectors = Vectors(z[self.rows], self.criterion)
        return self._risks(vectors) | (self._votes(vectors) if self.classes else {})

    def on_rows(self, count: int, most: int) -> "ClassScorer":
        """The scorer of at most `most` of a labelled probe's `count` rows."""
        assert self.probe.labels is not None
        rows = example_rows(self.probe, count)
        return label_scorer(self.probe, self.probe.labels, rows, most, self.criterion) or self

    def measure_classes(self, z: Floats) -> Reading:
        """Only the part of `measure` that gives each class's risk."""
        risks = self._risks(Vectors(z[self.rows], self.criterion))
        return {name: risks[name] for name in ("by_class", "class_influence")}

    def score_of(self, reading: Reading) -> Score:
        own = self._own_score(reading)
        if self._other is not None:
            own.curves.update(self._other._own_score(reading).curves)
        return own

    @cached_property
    def _other(self) -> "ClassScorer | None":
        return self.by(metric=self.companion) if self.companion else None

    def _own_score(self, reading: Reading) -> Score:
        part = "vote" if self.name == ACCURACY else "risk"
        return self._score(
            float(reading[part]),
            reading[f"{part}_influence"],
            reading[f"{part}_by_row"],
            reading[f"{part}_rivals"],
            {f"{self.name}_chance": self.chance},
            by_class=reading["by_class"],
            class_influence=reading["class_influence"],
        )

    def _risks(self, vectors: Vectors) -> dict[str, Floats | Ints | float]:
        compare = {"euclidean": nearness, "dot": products}.get(
            self.criterion.similarity or "", similarities
        )
        codes, shown = self.tuples.codes, slice(None if self.classes else 0)
        parts = row_risks(compare(vectors.shipped(np.arange(len(codes)))), self.tuples)
        value, by_class, influence, _ = parts.estimate()
        within = np.nan_to_num(parts.as_anchor + parts.as_positive - 2 * by_class[codes])
        return {
            "risk": value,
            "risk_influence": np.asarray(influence, np.float32),
            "risk_by_row": parts.as_anchor.astype(np.float32),
            "risk_rivals": self._rows_of(parts.rivals),
            "by_class": by_class[shown],
            "class_influence": (within / self.tuples.counts[codes]).astype(np.float32)[shown],
        }

    def _votes(self, vectors: Vectors) -> dict[str, Floats | Ints | float]:
        """Each row's Σ w·[same class] / Σ w over its nearest rows, with w = exp(similarity/T).

        A row is also a voter, so its influence includes what the others' shares would lose without
        it, when the next nearest row takes its place. That is the jackknife.
        """
        codes, count = self.tuples.codes, len(self.rows)
        everyone = np.arange(count)
        near, similar = nearest(vectors, everyone, everyone, min(VOTERS + 1, count - 1))
        # More voters than a row has classmates would outvote a perfect encoder.
        classmates = self.tuples.counts[codes] - 1
        voters = np.clip(classmates, 1, near.shape[1] - 1)[:, None]
        # The floor keeps a vote from vanishing where its nearest voter is taken out.
        weights = np.exp(np.maximum((similar - similar[:, :1]) / TEMPERATURE, -20.0))
        agree, votes = codes[near] == codes[:, None], np.arange(near.shape[1]) < voters

        def total_and_without_each(parts: Floats) -> tuple[Floats, Floats]:
            total = np.sum(parts * votes, axis=1, keepdims=True)
            return total, total - parts * votes + np.take_along_axis(parts, voters, axis=1)

        (own, own_without), (cast, cast_without) = map(
            total_and_without_each, (weights * agree, weights)
        )
        shares, rated = (own / cast)[:, 0], classmates > 0
        value = float(shares[rated].mean())
        # Rows of one unit come and go together, so their votes for each other are their own.
        counted = votes & rated[:, None] & (self.units[near] != self.units[:, None])
        effects = (own / cast - own_without / cast_without)[counted]
        influence = (shares - value) * rated + AS_VOTER * np.bincount(near[counted], effects, count)
        wrong = votes & ~agree
        rivals = np.where(wrong.any(axis=1), near[everyone, wrong.argmax(axis=1)], -1)
        return {
            "vote": value,
            "vote_influence": ((influence - influence.mean()) / rated.mean()).astype(np.float32),
            "vote_by_row": np.where(rated, shares, np.nan).astype(np.float32),
            "vote_rivals": self._rows_of(rivals),
        }

    def _rows_of(self, places: Ints) -> Ints:
        return np.where(places < 0, -1, self.rows[places]).astype(np.int32)

    def _answer(self, place: int) -> str | None:
        return self.classes[self.tuples.codes[place]] if self.classes else None

    def _rival_name(self, row: int) -> str:
        label = self._answer(int(np.searchsorted(self.rows, row)))
        return super()._rival_name(row) + ("" if label is None else f" (class {label})")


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
