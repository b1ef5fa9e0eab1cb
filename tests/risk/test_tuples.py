from collections import Counter

import numpy as np
import pytest
from scipy.stats import chisquare

from phasescope import risk
from phasescope.risk import TupleLoss, tuples
from phasescope.risk.sample import Classes, Sample
from phasescope.risk.tuples import MISSING, deal_at_shares, deal_tuples, is_complete, tuple_losses
from tests.risk import reference


@pytest.mark.parametrize("floyd_up_to", [64, 0])
def test_sampler_follows_the_law_of_the_u_statistic(floyd_up_to, monkeypatch):
    monkeypatch.setattr(tuples, "FLOYD_UP_TO", floyd_up_to)
    labels = np.array([1, 0, 2, 1, 0, 1])  # Class 2 has no positive.
    possible = list(reference.all_tuples(labels, 2))
    of_anchor = Counter(rows[0] for rows in possible)
    drawn = Counter((a, p, *sorted(n)) for a, p, *n in risk.sample_tuples(labels, 2, 6000).tolist())
    assert set(drawn) == set(possible)
    expected = [6000 / 5 / of_anchor[rows[0]] for rows in possible]
    assert chisquare([drawn[rows] for rows in possible], expected).pvalue > 1e-3


@pytest.mark.parametrize(
    "loss",
    [
        TupleLoss(),
        TupleLoss("hinge", 0.5, 2),
        TupleLoss("logistic", 0.001),
        TupleLoss("logistic", soft_clip=1),
    ],
)
def test_losses_of_listed_tuples(loss):
    z, labels = reference.blobs(9, classes=3)
    expected = reference.listed(z, z, reference.all_tuples(labels, 2), loss)
    found = tuple_losses(Sample.of(z, labels, 2), np.array(list(expected)), loss)
    assert found == pytest.approx(list(expected.values()))


def test_disjoint_tuples_share_no_row():
    labels = np.random.default_rng(0).choice(4, 300, p=[0.5, 0.3, 0.15, 0.05])
    dealt = risk.disjoint_tuples(labels, 3)
    assert len(np.unique(dealt)) == dealt.size > 100
    assert (labels[dealt[:, 0]] == labels[dealt[:, 1]]).all()
    assert (labels[dealt[:, :1]] != labels[dealt[:, 2:]]).all()


def test_dealt_tuples_are_independent_draws_from_the_population():
    """The step on which the betting certificate rests, for both ways of dealing."""
    rng, shares = np.random.default_rng(0), np.array([0.6, 0.3, 0.1])
    law = (shares[:, None] * shares / (1 - shares[:, None]))[~np.eye(3, dtype=bool)]
    dealt, drawn = [], []
    for _ in range(1500):
        classes = Classes.of(rng.choice(3, 150, p=shares), 1)
        dealt.append(classes.codes[deal_tuples(classes, rng.permutation(150), 2)])
        drawn.append(classes.codes[deal_at_shares(classes, shares, 2, rng)])
    for codes in np.array(dealt), np.array(drawn):
        anchor, negative = codes[..., 0], codes[..., 2]
        kinds = 2 * anchor + negative - (negative > anchor)
        counts = np.bincount(6 * kinds[:, 0] + kinds[:, 1], minlength=36)
        assert chisquare(counts, 1500 * np.outer(law, law).ravel()).pvalue > 1e-3


def test_more_rows_never_change_a_complete_tuple():
    labels = np.random.default_rng(1).choice(3, 400, p=[0.7, 0.2, 0.1])
    short = deal_tuples(Classes.of(labels[:80], 2), np.arange(80), 20)
    long = deal_tuples(Classes.of(labels, 2), np.arange(400), 20)
    assert 0 < is_complete(short).sum() < 20
    assert np.array_equal(short[short != MISSING], long[short != MISSING])


def test_pairs_are_dealt_whole():
    dealt = deal_tuples(Classes.of_pairs(7, 2), np.arange(7), 3)
    assert dealt.tolist() == [[0, 0, 1, 2], [3, 3, 4, 5], [MISSING] * 4]
