"""What is known about the risk of a fixed encoder on held-out rows, and the comparison of two."""

import math
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from phasescope.core.difference import Difference, normal_quantile
from phasescope.core.errors import InputError
from phasescope.core.probe import Labels
from phasescope.risk.advice import Advice, advise, effective_size
from phasescope.risk.certificates import Certificate, Terms, make_certificate
from phasescope.risk.duplicates import first_copies
from phasescope.risk.estimate import (
    Design,
    Estimate,
    Interval,
    Progress,
    gamma_interval,
    standard_error,
)
from phasescope.risk.exact import exact_estimate
from phasescope.risk.loss import LossName, TupleLoss
from phasescope.risk.sample import Classes, Sample
from phasescope.risk.sampled import sampled_estimate, tuples_to_sample

EQUAL = 1e-8  # Risks are computed no more exactly than this.
UNIT_LENGTH = 1e-6  # How far from 1 the length of a row normalized in float32 can be.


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
        """The interval at level 1 − delta. Unlike a certificate, it is approximate."""
        rows, error = len(np.unique(self.classes.units)), self.standard_error
        low, high = gamma_interval(self.estimate, error, self.chance, rows, self.terms.delta)
        return Interval(low, min(high, self.terms.ceiling(self.loss, self.classes.k)))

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
        """What to know of repeated documents."""
        if not self.classes.shares_documents:
            return []
        counts = f"The {len(self.classes):,} pairs have {len(self.classes.counts):,}"
        return [
            f"{counts} distinct documents. Copies of a query's own document are not its "
            "negatives, and a certificate takes the first query of each document."
        ]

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


def assess(
    z: Any,
    labels: Any = None,
    k: int = 5,
    loss: LossName | TupleLoss = "zero-one",
    *,
    documents: Any = None,
    design: Design | None = None,
    delta: float = 0.05,
    temperature: float = 1.0,
    soft_clip: float | None = None,
    normalize: bool = False,
    norm_bound: float | None = None,
    seed: int = 0,
    progress: Progress | None = None,
    document_ids: Any = None,
) -> Assessment:
    """Estimate the risk, with an approximate interval and, given a design, a certificate.

    Args:
        z: N×d embeddings of rows that played no part in choosing the encoder or these settings.
            The encoder must embed each row by itself.
        labels: Each row's class.
        k: Negatives in a tuple.
        loss: "zero-one", "logistic", "hinge", or a `TupleLoss`.
        documents: In place of labels, N×d embeddings: row i is the positive of query i, and the
            other documents are its negatives.
        design: "iid" if rows were drawn independently, labels and all; "stratified" if the count
            of each class was fixed beforehand. Counts cannot show which.
        delta: The probability that an interval may miss.
        temperature: Divides every dot product.
        soft_clip: Use ℓ(v) − ℓ(v + M), which is below M whatever the norms.
        normalize: Scale rows to length 1 first. Rows that all have length 1 count as normalized.
        norm_bound: A limit on the length of the embedding of every possible input.
        seed: Seeds the certificate's shuffles and any sampling.
        progress: Called with the work done and the work in all.
        document_ids: Which document each pair has. Copies of a query's document are never its
            negatives. By default, documents with identical embeddings are copies.
    """
    loss = TupleLoss.of(loss, temperature, soft_clip)
    terms = Terms(design, delta, norm_bound, seed)
    sample, terms = _prepare(_sample(z, labels, documents, document_ids, k), loss, terms, normalize)
    measured, certificate = _estimate(sample, loss, terms, progress), None
    if design and sample.classes.shares_documents:
        distinct = sample.one_query_a_document()
        certificate = make_certificate(
            distinct, loss, terms, _estimate(distinct, loss, terms, None)
        )
    elif design:
        certificate = make_certificate(sample, loss, terms, measured)
    return Assessment(sample.classes, loss, terms, measured, certificate)


def certify(
    z: Any, labels: Any = None, *settings: Any, design: Design, **options: Any
) -> Certificate:
    """Limits that hold the true risk with probability 1 − delta, at any sample size.

    This is `assess(...).certificate`, and takes the same arguments.
    """
    certificate = assess(z, labels, *settings, design=design, **options).certificate
    if certificate is None:
        raise InputError("a certificate needs the sampling design: 'iid' or 'stratified'")
    return certificate


class Comparison(Difference):
    """The first encoder's risk minus the second's, so the effect is that of choosing the first."""

    @property
    def better(self) -> str | None:
        """The encoder with the lower risk, "first" or "second". None if the interval holds zero."""
        return {"better": "first", "worse": "second"}.get(self.effect)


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
    radius = normal_quantile(first.terms.delta / 2) * error
    return Comparison.of(first.estimate - second.estimate, radius, sign=1, margin=EQUAL)


def _sample(z: Any, labels: Any, documents: Any, document_ids: Any, k: int) -> Sample:
    if documents is None:
        if document_ids is not None:
            raise InputError("there are document ids but no documents; give both or neither")
        return Sample.of(z, labels, k)
    if labels is not None:
        raise InputError("there are both labels and documents; positives come from one of them")
    sample = Sample.of_pairs(z, documents, k)
    if document_ids is None:
        return sample.sharing(first_copies(sample.keys))
    if len(named := Labels.of(document_ids, "document ids")) != len(sample.keys):
        raise InputError(
            f"there are {len(named)} document ids for {len(sample.keys)} pairs; give one a pair"
        )
    return sample.sharing(named.codes)


def _prepare(
    sample: Sample, loss: TupleLoss, terms: Terms, normalize: bool
) -> tuple[Sample, Terms]:
    needs_bound = terms.design is not None and terms.ceiling(loss, sample.classes.k) == np.inf
    # Whatever made these rows, the certificate is then true of its normalized outputs.
    if normalize or (needs_bound and np.abs(sample.norms - 1).max() <= UNIT_LENGTH):
        sample, terms = (
            sample.normalized(),
            replace(terms, norm_bound=min(terms.norm_bound or 1, 1)),
        )
    terms.check(sample, loss)
    return sample, terms


def _estimate(sample: Sample, loss: TupleLoss, terms: Terms, progress: Progress | None) -> Estimate:
    """The mean over all tuples, or over sampled ones if that would take too long."""
    if terms.design is None or terms.norm_bound is None:
        reach = sample.reach(loss.temperature)  # A certificate pays for this look at the rows.
    else:
        reach = terms.norm_bound * terms.norm_bound / loss.temperature
    count = tuples_to_sample(sample.classes, loss, reach)
    if count is None:
        return exact_estimate(sample, loss, progress)
    # A stream of its own, apart from the certificate's shuffles.
    return sampled_estimate(sample, loss, count, np.random.default_rng([terms.seed, 1]), progress)
