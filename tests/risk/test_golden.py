"""Values that were worked out independently of this code."""

import math
from itertools import product

import numpy as np
import pytest

from phasescope import risk
from phasescope.risk import LinearMaps, Networks, TupleLoss
from phasescope.risk.certificates.betting import lower_limit
from phasescope.risk.certificates.chernoff import (
    finner_limits,
    iid_limits,
    replacement_gap,
    stratified_capacity,
)
from phasescope.risk.exact import exact_gradient
from phasescope.risk.sample import Classes, Sample
from phasescope.risk.tuples import MISSING, deal_tuples
from tests.risk.reference import GOLDEN_LABELS as LABELS
from tests.risk.reference import GOLDEN_Z as Z


@pytest.mark.parametrize(
    ("k", "temperature", "values"),
    [
        (1, 1, (0.508583448639, 0.557142857143, 0.278571428571)),
        (2, 1, (0.850134935050, 0.854166666667, 0.459523809524)),
        (3, 0.125, (2.845491994434, 3.257142857143, 0.571428571429)),
        (5, 1, (1.577412787530, 1.375, 0.5)),
    ],
)
def test_u_statistic(k, temperature, values):
    found = [
        risk.u_statistic(Z, LABELS, k, n, temperature) for n in ("logistic", "hinge", "zero-one")
    ]
    assert found == pytest.approx(values, abs=1e-9)


def test_by_class():
    expected = {"0": 0.741601826381, "1": 0.490742316112, "2": 1.372327216990}
    found = risk.assess(Z, LABELS, 2, "logistic").by_class
    assert {one.name: one.risk for one in found} == pytest.approx(expected, abs=1e-9)
    assert "0" in risk.assess(Z, LABELS, 5, "logistic").dropped_classes


def test_clips():
    soft = risk.u_statistic(Z, LABELS, 2, TupleLoss("logistic", soft_clip=1))
    assert soft == pytest.approx(0.426209843927, abs=1e-9)


def test_standard_error_and_gradient():
    assert risk.assess(Z, LABELS, 2, "logistic").standard_error == pytest.approx(0.156540134428)
    _, gradient = exact_gradient(Sample.of(Z, LABELS, 2), TupleLoss("logistic"))
    assert gradient[0] == pytest.approx([-0.09496453, -0.01670024], abs=1e-8)


def test_population_risk_draws_with_replacement():
    def own(i):
        same, other = np.flatnonzero(LABELS[i] == LABELS), np.flatnonzero(LABELS[i] != LABELS)
        return risk.tuple_risk(Z, list(product([i], same, other, other)))

    assert np.mean([own(i) for i in range(7)]) == pytest.approx(0.686955751296, abs=1e-11)


def test_singletons_are_only_negatives():
    found = risk.assess(Z, [0, 0, 0, 1, 1, 2, 3], 2, "logistic")
    assert found.estimate == pytest.approx(0.641258022273, abs=1e-9)
    assert found.dropped_classes == ["2", "3"]
    assert found.dropped_share == pytest.approx(2 / 7)


@pytest.mark.parametrize("shuffles", [1, 20])
def test_betting_counts_one_shuffle_of_evidence(shuffles):
    losses = np.repeat([0, 0.5, 2], np.array([800, 150, 50]) * shuffles)
    low, high = lower_limit(losses, 1000, 0.025), 4 - lower_limit(4 - losses, 1000, 0.025)
    assert (low, high) == pytest.approx((0.132326509, 0.229797799), abs=2e-9)


def test_dealing():
    classes = Classes.of([0, 0, 1, 2, 1, 0, 2, 0, 1, 1, 2, 2], 1)
    assert deal_tuples(classes, np.arange(12), 6).tolist() == [
        [0, 1, 2],
        [3, 6, 4],
        [5, 7, 10],
        [MISSING, MISSING, 8],
        [9, MISSING, 11],
        [MISSING] * 3,
    ]


def test_class_wise_certificate():
    risks = np.array([0.1, 0.2, 0.4, np.nan])
    limits = iid_limits(np.array([600, 300, 99, 1]), 2, risks, risks, 0.05)
    assert limits == pytest.approx((0.054961376, 0.312896123), abs=1e-9)


def test_stratified_certificate():
    counts = np.array([600, 300, 100])
    gap = replacement_gap(counts, 2)
    assert gap == pytest.approx(0.001445453, abs=1e-9)
    limits = finner_limits(risk.Interval(0.16, 0.16), stratified_capacity(counts, 2), gap, 0.05)
    assert limits == pytest.approx((0.092501578, 0.246804198), abs=1e-9)


@pytest.mark.parametrize(
    ("maps", "totals", "digits"),
    [(LinearMaps(1, 10), [1.79, 1.89], 2), (LinearMaps(4, 40), [26.4, 27.9], 1)],
)
def test_linear_bounds(maps, totals, digits):
    bounds = [risk.excess_risk_bound(maps, np.arange(60_000) % 10, tuples=t) for t in (None, 10**6)]
    assert [round(bound.total, digits) for bound in bounds] == totals
    assert (bounds[0].effective_n, bounds[0].chance) == (3000, pytest.approx(math.log(6)))


def test_network_bound():
    bound = risk.excess_risk_bound(Networks((784, 128, 128, 64), (1, 1, 1)), np.arange(60_000) % 10)
    assert round(sum(bound.terms.values()) / bound.ceiling, 1) == 57.5
    assert 2 < bound.total / bound.ceiling < 2.1
    assert bound.vacuous
