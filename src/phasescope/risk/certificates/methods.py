"""Which limits each design gets, and how delta is shared between them.

Nothing here may depend on the embeddings, nor on labels that are random: a method that is picked
by looking at the data has no guarantee.
"""

import math
from collections.abc import Callable

import numpy as np

from phasescope.core.arrays import Floats, Ints
from phasescope.risk.certificates.betting import SHUFFLES, betting_limits, prefix_lengths
from phasescope.risk.certificates.chernoff import (
    finner_limits,
    iid_limits,
    replacement_gap,
    stratified_capacity,
)
from phasescope.risk.certificates.kl import kl_lower, kl_upper
from phasescope.risk.certificates.terms import Certificate, CertificateError, Terms
from phasescope.risk.estimate import Estimate, Interval
from phasescope.risk.loss import TupleLoss
from phasescope.risk.sample import Sample
from phasescope.risk.tuples import deal_at_shares, deal_tuples, tuple_losses

QUADRATURE_ERROR = 1e-6  # The logistic kernels err by under 1e-8.
ROUNDING_ERROR = 1e-12  # Of the ceiling, or of the largest similarity if that is more.
SAMPLING_SHARE = 0.1  # Of delta, spent on the distance from sampled tuples to all tuples.


def make_certificate(sample: Sample, loss: TupleLoss, terms: Terms, risks: Estimate) -> Certificate:
    """Certify under `terms`, which the caller has checked."""
    assert terms.design is not None
    classes, delta = sample.classes, terms.delta
    limits = _Limits(sample, loss, terms)
    # A Chernoff bound is tight only if the ceiling is not far above the usual losses.
    ceiling_is_near = loss.name == "zero-one" or loss.soft_clip is not None
    if classes.paired:
        capacity = len(classes) / (classes.k + 1)
        if ceiling_is_near:
            method, (low, high) = "Chernoff", limits.overall(risks, capacity, 0.0)
        else:
            method, (low, high) = "betting", limits.dealt(capacity, delta)
    elif terms.design == "iid":
        method = "betting and class-wise Chernoff"
        bets = limits.dealt(len(classes) / (classes.k + 2), delta / 2)
        classwise = limits.by_class(risks, delta / 2)
        low, high = max(bets.low, classwise.low), min(bets.high, classwise.high)
    else:
        capacity = stratified_capacity(classes.counts, classes.k)
        if ceiling_is_near and classes.feasible.all():
            gap = replacement_gap(classes.counts, classes.k)
            method, (low, high) = "Chernoff", limits.overall(risks, capacity, gap)
        else:
            method, (low, high) = "betting on drawn labels", limits.drawn(capacity)

    ceiling = limits.ceiling
    if low > high:
        raise CertificateError(
            f"no certificate: its lower limit {ceiling * low:.4g} is above its upper limit "
            f"{ceiling * high:.4g}, which has a chance under {delta:g} if the design is as "
            "declared; check how the rows were sampled"
        )
    chance = loss.chance(classes.k)
    return Certificate(ceiling * low, ceiling * high, delta, terms.design, method, chance, ceiling)


class _Limits:
    """The limits that can be put on one sample's risk, as shares of the ceiling."""

    def __init__(self, sample: Sample, loss: TupleLoss, terms: Terms) -> None:
        self.sample, self.classes, self.loss, self.terms = sample, sample.classes, loss, terms
        self.ceiling = terms.ceiling(loss, self.classes.k)
        self.rng = np.random.default_rng(terms.seed)

    def dealt(self, capacity: float, delta: float) -> Interval:
        def deal(count: int) -> Ints:
            return deal_tuples(self.classes, self.rng.permutation(len(self.classes)), count)

        return self._bet(deal, capacity, delta)

    def drawn(self, capacity: float) -> Interval:
        shares = self.classes.counts / len(self.classes)

        def deal(count: int) -> Ints:
            return deal_at_shares(self.classes, shares, count, self.rng)

        return self._bet(deal, capacity, self.terms.delta)

    def by_class(self, risks: Estimate, delta: float) -> Interval:
        counts = self.classes.counts
        lows, highs = self._widened(risks.by_class)
        spent = self._spent_on_sampling(risks, delta)
        if risks.sampled is not None:
            # Given the rows, a class's tuples are i.i.d. with mean U(f|c). A class that got no
            # tuple keeps the limits 0 and 1.
            budgets = np.log(2 * counts.sum() / (counts * spent)) / np.maximum(risks.sampled, 1)
            lows, highs = kl_lower(lows, budgets), kl_upper(highs, budgets)
        return iid_limits(counts, self.classes.k, lows, highs, delta - spent)

    def overall(self, risks: Estimate, capacity: float, gap: float) -> Interval:
        delta = self.terms.delta
        low, high = self._widened(np.array(risks.value))
        spent = self._spent_on_sampling(risks, delta)
        if risks.sampled is not None:
            budget = math.log(2 / spent) / risks.sampled.sum()
            low, high = kl_lower(low, budget), kl_upper(high, budget)
        return finner_limits(Interval(float(low), float(high)), capacity, gap, delta - spent)

    def _spent_on_sampling(self, risks: Estimate, delta: float) -> float:
        """Where the rows' norms decide whether to sample, the exact mean pays this share too."""
        rows_decide = self.loss.name == "logistic" and self.terms.norm_bound is None
        return SAMPLING_SHARE * delta if rows_decide or risks.sampled is not None else 0.0

    def _bet(self, deal: Callable[[int], Ints], capacity: float, delta: float) -> Interval:
        lengths = prefix_lengths(capacity)
        if not lengths:
            return Interval(0.0, 1.0)
        deals = (deal(max(lengths)) for _ in range(SHUFFLES))
        losses = np.array([tuple_losses(self.sample, tuples, self.loss) for tuples in deals])
        return betting_limits(losses / self.ceiling, lengths, delta)

    def _widened(self, means: Floats) -> tuple[Floats, Floats]:
        """Limits on the true values of computed means, as shares. NaN gives 0 and 1."""
        error = ROUNDING_ERROR * self.ceiling
        if self.loss.name != "zero-one":
            error += ROUNDING_ERROR * self.sample.reach(self.loss.temperature)
        if self.loss.name == "logistic":
            error += QUADRATURE_ERROR
        lows, highs = (means - error) / self.ceiling, (means + error) / self.ceiling
        return np.fmax(lows, 0.0), np.fmin(highs, 1.0)
