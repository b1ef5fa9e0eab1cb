"""Retrieval's metrics against trec_eval, sentence-transformers and a plain sort."""

import ir_measures
import numpy as np
import pytest
from ir_measures import AP, RR, P, R, Success, nDCG
from scipy.spatial.distance import cdist
from sentence_transformers.sentence_transformer.evaluation import InformationRetrievalEvaluator

from phasescope.analysis.scoring import ranks, scorer_for
from phasescope.core.criterion import Criterion
from phasescope.core.probe import Probe, Retrieval
from tests.analysis.lookup import lookup_model

MEASURES = {
    "mrr": RR,
    "map": AP,
    "map@7": AP @ 7,
    "ndcg@3": nDCG @ 3,
    "ndcg@10": nDCG @ 10,
    "recall@1": R @ 1,
    "recall@20": R @ 20,
    "precision@5": P @ 5,
    "accuracy@5": Success @ 5,
}
PLAIN = {
    "cosine": lambda a, b: -cdist(a, b, "cosine"),
    "dot": lambda a, b: a @ b.T,
    "euclidean": lambda a, b: -cdist(a, b),
}


def basis_of(queries, documents, relevant=None, ids=None, itself=(), **choices):
    z = np.vstack([queries, documents])
    task = Retrieval.of(len(queries), len(documents), relevant, itself)
    return scorer_for(Probe(ids=ids, retrieval=task), z, Criterion(**choices)), z


def task_with(most_relevant):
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
    return queries, documents, rng.permutation(relevant)


@pytest.mark.parametrize("way", ["", "reverse_"])
@pytest.mark.parametrize(("most", "similarity"), [(1, "euclidean"), (3, "dot"), (25, "cosine")])
def test_each_querys_value_is_that_of_trec_eval(most, similarity, way, monkeypatch):
    monkeypatch.setattr(ranks, "TILE", (16, 32))
    queries, documents, relevant = task_with(most)
    table, judged = PLAIN[similarity](queries, documents), relevant
    if way:
        table, judged = table.T, relevant[:, [1, 0, 2]]
    qrels = [ir_measures.Qrel(str(q), str(d), grade) for q, d, grade in judged.tolist()]
    run = [ir_measures.ScoredDoc(str(q), str(d), float(s)) for (q, d), s in np.ndenumerate(table)]
    found = ir_measures.pytrec_eval.iter_calc(MEASURES.values(), qrels, run)
    expected = {(one.measure, int(one.query_id)): one.value for one in found}
    for name, measure in MEASURES.items():
        scorer, z = basis_of(queries, documents, relevant, metric=way + name, similarity=similarity)
        values = [expected[measure, asker] for asker in np.unique(judged[:, 0])]
        score = scorer.score(z)
        assert score.by_row == pytest.approx(values, abs=1e-6)
        assert score.value == score.curves[way + name] == pytest.approx(np.mean(values))
    assert (scorer.queries, scorer.documents) == (58, 90)


@pytest.mark.parametrize("similarity", PLAIN)
def test_the_values_are_those_of_sentence_transformers(similarity):
    queries, documents, relevant = task_with(3)
    right = {str(q): {str(d) for d in relevant[relevant[:, 0] == q, 1]} for q in range(60)}
    evaluator = InformationRetrievalEvaluator(
        {str(q): str(q) for q in range(60)},
        {str(d): str(60 + d) for d in range(90)},
        right,
        truncate_dim=6,
    )
    theirs = evaluator(lookup_model(np.vstack([queries, documents]), similarity))
    for name in ("ndcg@10", "mrr@10", "map@100", "recall@5", "precision@3", "accuracy@3"):
        choices = {"metric": name, "similarity": similarity, "truncate_dim": 6}
        scorer, z = basis_of(queries, documents, relevant[:, :2], **choices)
        assert scorer.score(z).value == pytest.approx(theirs[f"{similarity}_{name}"])


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-25, 0), (1e25, 0), (1e-2, 1)])
@pytest.mark.parametrize("similarity", PLAIN)
def test_tiles_rank_as_one_plain_table_does(similarity, scale, shift, monkeypatch):
    monkeypatch.setattr(ranks, "TILE", (7, 50))
    rng = np.random.default_rng(0)
    documents = rng.normal(size=(120, 12))
    queries = documents[:40] + 1.5 * rng.normal(size=(40, 12))
    queries, documents = ((scale * z + shift).astype("f4") for z in (queries, documents))
    table = PLAIN[similarity](queries.astype("f8"), documents.astype("f8"))
    expected = (table >= table.diagonal()[:, None]).sum(axis=1)
    scorer, z = basis_of(queries, documents, similarity=similarity)
    score = scorer.score(z)
    assert score.ranks.tolist() == expected.tolist()
    assert score.rivals.tolist() == np.where(expected > 1, 40 + table.argmax(axis=1), -1).tolist()


def test_a_query_never_retrieves_itself_or_a_copy_of_itself():
    rng = np.random.default_rng(0)
    queries = rng.normal(size=(20, 30))
    documents = np.vstack([queries + 0.2 * rng.normal(size=(20, 30)), queries, queries])
    own = [(query, 40 + query) for query in range(20)]
    for itself, expected in (((), 0.5), (own, 1)):
        scorer, z = basis_of(queries, documents, itself=itself)
        assert scorer.score(z).value == expected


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


@pytest.mark.parametrize("metric", [*MEASURES, "mrr@3"])
def test_chance_is_the_score_of_a_random_order(metric):
    rng = np.random.default_rng(0)
    relevant = [
        (query, (query + more) % 12) for query in range(3_000) for more in range(query % 3 + 1)
    ]
    basis, z = basis_of(
        rng.normal(size=(3_000, 50)), rng.normal(size=(12, 50)), relevant, metric=metric
    )
    assert basis.score(z).value == pytest.approx(basis.chance, abs=0.015)


def test_a_query_that_got_worse_names_what_outranks_its_answer():
    ids = ("cat?", "dog?", "cat", "dog", "fox")
    probe = Probe(ids=ids, retrieval=Retrieval.of(2, 3))
    before = np.vstack([np.eye(2, 3), np.eye(3)])
    after = np.vstack([[1, 0, 0], [0, 0.5, 1], np.eye(3)])
    basis = scorer_for(probe, before)
    (change,) = basis.losers(basis.score(before), basis.score(after))
    assert change == (1, "dog?", 1, 0.5, "dog", "fox", 4, 1, 2)
