import ir_measures
import numpy as np
import pytest
from ir_measures import RR, R, nDCG

from phasescope.analysis.scoring import retrieval, scorer_for
from phasescope.core.probe import Probe, Retrieval
from phasescope.risk.sample import unit_rows

MEASURES = {"mrr": RR, "recall@1": R @ 1, "recall@10": R @ 10, "ndcg@10": nDCG @ 10}


def basis_of(queries, documents, relevant=None, ids=None):
    z = np.vstack([queries, documents])
    task = Retrieval.of(len(queries), len(documents), relevant)
    return scorer_for(Probe(ids=ids, retrieval=task), z), z


@pytest.mark.parametrize("most_relevant", [1, 3, 25])
def test_the_values_are_those_of_trec_eval(most_relevant, monkeypatch):
    monkeypatch.setattr(retrieval, "PAIRS_AT_ONCE", 1_000)
    rng = np.random.default_rng(most_relevant)
    documents = rng.normal(size=(90, 8))
    relevant = [
        (query, int(document), int(rng.integers(1, 4)))
        for query in range(2, 60)  # Two queries have no judgement.
        for document in rng.choice(40, rng.integers(most_relevant) + 1, replace=False)
    ]
    queries = rng.normal(size=(60, 8))
    for query, document, grade in relevant:
        queries[query] += grade / 2 * documents[document]
    qrels = [ir_measures.Qrel(str(q), str(d), grade) for q, d, grade in relevant]
    cosines = unit_rows(queries) @ unit_rows(documents).T
    run = [ir_measures.ScoredDoc(str(q), str(d), float(s)) for (q, d), s in np.ndenumerate(cosines)]
    expected = ir_measures.pytrec_eval.calc_aggregate(MEASURES.values(), qrels, run)

    basis, z = basis_of(queries, documents, rng.permutation(relevant))
    curves = basis.score(z).curves
    for name, measure in MEASURES.items():
        assert curves[name] == pytest.approx(expected[measure])
    assert basis.queries == 58


@pytest.mark.parametrize("by", ["embedding", "rounded embedding", "id"])
def test_identical_documents_are_one(by):
    rng = np.random.default_rng(0)
    images = rng.normal(size=(40, 16)).repeat(5, axis=0)
    error = {"embedding": 0, "rounded embedding": 1e-6, "id": 1e-2}[by]
    ids = (*map(str, range(200)), *(f"image {row // 5}" for row in range(200)))
    documents = images + error * rng.normal(size=images.shape)
    basis, z = basis_of(images, documents, ids=ids if by == "id" else None)
    found = basis.score(z)
    assert (found.value, len(found.influence)) == (1, 40)
    assert basis.documents == 40


@pytest.mark.parametrize("from_the_start", [False, True])
def test_a_collapse_ranks_every_answer_last(from_the_start):
    z = np.random.default_rng(0).normal(size=(100, 7)).astype(np.float32)
    collapsed = np.tile(z[0], (100, 1))
    first = collapsed if from_the_start else z
    assert basis_of(first[:50], first[50:])[0].score(collapsed).value == pytest.approx(1 / 50)


def test_chance_is_the_score_of_a_random_order():
    rng = np.random.default_rng(0)
    relevant = [
        (query, (query + more) % 12) for query in range(3_000) for more in range(query % 3 + 1)
    ]
    basis, z = basis_of(rng.normal(size=(3_000, 50)), rng.normal(size=(12, 50)), relevant)
    assert basis.score(z).value == pytest.approx(basis.chance, abs=0.015)


def test_a_query_that_got_worse_names_what_outranks_its_answer():
    ids = ("cat?", "dog?", "cat", "dog", "fox")
    probe = Probe(ids=ids, retrieval=Retrieval.of(2, 3))
    before = np.vstack([np.eye(2, 3), np.eye(3)])
    after = np.vstack([[1, 0, 0], [0, 0.5, 1], np.eye(3)])
    basis = scorer_for(probe, before)
    (change,) = basis.losers(basis.score(before), basis.score(after))
    assert change == (1, "dog?", 1, 0.5, "dog", "fox", 4)
