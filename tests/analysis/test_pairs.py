"""Spearman's correlation of scored pairs."""

import numpy as np
import pytest
from scipy.stats import spearmanr
from sentence_transformers.sentence_transformer.evaluation import EmbeddingSimilarityEvaluator

import phasescope as ps
from phasescope.analysis.scoring import scorer_for
from phasescope.core.criterion import Criterion
from phasescope.core.history import History
from phasescope.core.probe import Probe, ScoredPairs
from tests.analysis.lookup import lookup_model

COUNT = 200
RNG = np.random.default_rng(0)
GOLD = RNG.integers(6, size=COUNT)  # With many ties, as people's scores have.
FIRST = RNG.normal(size=(COUNT, 16))
Z = np.vstack([FIRST, GOLD[:, None] / 5 * FIRST + RNG.normal(size=FIRST.shape)])
PROBE = Probe(pairs=ScoredPairs.of(np.c_[range(COUNT), range(COUNT, 2 * COUNT), GOLD]))


@pytest.mark.parametrize("similarity", ["cosine", "dot", "euclidean"])
def test_the_value_is_that_of_sentence_transformers(similarity):
    texts = [str(row) for row in range(len(Z))]
    evaluator = EmbeddingSimilarityEvaluator(texts[:COUNT], texts[COUNT:], GOLD.tolist())
    expected = evaluator(lookup_model(Z, similarity))[f"spearman_{similarity}"]
    score = scorer_for(PROBE, Z, Criterion(similarity=similarity)).score(Z)
    assert score.value == pytest.approx(expected)


def test_a_pairs_influence_is_what_leaving_it_out_does():
    scorer = scorer_for(PROBE, Z, Criterion(similarity="dot"))
    dots, score = np.sum(Z[:COUNT] * Z[COUNT:], axis=1), scorer.score(Z)
    without = [spearmanr(np.delete(dots, i), np.delete(GOLD, i))[0] for i in range(COUNT)]
    assert score.influence == pytest.approx(score.value - np.array(without), abs=6e-4)
    assert np.abs(score.influence).max() > 0.006


def test_a_collapsed_encoder_orders_no_pairs():
    assert scorer_for(PROBE, Z).score(np.ones_like(Z)).value == 0


def test_the_pair_that_lost_most_is_named_with_its_partner():
    scorer, row = scorer_for(PROBE, Z), int(np.argmax(GOLD))
    spoilt = Z.copy()
    spoilt[COUNT + row] = -Z[row]
    worst = scorer.losers(scorer.score(Z), scorer.score(spoilt))[0]
    assert (worst.row, worst.answer) == (row, f"row {COUNT + row}")


def test_a_run_of_scored_pairs_gets_a_verdict_and_a_page(tmp_path):
    blurred = Z + np.random.default_rng(1).normal(size=Z.shape)
    run = History("sts", steps=np.arange(2.0), snapshots=[Z, blurred], probe=PROBE)
    result = ps.analyze(run, precision="int8")
    assert (result.keep.basis, result.keep.step, result.keep.trend) == ("spearman", 0, "worse")
    assert result.to_json()["criterion"]["rows"] == COUNT
    assert "Spearman correlation" in result.save_report(tmp_path / "report.html").read_text()
