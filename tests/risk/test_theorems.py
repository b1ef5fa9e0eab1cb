import numpy as np
import pytest

from phasescope.core.errors import InputError
from phasescope.risk import LinearMaps, Networks, TupleLoss, excess_risk_bound

SMALL = LinearMaps(spectral=1, row_sum=1)


def labels(*counts):
    return np.repeat(np.arange(len(counts)), counts)


@pytest.mark.parametrize(
    ("counts", "k", "tuples", "remedy", "effective_n"),
    [
        ((500, 500, 500), 2, None, "more labels", 250),
        ((500, 500, 20), 2, None, "more of the rarest class", 10),
        ((500, 500, 500), 50, None, "a smaller k", 20),
        ((990, 10), 1, None, "more of the rarest class", 5),
        ((500, 500, 500), 2, 30, "more tuples", 250),
        ((500, 500, 500), 2, 10**6, "more labels", 250),
    ],
)
def test_advice_names_what_binds(counts, k, tuples, remedy, effective_n):
    bound = excess_risk_bound(SMALL, labels(*counts), k, tuples=tuples)
    assert (bound.advice.remedy, bound.effective_n) == (remedy, effective_n)


def test_terms_add_up_and_fall_as_the_root_of_the_rows():
    few, many = (excess_risk_bound(SMALL, labels(n, n), 1, tuples=n) for n in (10_000, 40_000))
    assert few.total == pytest.approx(sum(few.terms.values()))
    assert few.total == pytest.approx(2 * many.total)
    assert (few.theorem, few.vacuous) == ("5.2", False)


def test_what_was_not_seen_or_not_reached_costs_more():
    plain = excess_risk_bound(SMALL, labels(900, 900), 1)
    lonely = excess_risk_bound(SMALL, labels(900, 899, 1), 1)
    assert lonely.terms["classes too small for a tuple"] == pytest.approx(2 * plain.ceiling / 1800)


def test_a_clip_replaces_the_ceiling():
    loss = TupleLoss("logistic", soft_clip=2)
    assert excess_risk_bound(Networks((4, 8, 2), (9, 9)), labels(50, 50), 1, loss).ceiling == 2


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: excess_risk_bound(SMALL, labels(9, 9), 1, "zero-one"), "Lipschitz"),
        (lambda: LinearMaps(0, 1), "spectral"),
        (lambda: Networks((4, 8, 2), (1,)), "one a layer"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(InputError, match=words):
        call()
