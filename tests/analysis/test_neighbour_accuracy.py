"""Neighbour accuracy against its plain definition, and beside the risk."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import phasescope as ps
from phasescope.analysis.scoring import scorer_for
from phasescope.analysis.scoring.class_metrics import CLASS_METRICS, ClassMetric
from phasescope.analysis.scoring.scorer import Rating
from phasescope.core.probe import Probe
from tests.analysis.simulated import series

LABELS, (Z,) = series([0.6], rows=150)


def plain_shares(z, labels):
    cosines, shares = 1 - cdist(z, z, "cosine"), []
    np.fill_diagonal(cosines, -np.inf)
    for row, label in enumerate(labels):
        voters = np.argsort(-cosines[row])[: min(20, np.sum(labels == label) - 1)]
        weights = np.exp(cosines[row, voters] / 0.05)
        shares.append(
            weights @ (labels[voters] == label) / weights.sum() if len(voters) else np.nan
        )
    return np.array(shares)


def score(z, labels):
    return scorer_for(Probe.of(labels=labels), z).score(z)


def test_it_is_the_own_classs_share_of_a_weighted_vote():
    labels = np.r_[9, 8, 8, 8, LABELS[4:]]  # One row has no classmate, and three have two.
    found, expected = score(Z, labels), plain_shares(Z, labels)
    assert found.by_row == pytest.approx(expected, abs=1e-4, nan_ok=True)
    assert found.value == pytest.approx(np.nanmean(expected), abs=1e-5)


def test_a_narrow_cone_of_many_rows_gets_the_same_vote():
    labels, (z,) = series([0.6], rows=300)
    cone = z / z.std() + 20
    assert score(cone, labels).by_row == pytest.approx(plain_shares(cone, labels), abs=1e-4)


def test_a_metric_that_is_added_is_scored_by_its_own_computation(monkeypatch):
    def nearest_agrees(compared):
        codes, nearest = compared.classes.codes, compared.nearest(1)[0][:, 0]
        hits = (codes[nearest] == codes).astype(float)
        return Rating(hits.mean(), hits - hits.mean(), hits, np.where(hits, -1, nearest))

    words = {"kind": "labels", "title": "top-1 accuracy", "meaning": ""}
    with pytest.raises(TypeError, match="rate"):
        ClassMetric(**words)
    metric = ClassMetric(**words, rate=nearest_agrees, chance=lambda classes: 0.1)
    monkeypatch.setitem(CLASS_METRICS, "top_1", metric)
    result = ps.analyze(np.array([Z[::-1], Z]), LABELS, select="top_1")
    nearest = np.argsort(cdist(Z, Z, "cosine"))[:, 1]
    assert result.keep.basis == "top_1"
    assert result.curves["top_1"].values[-1] == pytest.approx(np.mean(LABELS[nearest] == LABELS))


def test_a_rows_influence_is_what_leaving_it_out_does():
    found = score(Z, LABELS)
    without = [plain_shares(np.delete(Z, i, 0), np.delete(LABELS, i)).mean() for i in range(150)]
    own = (found.by_row - found.value) / 150
    as_voter = np.mean(without) - np.array(without) - own
    assert found.influence == pytest.approx(own + as_voter / 2**0.5, abs=2e-4)


def test_a_collapse_scores_chance_though_the_rows_are_sorted_by_class():
    labels = np.repeat([0, 1], [30, 270])
    assert score(np.ones((300, 4)), labels).value == pytest.approx(0.82, abs=0.1)


def test_classes_that_fall_into_tight_parts_get_better_though_the_risk_rises():
    rng, labels = np.random.default_rng(0), np.arange(600) % 4
    parts, noise = rng.normal(size=(24, 16))[np.arange(600) % 24], rng.normal(size=(600, 16))
    run = np.array([t * parts + (1 - t) * (2.5 * np.eye(16)[labels] + noise) for t in (0, 0.9)])
    by_default, by_risk = ps.analyze(run, labels), ps.analyze(run, labels, select="risk")
    assert (by_default.keep.basis, by_default.keep.trend) == ("neighbour_accuracy", "better")
    assert (by_risk.keep.basis, by_risk.keep.trend) == ("risk", "worse")
    np.testing.assert_array_equal(by_default.curves["risk"], by_risk.curves["risk"])


def test_the_risk_tells_what_a_change_did_where_the_neighbours_see_nothing():
    rng, labels = np.random.default_rng(0), np.arange(400) % 4
    before = 20 * np.eye(8)[labels] + rng.normal(size=(400, 8))
    after = before.copy()
    after[::8] *= -1  # Half of one class leaves, and stays together.
    measured = ps.analyze(np.array([before, after]), labels).measurements
    assert (measured.judge.series.change(0, 1).effect, measured.judge.change(0, 1).effect) == (
        "unknown",
        "worse",
    )


def parting(leaves):
    """Four classes that are learnt. At the snapshots `leaves`, half of one is elsewhere, whole."""
    rng, labels = np.random.default_rng(0), np.arange(400) % 4
    noise, run = rng.normal(size=(400, 8)), []
    for number, strength in enumerate([0.5, 1.5, 3, *[8] * 11]):
        run.append(strength * np.eye(8)[labels] + noise)
        run[-1][::8] *= -1 if number in leaves else 1
    return np.array(run), labels


def test_a_lasting_rise_of_the_risk_is_told_and_bears_on_what_to_keep():
    result = ps.analyze(*parting(range(9, 14)))
    keep = result.keep
    assert keep.course.loss.effect == "unknown"
    assert (keep.trend, keep.step, keep.tied[-1], keep.last_is_worse) == ("worse", 8, 8, True)
    assert keep.to_json()["blurring"]["loss"]["effect"] == "worse"
    assert "then worse at separating the classes, from snapshot 9 on" in str(result)


def test_a_lasting_rise_of_the_risk_is_announced_live(tmp_path):
    (run, labels), news, stops = parting(range(9, 14)), [], []
    with ps.Recorder(tmp_path, labels=labels, on_event=news.append) as recorder:
        for step, z in enumerate(run[:11]):
            recorder.record(50 * step, z)
            stops.append(recorder.surely_worse)
    assert stops == [False] * 10 + [True]
    assert any("the contrastive risk has been behind its best" in one.words for one in news)


def test_a_risk_that_was_never_lowered_does_not_count():
    run, labels = parting(range(4, 14))
    assert ps.analyze(run[3:], labels).keep.trend == "no better"


def test_a_sudden_loss_that_lasts_is_damage_and_one_that_passes_is_not():
    run, labels = parting(range(9, 14))
    harmed = np.concatenate([run[:4], run[[4] * 10], run[[9] * 10]])
    harmed += 0.01 * np.random.default_rng(0).normal(size=harmed.shape)
    assert ps.analyze(harmed, labels).keep.damaged_from == 14
    assert ps.analyze(np.concatenate([harmed, harmed[4:14]]), labels).keep.damaged_from is None


def test_a_cloud_that_shrinks_onto_one_point_has_collapsed_though_its_order_is_kept():
    run = np.array([Z * size + 1 for size in (1, 1, 1, 0.1, 0.01, 0.001, 0.0003)])
    assert ps.analyze(run, LABELS, similarity="euclidean").state == "collapsed"
