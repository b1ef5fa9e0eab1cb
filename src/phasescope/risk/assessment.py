"""What is known about the risk of one encoder, and the paired comparison of two."""

import math
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from phasescope.core.errors import InputError
from phasescope.risk.advice import Advice, advise, effective_size
from phasescope.risk.certificates import Certificate, Terms
from phasescope.risk.estimate import Estimate, Interval, normal_interval, standard_error
from phasescope.risk.loss import TupleLoss
from phasescope.risk.sample import Classes

FEW_ROWS = 1000  # Below this the approximate interval covers less often than it claims.
FEW_INFLUENTIAL = 10  # So it does if the variance comes from fewer rows than this, in effect.
EQUAL = 1e-8  # Risks are computed no more exactly than this.


class ClassRisk(NamedTuple):
    name: str
    rows: int
    risk: float


@dataclass(frozen=True, eq=False)
class Assessment:
    """An estimate with its approximate interval and, if a design was declared, a certificate."""

    classes: Classes = field(repr=False)
    loss: TupleLoss
    terms: Terms
    measured: Estimate = field(repr=False)
    certificate: Certificate | None

    @property
    def estimate(self) -> float:
        return self.measured.value

    @property
    def standard_error(self) -> float:
        """With no design declared, the rows are taken to be i.i.d."""
        return standard_error(self.measured.influence, self.classes, self.terms.design)

    @property
    def interval(self) -> Interval:
        """The normal interval at level 1 − delta. Unlike a certificate, it is approximate."""
        ceiling = self.terms.ceiling(self.loss, self.classes.k)
        return normal_interval(self.estimate, self.standard_error, self.terms.delta, 0.0, ceiling)

    @property
    def chance(self) -> float:
        return self.loss.chance(self.classes.k)

    @property
    def effective_n(self) -> float:
        return effective_size(self.classes)

    @property
    def advice(self) -> Advice:
        return advise(self.classes)

    @property
    def sampled_tuples(self) -> int | None:
        """How many tuples were sampled, or None if the estimate is exact."""
        sampled = self.measured.sampled
        return None if sampled is None else int(sampled.sum())

    @property
    def by_class(self) -> list[ClassRisk]:
        """The classes that have a risk, worst first. Pairs have no classes."""
        counts, risks = self.classes.counts.tolist(), self.measured.by_class.tolist()
        rated = map(ClassRisk, self.classes.names, counts, risks)
        return sorted((one for one in rated if not math.isnan(one.risk)), key=lambda c: -c.risk)

    @property
    def dropped_classes(self) -> list[str]:
        """The classes too small for a tuple: the estimate has none of their rows as anchors."""
        return [self.classes.names[code] for code in np.flatnonzero(~self.classes.feasible)]

    @property
    def dropped_share(self) -> float:
        return 1 - len(self.classes.anchors) / len(self.classes)

    @property
    def cautions(self) -> list[str]:
        """Repeated documents, and reasons to doubt the approximate interval."""
        return [*self._copies(), *self._too_narrow()]

    def _copies(self) -> list[str]:
        if not self.classes.shares_documents:
            return []
        counts = f"The {len(self.classes):,} pairs have {len(self.classes.counts):,}"
        return [
            f"{counts} distinct documents. Copies of a query's own document are not its "
            "negatives, and a certificate takes the first query of each document."
        ]

    def _too_narrow(self) -> list[str]:
        if self.estimate < EQUAL:
            return [
                "No tuple was lost, so the approximate interval has no width; use a certificate."
            ]
        if len(self.classes) < FEW_ROWS:
            return [f"Under {FEW_ROWS:,} rows, the approximate interval is often too narrow."]
        squares = self.measured.influence**2
        if squares.sum() ** 2 < FEW_INFLUENTIAL * np.sum(squares**2):
            return [
                "A few rows cause most of the risk, so it may be too narrow; use a certificate."
            ]
        return []

    def to_json(self) -> dict[str, Any]:
        certificate = self.certificate
        return {
            "estimate": self.estimate,
            "interval": self.interval._asdict(),
            "standard_error": self.standard_error,
            "cautions": self.cautions,
            "certificate": certificate and {**asdict(certificate), "vacuous": certificate.vacuous},
            "chance": self.chance,
            "effective_n": self.effective_n,
            "rows": len(self.classes),
            "k": self.classes.k,
            "loss": asdict(self.loss),
            "design": self.terms.design,
            "delta": self.terms.delta,
            "exact": self.sampled_tuples is None,
            "sampled_tuples": self.sampled_tuples,
            "classes": [one._asdict() for one in self.by_class],
            "dropped_classes": self.dropped_classes,
            "dropped_share": self.dropped_share,
            "advice": self.advice._asdict(),
        }


@dataclass(frozen=True)
class Comparison:
    """The first encoder's risk minus the second's, with an approximate interval."""

    difference: float
    standard_error: float
    interval: Interval

    @property
    def better(self) -> Literal["first", "second"] | None:
        """The encoder with the lower risk, or None if the interval holds zero."""
        low, high = self.interval
        return "first" if high < -EQUAL else "second" if low > EQUAL else None


def compare(first: Assessment, second: Assessment) -> Comparison:
    """Compare two encoders on the same rows, in the same order.

    The luck of the rows is common to both and cancels, so this sees differences far smaller than
    either encoder's own interval.
    """
    if len(first.classes) != len(second.classes):
        raise InputError(
            f"one encoder has {len(first.classes)} rows and the other {len(second.classes)}; "
            "embed the same examples, in the same order"
        )
    if not first.classes.same_partition(second.classes):
        raise InputError(
            "the two sets of labels differ; embed the same examples, in the same order"
        )
    if len({(one.loss, one.classes.k, one.terms.design) for one in (first, second)}) > 1:
        raise InputError("the two risks differ in loss, k or design; assess both the same way")
    influence = first.measured.influence - second.measured.influence
    error = standard_error(influence, first.classes, first.terms.design)
    difference = first.estimate - second.estimate
    return Comparison(difference, error, normal_interval(difference, error, first.terms.delta))
