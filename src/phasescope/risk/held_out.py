"""The risk of a fixed encoder on held-out rows: all that is known, or the certificate alone."""

from dataclasses import replace
from typing import Any

import numpy as np

from phasescope.core.errors import InputError
from phasescope.core.probe import Labels
from phasescope.risk.assessment import Assessment
from phasescope.risk.certificates import Certificate, Terms, make_certificate
from phasescope.risk.duplicates import first_copies
from phasescope.risk.estimate import Design, Estimate, Progress
from phasescope.risk.exact import exact_estimate
from phasescope.risk.loss import LossName, TupleLoss
from phasescope.risk.sample import Sample
from phasescope.risk.sampled import sampled_estimate, tuples_to_sample

UNIT_LENGTH = 1e-6  # How far from 1 the length of a row normalized in float32 can be.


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
    class_shares: Any = None,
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
        class_shares: With fixed counts, a weight for each class, to certify the risk at those.
        seed: Seeds the certificate's shuffles and any sampling.
        progress: Called with the work done and the work in all.
        document_ids: Which document each pair has. Copies of a query's document are never its
            negatives. By default, documents with identical embeddings are copies.
    """
    loss = TupleLoss.of(loss, temperature, soft_clip)
    terms = Terms(design, delta, norm_bound, class_shares, seed)
    sample, terms = _prepare(_sample(z, labels, documents, document_ids, k), loss, terms, normalize)
    measured = _sampled(sample, loss, terms, progress) or exact_estimate(sample, loss, progress)
    certificate = _certificate(sample, loss, terms, measured) if design else None
    return Assessment(sample.classes, loss, terms, measured, certificate)


def certify(
    z: Any,
    labels: Any = None,
    k: int = 5,
    loss: LossName | TupleLoss = "zero-one",
    *,
    design: Design,
    delta: float = 0.05,
    documents: Any = None,
    temperature: float = 1.0,
    soft_clip: float | None = None,
    normalize: bool = False,
    norm_bound: float | None = None,
    class_shares: Any = None,
    seed: int = 0,
    document_ids: Any = None,
) -> Certificate:
    """Limits that hold the true risk with probability 1 − delta, at any sample size.

    This is `assess(...).certificate`, without the cost of the approximate interval.
    """
    if design is None:
        raise InputError("a certificate needs the sampling design: 'iid' or 'stratified'")
    loss = TupleLoss.of(loss, temperature, soft_clip)
    terms = Terms(design, delta, norm_bound, class_shares, seed)
    sample, terms = _prepare(_sample(z, labels, documents, document_ids, k), loss, terms, normalize)
    return _certificate(sample, loss, terms)


def _certificate(
    sample: Sample, loss: TupleLoss, terms: Terms, known: Estimate | None = None
) -> Certificate:
    if sample.classes.shares_documents:
        sample, known = sample.one_query_a_document(), None

    def risks() -> Estimate:
        if known is not None:
            return known
        sampled = _sampled(sample, loss, terms, None)
        return sampled or exact_estimate(sample, loss, influence=False)

    return make_certificate(sample, loss, terms, risks)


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


def _sampled(
    sample: Sample, loss: TupleLoss, terms: Terms, progress: Progress | None
) -> Estimate | None:
    """An estimate from sampled tuples, if all of them would take too long."""
    if terms.design is None or terms.norm_bound is None:
        reach = sample.reach(loss.temperature)  # A certificate pays for this look at the rows.
    else:
        reach = terms.norm_bound * terms.norm_bound / loss.temperature
    count = tuples_to_sample(sample.classes, loss, reach)
    if count is None:
        return None
    # A stream of its own, apart from the certificate's shuffles.
    return sampled_estimate(sample, loss, count, np.random.default_rng([terms.seed, 1]), progress)
