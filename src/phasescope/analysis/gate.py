"""Whether a candidate is surely no worse than a reference, up to a margin."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from phasescope.analysis.comparison import rank
from phasescope.analysis.scoring import Scorer, criterion_json
from phasescope.core.arrays import Floats
from phasescope.core.criterion import Criterion
from phasescope.core.difference import NORMAL_95, Difference, rows_needed
from phasescope.core.errors import InputError
from phasescope.core.probe import Probe

GATE_MARGIN = 0.01  # Of the best value that the probe allows, which is 1 for most metrics.


@dataclass(frozen=True, eq=False)
class Check:
    """The candidate against the reference on one probe.

    Attributes:
        name: The probe.
        scorer: What both were judged by.
        margin: The largest loss that is allowed.
        reference: The reference's score.
        difference: From there to the candidate's. None if its embeddings are not finite.
        unseen: The part of the interval's radius that stands for rows which the probe lacks.
    """

    name: str
    scorer: Scorer
    margin: float
    reference: float
    difference: Difference | None
    unseen: float = 0

    @property
    def passed(self) -> bool:
        """Whether the whole interval of the loss lies within the margin."""
        if self.difference is None:
            return False
        return self.difference.most_lost(self.scorer.criterion.sign) <= self.margin

    @property
    def rows_needed(self) -> int | None:
        """Where the interval holds the margin, about how many rows would take it to one side."""
        if self.difference is None or self.passed:
            return None
        estimate, _, high, _ = self.difference
        distance = abs(self.margin - self.scorer.criterion.sign * estimate)
        # A loss of exactly the margin is never settled, and the answer must be finite.
        distance = max(distance, (high - estimate) / 100)
        return rows_needed(len(self.scorer.rows), high - estimate, distance, self.unseen)

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "passed": self.passed,
            "difference": self.difference and self.difference._asdict(),
            "rows_needed": self.rows_needed,
            "margin": self.margin,
            "reference": self.reference,
            "criterion": criterion_json(self.scorer.criterion, self.scorer),
        }


def check_margin(margin: float | None) -> None:
    if margin is not None and not 0 < margin < np.inf:
        raise InputError(f"the margin is {margin}; it must be above 0, such as 0.01")


def allowed_loss(scorer: Scorer, margin: float | None) -> float:
    """The user's margin, or else the usual one."""
    return margin or GATE_MARGIN * (scorer.perfect or 1)


def check(
    name: str,
    probe: Probe,
    reference: tuple[Floats, Criterion],
    candidate: tuple[Floats, Criterion],
    margin: float | None = None,
) -> Check:
    """Compare two models, each given as its snapshot and how its vectors are to be compared.

    A loss may lie wholly in a few rows, and a probe that happens to lack those shows no error at
    all. So the paired interval is widened, in quadrature, by z²/n: Wilson's bound on the share
    of rows that n rows can miss. Only models that embed every row alike are spared that.
    """
    if not np.isfinite(reference[0]).all():
        raise InputError(f"the reference's embeddings of {name} are not finite; give another")
    ranking = rank(
        {"reference": reference[0], "candidate": candidate[0]},
        probe,
        {"reference": reference[1], "candidate": candidate[1]},
    )
    if ranking is None:
        raise InputError(f"the probe {name} is too small to compare models on; add examples")
    scorer, scores = ranking.scorer, {one.name: one.score for one in ranking.standings}
    best_possible, before = scorer.perfect or 1, scores["reference"]
    margin = allowed_loss(scorer, margin)
    if ranking.broken:
        return Check(name, scorer, margin, before.value, None)
    estimate, _, high, _ = scorer.change(before, scores["candidate"])
    is_same = np.array_equal(reference[0], candidate[0])
    unseen = 0 if is_same else NORMAL_95**2 * best_possible / scorer.independent
    radius = np.hypot(high - estimate, unseen)
    difference = Difference.of(estimate, radius, scorer.criterion.sign, scorer.margin)
    return Check(name, scorer, margin, before.value, difference, unseen)
