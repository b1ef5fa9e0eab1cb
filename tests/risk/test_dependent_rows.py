"""Small classes and shared documents, whose rows are lucky or unlucky together."""

from itertools import combinations

import numpy as np
import pytest

from phasescope import risk
from phasescope.core.errors import InputError
from phasescope.risk import sampled

RNG = np.random.default_rng(0)
OWNERS = np.arange(200) // 5
DOCUMENTS = RNG.normal(size=(40, 8))[OWNERS]
QUERIES = DOCUMENTS + RNG.normal(size=(200, 8))


@pytest.mark.parametrize("size", [2, 3])
@pytest.mark.parametrize("design", [None, "stratified"])
def test_the_error_of_small_classes_is_the_spread_of_their_estimates(size, design):
    rng, labels = np.random.default_rng(size), np.arange(240) // size
    centres, found = rng.normal(size=(120, 16)), []
    for _ in range(60):
        centres = centres if design else rng.normal(size=centres.shape)
        z = centres[labels] + rng.normal(size=(240, 16))
        found.append(risk.assess(z, labels, normalize=True, design=design))
    spread = np.std([one.estimate for one in found], ddof=1)
    assert 0.8 < np.mean([one.standard_error for one in found]) / spread < 1.5


def test_the_effective_size_of_small_classes_grows_with_their_number():
    few, many = (risk.assess(QUERIES[:rows], np.arange(rows) // 2) for rows in (70, 140))
    assert (few.effective_n, many.effective_n, many.advice.remedy) == (10, 20, "more classes")


def test_copies_of_the_positive_are_no_negatives():
    rows = [0, 1, 2, 5, 6, 10, 15, 20]
    similar, owners = QUERIES[rows] @ DOCUMENTS[rows].T, OWNERS[rows]
    by_query = [
        np.mean([max(pair) >= row[own] for pair in combinations(row[owners != owners[own]], 2)])
        for own, row in enumerate(similar)
    ]
    found = risk.assess(QUERIES[rows], k=2, documents=DOCUMENTS[rows])
    assert 0 < found.estimate == pytest.approx(np.mean(by_query))
    assert "8 pairs have 5 distinct documents" in found.cautions[0]


def test_copies_of_whole_pairs_tighten_nothing():
    once = risk.assess(QUERIES[::5], documents=DOCUMENTS[::5], k=1, design="iid")
    copied = risk.assess(QUERIES[::5][OWNERS], documents=DOCUMENTS, k=1, design="iid")
    assert copied.interval == pytest.approx(once.interval)
    assert copied.certificate == once.certificate


def test_sampled_tuples_agree(monkeypatch):
    exact = risk.assess(QUERIES, documents=DOCUMENTS)
    monkeypatch.setattr(sampled, "MOST_EXACT_ROWS", 10)
    assert risk.assess(QUERIES, documents=DOCUMENTS).interval == pytest.approx(
        exact.interval, abs=0.005
    )


def test_collapsed_documents_are_not_copies():
    assert risk.assess(QUERIES, documents=np.ones((200, 8))).estimate == 1


def test_ids_overrule_the_embeddings():
    assert risk.assess(DOCUMENTS, documents=DOCUMENTS, normalize=True).estimate == 0
    apart = risk.assess(DOCUMENTS, documents=DOCUMENTS, normalize=True, document_ids=range(200))
    assert apart.estimate > 0.09
    with pytest.raises(InputError, match="3 distinct documents"):
        risk.assess(QUERIES, documents=DOCUMENTS, document_ids=OWNERS % 3)
