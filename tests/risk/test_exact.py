import math
import tracemalloc

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from phasescope import risk
from phasescope.risk import TupleLoss, exact, zero_one
from phasescope.risk.exact import anchor_means, exact_estimate, exact_gradient
from phasescope.risk.kernels import binned
from phasescope.risk.kernels.means import Detail
from phasescope.risk.kernels.quadrature import recurrence_means
from phasescope.risk.sample import Sample
from tests.risk import reference

LOSSES = st.builds(
    lambda kind, temperature: TupleLoss(temperature=temperature, **kind),
    st.sampled_from(
        [
            {"name": "zero-one"},
            {"name": "hinge"},
            {"name": "hinge", "margin": 0.25, "soft_clip": 1.5},
            {"name": "logistic"},
            {"name": "logistic", "soft_clip": 2.0},
        ]
    ),
    # Powers of 2 keep ties exact in the reference. The low ones make the kernel close gaps.
    st.sampled_from([64.0, 1.0, 2**-3, 2**-6, 2**-7, 2**-16]),
)


@st.composite
def samples(draw):
    """Up to nine rows. k runs from 1 to all negatives, across the hand-over at half of them."""
    labels = np.array(draw(st.lists(st.integers(0, 3), min_size=3, max_size=9)))
    counts = np.bincount(labels)
    most = max((len(labels) - count for count in counts if count >= 2), default=0)
    assume(most > 0)
    z = np.random.default_rng(draw(st.integers(0, 2**16))).normal(size=(len(labels), 3))
    return np.round(z) if draw(st.booleans()) else z, labels, draw(st.integers(1, most))


@settings(max_examples=150, deadline=None)
@given(samples(), LOSSES)
def test_value_and_influence_equal_enumeration(sample, loss):
    z, labels, k = sample
    losses = reference.listed(z, z, reference.all_tuples(labels, k), loss)
    expected = np.mean(list(reference.by_anchor(losses).values()))
    assert risk.u_statistic(z, labels, k, loss) == pytest.approx(expected, abs=1e-8, rel=0)
    risks = exact_estimate(Sample.of(z, labels, k), loss)
    assert risks.value == pytest.approx(expected, abs=1e-8, rel=0)
    assert risks.influence == pytest.approx(
        reference.enumerated_influence(losses, labels, k), abs=1e-7
    )


@settings(max_examples=40, deadline=None)
@given(st.integers(2, 7), st.integers(0, 99), LOSSES)
def test_pairs_equal_enumeration(count, seed, loss):
    k = 1 + seed % (count - 1)
    queries, documents = np.random.default_rng(seed).normal(size=(2, count, 3))
    losses = reference.listed(queries, documents, reference.all_pair_tuples(count, k), loss)
    risks = exact_estimate(Sample.of_pairs(queries, documents, k), loss)
    assert risks.value == pytest.approx(np.mean(list(losses.values())), abs=1e-8, rel=0)
    expected = reference.enumerated_influence(losses, np.arange(count), k)
    assert risks.influence == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("name", ["logistic", "hinge"])
@pytest.mark.parametrize("soft_clip", [None, 1.5])
@pytest.mark.parametrize(("k", "temperature"), [(1, 1), (2, 1), (3, 0.2), (5, 1), (2, 0.005)])
def test_gradient_equals_differences_of_enumeration(name, soft_clip, k, temperature):
    loss, labels = TupleLoss(name, temperature, soft_clip=soft_clip), [0, 1, 0, 2, 1, 0, 2, 3]
    z, direction = np.random.default_rng(k).normal(size=(2, 8, 3))
    up, down = (
        reference.enumerated_risk(z + e * direction, labels, k, loss) for e in (1e-7, -1e-7)
    )
    _, gradient = exact_gradient(Sample.of(z, labels, k), loss)
    assert np.sum(gradient * direction) == pytest.approx((up - down) / 2e-7, rel=1e-5, abs=1e-6)


@pytest.mark.parametrize("detail", Detail)
@pytest.mark.parametrize(("k", "spread"), [(1, 1), (7, 30), (49, 3), (50, 0.01), (50, 10)])
def test_the_two_logistic_kernels_agree(k, spread, detail, monkeypatch):
    monkeypatch.setattr(binned, "VALUES_AT_ONCE", 1)
    positives, negatives = np.split(np.random.default_rng(k).normal(0, spread, (2, 104)), [4], 1)
    fast = binned.binned_means(positives.copy(), negatives.copy(), k, detail)
    difference = fast - recurrence_means(positives, negatives, k, detail)
    assert np.abs(difference.anchors).max() < 1e-9
    assert np.abs(difference.positives).max(initial=0) < 1e-7
    assert np.abs(difference.negatives).max(initial=0) < 1e-7


@pytest.mark.parametrize("k", [1, 199, 200, 201, 360, 400])
def test_large_k_matches_the_hypergeometric_sum(k):
    """With two values among the negatives, a subset is described by one count."""
    negatives = np.repeat([[1.7, -0.9]], [30, 370], axis=1)
    expected = sum(
        math.comb(30, j) * math.comb(370, k - j) / math.comb(400, k)
        * math.log1p(j * math.exp(1.7 - 0.5) + (k - j) * math.exp(-0.9 - 0.5))
        for j in range(min(30, k) + 1)
    )  # fmt: skip
    found = anchor_means(np.array([[0.5]]), negatives, k, TupleLoss("logistic"), Detail.GIVEN)
    assert found.anchors[0] == pytest.approx(expected, abs=1e-8, rel=0)
    assert found.negatives.mean() == pytest.approx(expected, abs=1e-8, rel=0)


@pytest.mark.parametrize("name", ["zero-one", "hinge", "logistic"])
def test_block_size_changes_nothing(name, monkeypatch):
    sample = Sample.of(*reference.blobs(61), 3)
    whole = exact_estimate(sample, TupleLoss(name))
    for module in (exact, zero_one):
        monkeypatch.setattr(module, "PAIRS_AT_ONCE", 1)
        monkeypatch.setattr(module, "FEWEST_ANCHORS", 7)
    split = exact_estimate(sample, TupleLoss(name))
    assert split.by_class == pytest.approx(whole.by_class, abs=1e-9)
    assert split.influence == pytest.approx(whole.influence, abs=1e-9)


@pytest.mark.parametrize("width", [3, 37, 515])
def test_a_collapsed_encoder_loses_every_tie(width):
    z, labels = (
        np.tile(np.random.default_rng(width).normal(size=width), (103, 1)),
        np.arange(103) % 4,
    )
    assert risk.u_statistic(z, labels, loss="zero-one", temperature=0.07) == 1
    assert risk.tuple_risk(z, risk.sample_tuples(labels, 1, 500), "zero-one") == 1
    assert risk.u_statistic(z, labels) == pytest.approx(math.log(6))


def test_memory_stays_far_below_the_similarity_matrix():
    sample = Sample.of(*reference.blobs(4000), 5)
    exact_estimate(Sample.of(*reference.blobs(40), 5), TupleLoss("logistic"))  # Loads the kernels.
    tracemalloc.start()
    exact_estimate(sample, TupleLoss("logistic"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 4000**2 / 5


@pytest.mark.parametrize("seed", range(5))
def test_pairs_that_share_documents_equal_enumeration(seed):
    rng = np.random.default_rng(seed)
    owners, loss = rng.permutation([0, 0, 0, 1, 2, 2, 3]), TupleLoss("zero-one")
    queries, documents = rng.normal(size=(7, 3)), rng.normal(size=(4, 3))[owners]
    tuples = [t for t in reference.all_pair_tuples(7, 2) if owners[t[0]] not in owners[list(t[2:])]]
    losses = reference.listed(queries, documents, tuples, loss)
    found = exact_estimate(Sample.of_pairs(queries, documents, 2).sharing(owners), loss)
    assert found.value == pytest.approx(np.mean(list(reference.by_anchor(losses).values())))
    assert found.influence == pytest.approx(
        reference.enumerated_influence(losses, owners, 2, paired=True)
    )


@pytest.mark.parametrize("k", [1, 150, 299])
def test_zero_one_at_a_large_k_with_unequal_classes(k):
    z, labels = np.random.default_rng(k).normal(size=(600, 2)), np.repeat([0, 1, 2], [300, 297, 3])
    z += 9 * np.eye(3, 2)[labels] - 3
    products, same = z @ z.T, labels[:, None] == labels
    wins = []
    for row in range(600):
        negatives = products[row, ~same[row]]
        positives = products[row, same[row] & (np.arange(600) != row)]
        beaten = (positives[:, None] > negatives).sum(axis=1).tolist()
        wins.append(
            sum(math.comb(r, k) for r in beaten) / math.comb(len(negatives), k) / len(beaten)
        )
    assert risk.u_statistic(z, labels, k, "zero-one") == pytest.approx(1 - np.mean(wins), abs=1e-9)


def test_float32_similarities_give_the_precise_risk():
    z, labels = reference.blobs(200)
    sample = Sample.of(z + 3, labels, 5)
    for coarse, rows in (zero_one.products, sample), (zero_one.cosines, sample.normalized()):
        found = zero_one.row_risks(coarse(z + 3), sample.classes).estimate()
        expected = exact_estimate(rows, TupleLoss("zero-one"))
        assert found.value == pytest.approx(expected.value, abs=1e-4)
        assert found.influence == pytest.approx(expected.influence, abs=2e-3)
