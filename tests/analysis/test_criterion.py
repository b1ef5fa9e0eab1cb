"""One criterion, from the user, the run or our default, which everything follows."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import phasescope as ps
from phasescope.analysis.comparison import compare, rank
from phasescope.analysis.measurements import snapshot_metrics
from phasescope.analysis.scoring import scorer_for
from phasescope.analysis.scoring.vectors import are_bits
from phasescope.cli import main
from phasescope.core.criterion import Criterion
from phasescope.core.history import Curve, History
from phasescope.core.probe import Probe, Retrieval
from phasescope.report.json import comparison_json
from phasescope.result import RankedModels, analyze_layers
from tests.analysis.simulated import series

RNG = np.random.default_rng(0)
DOCUMENTS, JUNK, NOISE = RNG.normal(size=(3, 120, 64))
Z = np.vstack([DOCUMENTS + 3 * NOISE, DOCUMENTS])
PAIRED = Probe(retrieval=Retrieval.of(120, 120))


def run_of(*snapshots, probe=PAIRED, name="run", **known):
    steps = np.arange(len(snapshots), dtype=float)
    return History(name, steps=steps, snapshots=snapshots, probe=probe, **known)


def value_of(z, **choices):
    return scorer_for(PAIRED, z, Criterion(**choices)).score(z).value


def plain_mrr(table):
    return np.mean(1 / (table >= table.diagonal()[:, None]).sum(axis=1))


def test_the_user_comes_before_the_run_and_the_run_before_our_default():
    declared = Criterion.by("model", similarity="dot", pooling="cls", truncate_dim=32)
    declared = Criterion.by("trainer", metric="ndcg@5").over(declared)
    result = ps.analyze(run_of(Z, Z, criterion=declared), truncate_dim=16)
    found = result.to_json()["criterion"]
    assert found.pop("chosen_by") == {
        "metric": "trainer",
        "better": "default",
        "similarity": "model",
        "pooling": "model",
        "truncate_dim": "user",
        "precision": "default",
    }
    assert [*found.values()] == ["ndcg@5", "higher", "dot", "cls", 16, "float32", None, 120, 120]
    assert result.keep.value == value_of(Z[:, :16], metric="ndcg@5", similarity="dot")


def test_a_trainers_curve_rules_a_log_but_not_a_probe_and_may_be_missing():
    curves = {name: Curve(np.arange(2.0), np.arange(2.0)) for name in ("val_acc", "mine")}
    chosen = Criterion.by("trainer", metric="mine", better="lower")
    log = History("log", scalars=curves, criterion=chosen)
    assert (ps.analyze(log).keep.basis, ps.analyze(log).keep.step) == ("mine", 0)
    assert ps.analyze(log, select_direction="higher").keep.step == 1
    assert ps.analyze(run_of(Z, Z, scalars=curves, criterion=chosen)).keep.basis == "mrr"
    gone = replace(log, criterion=Criterion.by("trainer", metric="gone", better="lower"))
    assert (ps.analyze(gone).keep.basis, ps.analyze(gone).keep.step) == ("val_acc", 1)


@pytest.mark.parametrize(
    ("choices", "words"),
    [
        ({"select": "spearman"}, "needs scored pairs.*select mrr"),
        ({"select": "ndcg"}, "no curve named 'ndcg'.*ndcg@10"),
        ({"select": "map", "select_direction": "lower"}, "higher is better for map"),
        ({"select_direction": "lower"}, "higher is better for mrr"),
        ({"similarity": "hamming", "precision": "int8"}, "compares bits, not int8"),
        ({"similarity": "l2"}, "'cosine' or 'dot'"),
        ({"truncate_dim": 65}, "have 64 dimensions"),
        ({"truncate_dim": 0}, "above 0"),
    ],
)
def test_a_choice_that_cannot_be_followed_is_refused(choices, words):
    with pytest.raises(ps.InputError, match=words):
        ps.analyze(run_of(Z, Z), **choices)


def test_a_log_has_no_vectors_to_cut():
    with pytest.raises(ps.InputError, match="--truncate-dim applies to embeddings"):
        ps.analyze(History("log", scalars={"loss": Curve(*np.eye(2)[::-1])}), truncate_dim=8)


def test_a_measured_curve_knows_its_own_direction():
    result = ps.analyze(np.array([Z, Z]), groups=np.arange(240) % 120, select="lidar")
    assert result.measurements.criterion.better == "higher"


def test_the_flags_and_the_cache_keep_criteria_apart(tmp_path, capsys):
    with ps.Recorder(tmp_path / "run", probe=PAIRED, watch=False) as recorder:
        recorder.record(0, {"queries": Z[:120], "documents": Z[120:]})
    for flags, choices in (
        ("", {}),
        ("--similarity dot --select recall@3", {"similarity": "dot", "metric": "recall@3"}),
        ("--precision binary --truncate-dim 40", {"precision": "binary", "truncate_dim": 40}),
    ):
        main(
            [
                "analyze",
                str(tmp_path / "run"),
                "--out",
                str(tmp_path / "out"),
                "--json",
                *flags.split(),
            ]
        )
        kept = json.loads(capsys.readouterr().out)["keep"]
        assert kept["value"] == pytest.approx(value_of(Z, **choices))


def test_what_is_logged_follows_the_criterion_and_shows_both_towers():
    z = Z + np.r_[np.full(120, 100.0), np.zeros(120)][:, None]
    logged = snapshot_metrics(z, PAIRED, Criterion(metric="precision@7", similarity="dot"))
    assert logged["precision@7"] == value_of(z, metric="precision@7", similarity="dot")
    assert logged["reverse_mrr"] == value_of(z, metric="reverse_mrr", similarity="dot")
    assert logged["query_rank"] < 10 < 50 < logged["document_rank"]
    assert logged["tower_gap"] == pytest.approx(1, abs=0.05)


def test_int8_rounds_each_dimension_to_256_levels():
    z = Z.copy()
    z[-1] *= 600  # One outlier stretches every range.
    low, step = z.min(axis=0), np.ptp(z, axis=0) / 255
    rounded = np.rint((z - low) / step) * step + low
    expected = plain_mrr(rounded[:120] @ rounded[120:].T)
    assert value_of(z, similarity="dot", precision="int8") == pytest.approx(expected, abs=5e-4)
    assert expected != pytest.approx(value_of(z, similarity="dot"), abs=0.005)


def test_bits_are_judged_by_hamming_however_they_are_stored():
    packed = np.packbits(Z > 0, axis=1).astype("f4")
    binary = value_of(Z, precision="binary")
    assert value_of(np.sign(Z)) == value_of(packed) == value_of(packed - 128) == binary
    assert value_of(packed, truncate_dim=20) == value_of(Z[:, :20], similarity="hamming")
    # Equal distances come in an arbitrary order, so the value lies between the two extremes.
    table = -cdist(Z[:120] > 0, Z[120:] > 0, "hamming")
    assert plain_mrr(table) < binary < plain_mrr(table + 1e-9 * np.eye(120))


def test_numbers_that_were_rounded_to_bytes_are_no_bits():
    levels = np.rint(255 * (Z - Z.min(axis=0)) / np.ptp(Z, axis=0))
    activations = np.rint(255 * Z.clip(0) / Z.max())
    assert not any(map(are_bits, (levels, levels - 128, activations, np.eye(9), Z)))


def test_our_default_cosine_does_not_call_a_dot_product_model_worse():
    queries, probe = DOCUMENTS + 2 * NOISE, Probe(retrieval=Retrieval.of(120, 240))
    stages = [(1, 0), (1, 0), (0.05, 1), (0.05, 1), (0.05, 1), (0.05, 1)]
    snapshots = [
        np.vstack([queries, (1 + t) * DOCUMENTS + 0.5 * t * NOISE, size * (JUNK + 3 * t * queries)])
        for size, t in stages
    ]
    run = run_of(*snapshots, probe=probe)
    result = ps.analyze(run)
    assert (result.keep.trend, result.keep.better_by) == (None, "dot")
    assert not any(event.effect == "worse" for event in result.events)
    assert result.measurements.judge.decline() is None
    assert ps.analyze(run, similarity="dot").keep.trend == "better"
    chosen = ps.analyze(run, similarity="cosine")
    assert (chosen.keep.trend, chosen.measurements.judge.decline()[1].at) == ("worse", 2)


def test_a_cloud_that_drifts_from_the_origin_has_not_collapsed():
    labels, snapshots = series([0.7, 0.7, 1, 1, 1])
    run = np.array(snapshots) + np.reshape([0, 0, 100, 100, 100], (-1, 1, 1))
    for result in (ps.analyze(run, labels), ps.analyze(run, labels, similarity="euclidean")):
        assert (result.collapsed_at, result.keep.trend == "worse") == (None, False)


def test_a_run_that_is_worse_by_every_similarity_is_called_so():
    labels, snapshots = series([1, 0.7, 0.4])
    assert ps.analyze(np.array(snapshots), labels).keep.trend == "worse"


@pytest.mark.parametrize(("noise", "limit"), [(0.1, "ceiling"), (3, None), (1e4, "floor")])
def test_a_probe_that_is_too_easy_or_too_hard_is_known_for_it(noise, limit):
    z = np.vstack([DOCUMENTS + noise * NOISE, DOCUMENTS])
    assert ps.analyze(np.array([z, z]), groups=np.arange(240) % 120).keep.limit == limit


def test_a_metric_with_a_low_ceiling_has_a_margin_to_match():
    worse = np.vstack([DOCUMENTS + 30 * NOISE, DOCUMENTS])
    assert ps.analyze(run_of(Z, worse), select="precision@90").keep.course.overall.effect == "worse"


def test_each_model_is_ranked_by_its_own_similarity_and_all_by_one_metric():
    z = Z * RNG.uniform(0.2, 2, (240, 1))
    criteria = {"dot": Criterion.by("model", similarity="dot"), "plain": Criterion(metric="map")}
    ranking = rank({"dot": z, "plain": z}, PAIRED, criteria)
    values = {one.name: one.score.value for one in ranking.standings}
    assert values == {
        "plain": value_of(z, metric="map"),
        "dot": value_of(z, metric="map", similarity="dot"),
    }
    assert str(RankedModels(**vars(ranking))).startswith("plain is better")
    shared = ranking.to_json()["criterion"]
    assert (shared["metric"], shared["similarity"], shared["precision"]) == ("map", None, "float32")


def test_runs_are_compared_by_the_selected_metric_or_curve_on_a_layer_that_they_share():
    labels, (good, fair, poor) = series([1.2, 0.8, 0.3])

    def result(name, accuracy, select=None, **layers):
        curves = {"val_acc": Curve(np.arange(2.0), np.array([0, accuracy]))}
        known = {"probe": Probe.of(labels=labels), "name": name, "scalars": curves}
        histories = [run_of(z, z, layer=layer, **known) for layer, z in layers.items()]
        return analyze_layers(histories, Criterion(metric=select))

    def ranking(*results):
        found = comparison_json(compare(results))["ranking"]
        return found["basis"], found["best"]

    assert ranking(result("a", 1, "risk", x=fair), result("b", 0.5, "risk", x=good)) == (
        "risk",
        "b",
    )
    by_curve = result("a", 0.5, "val_acc", x=good), result("b", 1, "val_acc", x=poor)
    assert ranking(*by_curve) == ("val_acc", "b")
    assert ranking(result("a", 1, body=good, head=poor), result("b", 1, head=fair))[1] == "b"


def test_a_choice_of_vectors_is_not_dropped_in_silence_for_a_curve():
    snapshots = np.random.default_rng(0).normal(size=(60, 4)) + np.zeros((3, 1, 1))
    with pytest.raises(ps.InputError, match="judged by the curve 'knn_accuracy'"):
        ps.analyze(snapshots, np.arange(60) % 3, select="knn_accuracy", truncate_dim=1)


def test_of_level_steps_in_a_run_that_declines_the_lower_risk_is_kept_and_said_to_be():
    rows, noise = np.arange(240), np.random.default_rng(0).normal(size=(240, 8))
    whole, split = np.eye(8)[rows % 4], np.eye(8)[rows % 8]  # Neighbours cannot see a class split.
    snapshots = np.array([whole + noise, 30 * whole + noise, 30 * split + noise, whole + noise])
    snapshots[1, :4], snapshots[2, 8:11] = snapshots[1, 101:105], snapshots[2, 113:116]  # Errors.
    result = ps.analyze(snapshots, rows % 4)
    assert (result.keep.step, result.keep.course.best.step) == (1, 2)
    assert "its contrastive risk is the lowest" in str(result)
