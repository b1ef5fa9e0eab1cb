import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import rel_entr
from scipy.stats import binom

from phasescope import risk
from phasescope.core.errors import InputError
from phasescope.papers.risk.population import SHARES, Population
from phasescope.risk import TupleLoss, sampled
from phasescope.risk.certificates import methods
from phasescope.risk.certificates.betting import betting_limits, lower_limit
from phasescope.risk.certificates.chernoff import finner_limits, iid_limits, replacement_gap
from phasescope.risk.certificates.kl import kl_lower, kl_upper
from tests.risk.reference import blobs

DESIGNS = ("iid", "stratified")


@pytest.fixture
def sampling(monkeypatch):
    """Makes every size count as too large for the exact mean."""
    monkeypatch.setattr(sampled, "MOST_EXACT_ROWS", 0)
    monkeypatch.setattr(sampled, "FEWEST_TUPLES", 0)


@given(st.floats(0, 1), st.floats(1e-6, 50))
def test_kl_limits_are_the_roots_rounded_outwards(p, budget):
    for q, end, inwards in (kl_upper(p, budget), 1, -1e-8), (kl_lower(p, budget), 0, 1e-8):
        assert q == end or rel_entr(p, q) + rel_entr(1 - p, 1 - q) >= budget
        near = np.clip(q + inwards, min(p, q), max(p, q))
        assert rel_entr(p, near) + rel_entr(1 - p, 1 - near) <= budget + 1e-11


@pytest.mark.parametrize("mean", [0.01, 0.1, 0.5, 0.93])
def test_bets_on_coin_flips_fail_no_more_often_than_allowed(mean):
    """The failure probability is summed exactly, over every outcome of 60 flips."""
    limits = np.array([lower_limit(np.arange(60) < heads, 60, 0.05) for heads in range(61)])
    assert binom.pmf(np.arange(61), 60, mean) @ (limits > mean) <= 0.05
    assert limits[30] > 0.25


def test_incomplete_tuples_score_worst_on_both_sides():
    losses = np.where(np.arange(4000) % 2, np.nan, 0.5)[None]
    low, high = betting_limits(losses, [4000], 0.05)
    assert 0.2 < low < 0.25
    assert 0.75 < high < 0.8


@pytest.mark.parametrize(("counts", "k"), [((5, 3, 4), 2), ((9, 2, 2), 3), ((30, 30, 30), 6)])
def test_replacement_gap_bounds_the_total_variation(counts, k):
    true, rows = 0.0, sum(counts)
    for code, count in enumerate(counts):
        first, second = np.delete(counts, code)
        m = first + second
        without = [math.comb(first, j) * math.comb(second, k - j) for j in range(k + 1)]
        gaps = np.array(without) / math.comb(m, k) - binom.pmf(range(k + 1), k, first / m)
        true += count / rows * np.abs(gaps).sum() / 2
    assert true <= replacement_gap(np.array(counts), k) < 4 * true


def test_iid_intersects_two_methods_at_half_delta_each():
    labels = np.repeat([0, 1], [1800, 200])  # The small class runs out, which ruins the bets.
    found = risk.certify(np.eye(2)[labels], labels, design="iid")
    expected = iid_limits(np.array([1800, 200]), 5, np.zeros(2), np.zeros(2), 0.025)
    assert (found.low, found.high) == pytest.approx(expected, abs=1e-9)


def test_iid_bets_win_when_classes_are_many():
    z, labels = blobs(1500, classes=30, width=30, noise=0.01)
    classwise = iid_limits(np.full(30, 50), 5, np.zeros(30), np.zeros(30), 0.025)
    assert risk.certify(z, labels, design="iid").high < 0.1 < classwise.high


def test_stratified_and_paired_use_all_of_delta():
    z, labels = blobs(700)
    mean = risk.u_statistic(z, labels, loss="zero-one")
    gap = replacement_gap(np.full(4, 175), 5)
    found = risk.certify(z, labels, design="stratified")
    assert (found.low, found.high) == pytest.approx(
        finner_limits(risk.Interval(mean, mean), 100, gap, 0.05)
    )
    pairs = risk.certify(z, documents=z, k=6, design="iid")
    assert (pairs.low, pairs.high) == pytest.approx((0, 1 - 0.025 ** (1 / 100)), abs=1e-9)


@pytest.mark.parametrize("design", DESIGNS)
def test_rows_that_have_no_positive_are_never_dropped(design):
    labels = np.concatenate([np.arange(400) % 2, 2 + np.arange(100)])
    found = risk.assess(np.eye(102)[labels], labels, k=1, design=design)
    assert found.estimate == 0
    assert found.certificate.high > 0.2


@pytest.mark.parametrize("design", DESIGNS)
def test_a_collapsed_encoder_is_certified_worse_than_chance(design):
    found = risk.certify(np.full((1200, 7), 0.1), np.arange(1200) % 4, design=design)
    assert found.vacuous
    assert found.chance < found.low < found.high == 1


@pytest.mark.parametrize("design", DESIGNS)
def test_a_tiny_sample_certifies_nothing(design):
    found = risk.certify([[1, 0], [1, 0], [0, 1]], ["a", "a", "b"], k=1, design=design)
    assert (found.low, found.high) == (0, 1)


def test_an_unbounded_loss_needs_a_declared_ceiling():
    z, labels = blobs(200)
    with pytest.raises(InputError, match="no usable ceiling"):
        risk.certify(0.9 * z, labels, loss="logistic", design="iid")
    with pytest.raises(InputError, match=r"row 0 .* length 3, above the norm bound 2"):
        risk.certify(
            np.vstack([3 * z[:1], z[1:]]), labels, loss="hinge", design="iid", norm_bound=2
        )
    unit = risk.certify(z.astype(np.float32), labels, loss="logistic", design="iid")
    assert 0 < unit.ceiling - math.log(1 + 5 * math.e**2) < 1e-4
    assert risk.certify(9 * z, labels, loss="logistic", design="iid", soft_clip=2).ceiling == 2


def test_contradictory_limits_are_a_failure(monkeypatch):
    monkeypatch.setattr(methods, "betting_limits", lambda *_: risk.Interval(0.9, 1.0))
    with pytest.raises(risk.CertificateError, match="above its upper limit"):
        risk.certify(*blobs(600, noise=0.01), design="iid")


@pytest.mark.parametrize("design", DESIGNS)
def test_sampled_tuples_cost_a_little_width(design, request):
    z, labels = blobs(800)
    exact = risk.assess(z, labels, design=design)
    request.getfixturevalue("sampling")
    rough = risk.assess(z, labels, design=design)
    assert (exact.sampled_tuples, rough.sampled_tuples) == (None, 16_000)
    assert rough.estimate == pytest.approx(exact.estimate, abs=4 * 0.5 / 16_000**0.5)
    assert exact.standard_error < rough.standard_error < 1.5 * exact.standard_error
    assert rough.certificate == risk.certify(z, labels, design=design)
    widths = [one.certificate.high - one.certificate.low for one in (exact, rough)]
    assert widths[0] <= widths[1] < 1.3 * widths[0]


@pytest.mark.slow
@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("mode", ["exact", "sampling"])
@pytest.mark.parametrize(
    "loss", [TupleLoss(), TupleLoss("logistic", 0.5)], ids=lambda one: one.name
)
def test_coverage_of_a_known_risk(design, mode, loss, request):
    """At delta = 0.5, so that limits which were too narrow would miss often."""
    if mode == "sampling":
        request.getfixturevalue(mode)
    population, rng = Population.around_centres(SHARES["balanced"], 300), np.random.default_rng(0)
    population = replace(population, shares=np.array([4, 4, 3, 3, 1, 1, 1, 1, 1, 1]) / 20)
    truth, held = population.risk(2, loss), []
    for seed in range(50):
        labels, members = population.draw(300, design, rng)
        z = population.members[labels, members]
        found = risk.assess(z, labels, 2, loss, design=design, delta=0.5, seed=seed)
        held.append([one.low <= truth <= one.high for one in (found.certificate, found.interval)])
    certificate, interval = np.mean(held, axis=0)
    assert certificate >= 0.5
    assert 0.3 <= interval <= 0.8
