import math

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import rel_entr
from scipy.stats import binom

from phasescope.risk import u_statistic
from phasescope.risk.pac_bayes import pac_bayes_bound

LABELS = np.arange(1400) % 4


def fixed(z):
    return lambda rows, rng: z[rows]


def plain_bound(mean, nats, n, delta):
    budget = (nats + math.log(n / delta)) / (n - 1)
    return brentq(lambda q: rel_entr([mean, 1 - mean], [q, 1 - q]).sum() - budget, mean, 1 - 1e-12)


@pytest.mark.parametrize("n", [2, 10, 200])
@pytest.mark.parametrize("risk", [0.01, 0.3, 0.99])
def test_the_moment_behind_the_bound_is_at_most_n(n, risk):
    means = np.arange(n + 1) / n
    below = np.where(means < risk, rel_entr(means, risk) + rel_entr(1 - means, 1 - risk), 0)
    assert np.exp(binom.logpmf(np.arange(n + 1), n, risk) + (n - 1) * below).sum() <= n


@pytest.mark.parametrize(("design", "n", "choices"), [("stratified", 200, 1), ("iid", 180, 4)])
def test_the_bound_is_the_formula_and_a_little_for_sampling(design, n, choices):
    z = np.eye(4)[LABELS] + 0.3 * np.random.default_rng(0).normal(size=(len(LABELS), 4))
    z /= np.linalg.norm(z, axis=1, keepdims=True)
    exact = u_statistic(z, LABELS, k=5, loss="zero-one")
    found = pac_bayes_bound(fixed(z), LABELS, 7.0, design=design, prior_cost=3, draws=1000)
    assert found.training_risk == pytest.approx(exact, abs=0.005)
    assert 0 < found.high - plain_bound(exact, 10, n, 0.045 / choices) < 0.025
    assert (found.kl, found.chance, found.vacuous) == (7, 5 / 6, False)


def test_rows_that_make_no_tuple_count_as_errors():
    labels = np.concatenate([np.arange(600) % 3, 3 + np.arange(200)])
    perfect = fixed(np.eye(4)[labels.clip(max=3)])
    for design in ("iid", "stratified"):
        found = pac_bayes_bound(perfect, labels, 0.0, k=1, design=design, draws=200)
        assert found.training_risk == 0
        assert 0.25 < found.high < 0.6


def test_with_no_design_the_bound_holds_for_both():
    def high(design):
        return pac_bayes_bound(fixed(np.eye(4)[LABELS]), LABELS, 1.0, design=design, draws=50).high

    assert high(None) == max(high("iid"), high("stratified")) > min(high("iid"), high("stratified"))


def test_a_constant_encoder_or_too_few_rows_certify_nothing():
    constant = pac_bayes_bound(fixed(np.ones((len(LABELS), 2))), LABELS, 0.0, draws=5)
    assert (constant.high, constant.training_risk) == (1, 1)
    assert constant.vacuous
    assert pac_bayes_bound(fixed(np.eye(4)[LABELS]), LABELS[:7], 0.0, draws=5).high == 1
