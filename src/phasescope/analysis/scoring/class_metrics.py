"""The metrics of a probe with labels or with groups of views: neighbour accuracy and the risk.

The risk is how often one of k rows from other classes is as close to a row as one of its own. It
counts every classmate, however far. Neighbour accuracy counts only the nearest rows, as a kNN
classifier does, and so it barely sees two classes merge.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from phasescope.analysis.scoring.ranks import nearest, nearest_among
from phasescope.analysis.scoring.scorer import Definition, Rating
from phasescope.analysis.scoring.vectors import Vectors
from phasescope.core.arrays import Floats, Ints
from phasescope.risk import zero_one
from phasescope.risk.estimate import RowRisks
from phasescope.risk.loss import TupleLoss
from phasescope.risk.sample import Classes

NEGATIVES = 5
VOTERS = 20
TEMPERATURE = 0.05  # A neighbour's vote weighs exp(cosine / TEMPERATURE).
# The jackknife counts the chance of two rows meeting twice, once for each, which this allows for.
AS_VOTER = 0.5**0.5


@dataclass(frozen=True, eq=False)
class Compared:
    """The N scored rows of one snapshot, and the costly things about them that metrics share.

    Attributes:
        units: For each row, a code that dependent rows share.
    """

    vectors: Vectors
    classes: Classes
    units: Ints

    @cached_property
    def similar(self) -> zero_one.Similarities:
        """Of every row to every other."""
        compare = {"euclidean": zero_one.nearness, "dot": zero_one.products}.get(
            self.vectors.similarity or "", zero_one.cosines
        )
        return compare(self.vectors.shipped(np.arange(len(self.classes))))

    @cached_property
    def risks(self) -> RowRisks:
        return zero_one.row_risks(self.similar, self.classes)

    def nearest(self, k: int) -> tuple[Ints, Floats]:
        """Each row's k nearest others, nearest first, and their similarities as in `Vectors`."""
        if self.vectors.similarity == "cosine":  # For the others, `similar` is on another scale.
            similar = self.similar
            return nearest_among(lambda rows: similar.of(rows, similar.reach), len(self.classes), k)
        everyone = np.arange(len(self.classes))
        return nearest(self.vectors, everyone, everyone, k)


@dataclass(frozen=True, kw_only=True)
class ClassMetric(Definition):
    """A metric of classes, or of groups of views, which then stand for classes.

    Attributes:
        rate: Rates one snapshot. Its rivals are places among the scored rows.
        chance: The value of an encoder that knows nothing.
        companion: Another metric of its kind, which shows what this one may miss.
    """

    rate: Callable[[Compared], Rating]
    chance: Callable[[Classes], float]
    companion: str | None = None


def _risk(compared: Compared) -> Rating:
    risks = compared.risks
    estimate = risks.estimate()
    return Rating(estimate.value, estimate.influence, risks.as_anchor, risks.rivals)


def _risk_by_chance(classes: Classes) -> float:
    return TupleLoss("zero-one").chance(classes.k)


def _vote(compared: Compared) -> Rating:
    """Each row's Σ w·[same class] / Σ w over its nearest rows, with w = exp(similarity/T).

    A row is also a voter, so its influence includes what the others' shares would lose without it,
    when the next nearest row takes its place. That is the jackknife.
    """
    codes, units, count = compared.classes.codes, compared.units, len(compared.classes)
    near, similar = compared.nearest(min(VOTERS + 1, count - 1))
    # More voters than a row has classmates would outvote a perfect encoder.
    classmates = compared.classes.counts[codes] - 1
    voters = np.clip(classmates, 1, near.shape[1] - 1)[:, None]
    # The floor keeps a vote from vanishing where its nearest voter is taken out.
    weights = np.exp(np.maximum((similar - similar[:, :1]) / TEMPERATURE, -20.0))
    agree, votes = codes[near] == codes[:, None], np.arange(near.shape[1]) < voters

    def total_and_without_each(parts: Floats) -> tuple[Floats, Floats]:
        total = np.sum(parts * votes, axis=1, keepdims=True)
        return total, total - parts * votes + np.take_along_axis(parts, voters, axis=1)

    own, own_without = total_and_without_each(weights * agree)
    cast, cast_without = total_and_without_each(weights)
    shares, rated = (own / cast)[:, 0], classmates > 0
    value = float(shares[rated].mean())
    # Rows of one unit come and go together, so their votes for each other are their own.
    counted = votes & rated[:, None] & (units[near] != units[:, None])
    effects = (own / cast - own_without / cast_without)[counted]
    influence = (shares - value) * rated + AS_VOTER * np.bincount(near[counted], effects, count)
    influence = (influence - influence.mean()) / rated.mean()
    wrong = votes & ~agree
    rivals = np.where(wrong.any(axis=1), near[np.arange(count), wrong.argmax(axis=1)], -1)
    return Rating(value, influence, np.where(rated, shares, np.nan), rivals)


def _vote_by_chance(classes: Classes) -> float:
    classmates = classes.counts[classes.codes] - 1
    return float(classmates[classmates > 0].mean() / (len(classmates) - 1))


CLASS_METRICS = {
    "neighbour_accuracy": ClassMetric(
        kind="labels",
        title="neighbour accuracy",
        meaning=f"The share of its {VOTERS} nearest neighbours' vote that a row's own class gets. "
        "1 is perfect.",
        rate=_vote,
        chance=_vote_by_chance,
        companion="risk",
    ),
    "risk": ClassMetric(
        kind="labels",
        title="contrastive risk",
        meaning=f"How often one of {NEGATIVES} rows from other classes is as close as a row of the "
        "same class. Lower is better. It is not downstream accuracy.",
        better="lower",
        rate=_risk,
        chance=_risk_by_chance,
        companion="neighbour_accuracy",
    ),
    "pair_risk": ClassMetric(
        kind="views",
        title="risk on pairs of views",
        meaning=f"How often one of {NEGATIVES} rows from other groups is as close as another view "
        "of the same thing. Lower is better. It is the training objective, and no downstream "
        "score.",
        better="lower",
        rate=_risk,
        chance=_risk_by_chance,
    ),
}
