from dataclasses import replace

import numpy as np
import pytest

from phasescope import geometry
from phasescope.analysis.curves import Origin
from phasescope.api import analyze
from phasescope.core.curve_names import is_bookkeeping
from phasescope.core.errors import InputError
from phasescope.core.history import Curve, History
from phasescope.core.probe import Labels, Probe
from phasescope.report.text import verdict
from tests.analysis import planted
from tests.analysis.planted import AT, STEPS


@pytest.fixture(scope="module")
def analysis():
    return analyze(planted.history())


def test_the_planted_transition_is_found_and_its_phases_named(analysis):
    (transition,) = analysis.transitions
    assert abs(transition.at - AT) <= 20
    assert analysis.remarks.phase_names == ["disk", "bowl"]
    assert analysis.state == "settled"
    assert analysis.checkpoint == analysis.keep.step == 590
    assert [(event.kind, event.at) for event in analysis.events] == [("transition", transition.at)]


def test_the_verdict_says_it_in_words(analysis):
    headline, summary, findings = verdict(analysis)
    assert headline == f"A phase transition at step {analysis.transitions[0].at:.0f}"
    assert "no measure of quality" in summary
    assert "The model learnt height (h): R² rose" in findings["What happened"]
    assert "It turned a disk into a bowl." in findings["What happened"]
    assert findings["What to keep"].startswith("Keep step 590")


def test_only_what_was_planted_has_moved(analysis):
    moved = [move.name for move in analysis.main_transition.moves]
    assert moved[0] == "r2/h"
    assert "singular_value/3" in moved
    assert not {"r2/angle", "radius", "loss"} & set(moved)


def test_the_rule_fires_when_the_mean_of_three_readings_passes_its_level(analysis):
    r2 = [geometry.linear_r2(z, planted.HEIGHT) for z in planted.snapshots()]
    passed = [STEPS[i] for i in range(2, len(STEPS)) if np.mean(r2[i - 2 : i + 1]) > 0.8]
    assert analysis.to_json()["r2_rule"]["at"] == passed[0]
    np.testing.assert_allclose(analysis.curves["r2/h"].values, r2, atol=1e-9)


def test_it_tells_whether_the_loss_showed_it(analysis):
    assert analysis.to_json()["transitions"][0]["loss_showed_it"] is False
    loud = analyze(planted.history(scalars={"loss": planted.stepping_loss()}))
    assert loud.to_json()["transitions"][0]["loss_showed_it"]


def test_labels_add_metrics_and_name_what_moved_but_do_not_move_the_transition(analysis):
    ids = [f"example {row}" for row in range(planted.ROWS)]
    labelled = analyze(planted.history(probe=Probe.of(labels=planted.ZONES, ids=ids)))
    assert labelled.transitions == analysis.transitions
    (change,) = labelled.to_json()["transitions"]
    assert change["classes"][0]["name"] == "rim"
    assert all(mover["name"].endswith("(class rim)") for mover in change["points"])
    assert {"knn_accuracy", "linear_probe_accuracy", "ari", "buds"} <= labelled.curves.keys()
    low, risk, high = (labelled.curves[f"risk{end}"].values for end in ("_low", "", "_high"))
    assert np.all((low < risk) & (risk < high))


def test_skipped_metrics_come_with_their_reasons(analysis):
    assert analysis.to_json()["skipped"]["Accuracy, risk and clusters"] == "no labels were given"
    assert "knn_accuracy" not in analysis.curves


def test_a_run_that_stays_flat_is_one_phase():
    calm = analyze(planted.history(snapshots=planted.snapshots(at=5000)))
    assert (calm.transitions, calm.remarks.phase_names, calm.to_json()["r2_rule"]["at"]) == (
        [],
        ["disk"],
        None,
    )
    assert "No sudden change was found" in verdict(calm).findings["What happened"]
    assert "never passed 0.8" in verdict(calm).findings["The paper's rule"]


@pytest.mark.parametrize("count", [1, 2, 11])
def test_a_short_run_cannot_tell(count):
    short = planted.history(steps=STEPS[:count], snapshots=planted.snapshots()[:count])
    analysis = analyze(short)
    assert analysis.state == "cannot tell"
    assert "It takes 12 snapshots" in str(verdict(analysis).findings)


def test_shuffled_rows_are_noticed_and_the_spectrum_still_shows_the_change():
    random = np.random.default_rng(0)
    shuffled = [random.permutation(z) for z in planted.snapshots()]
    analysis = analyze(planted.history(snapshots=shuffled))
    assert not analysis.history.paired
    assert not {"cka", "neighbour_overlap", "r2/h"} & analysis.curves.keys()
    assert "do not correspond" in verdict(analysis).findings["Caution"]
    (transition,) = analysis.transitions
    assert abs(transition.at - AT) <= 20


def test_outline_rows_change_no_curve(analysis):
    wild = np.random.default_rng(0).normal(0, 50, (len(STEPS), 30, 3))
    probe = analysis.history.probe
    latents = {name: np.r_[np.zeros(30), values] for name, values in probe.latents.items()}
    traced = planted.history(
        snapshots=np.concatenate([wild, planted.snapshots()], axis=1),
        probe=replace(probe, latents=latents, outline=np.arange(30)),
    )
    for name, curve in analyze(traced).curves.items():
        np.testing.assert_allclose(curve.values, analysis.curves[name].values, atol=1e-9)


def test_a_log_of_curves_merges_steps_at_one_time_and_ignores_the_learning_rate():
    accuracy = Curve(STEPS, 2 - planted.stepping_loss().values)
    rate = Curve(STEPS, np.where(STEPS < 150, 0.1, 0.01))
    scalars = {"loss": planted.stepping_loss(), "accuracy": accuracy, "lr-SGD": rate}
    analysis = analyze(History("log", scalars=scalars))
    (transition,) = analysis.transitions
    assert abs(transition.at - AT) <= 20
    assert analysis.measurements.searched == ["loss", "accuracy"]
    assert {move.name for move in analysis.main_transition.moves} == {"loss", "accuracy"}


def test_what_counts_as_bookkeeping():
    for name in ("lr", "train/learning_rate", "epoch", "trainer/global_step", "eval_runtime", "wd"):
        assert is_bookkeeping(name)
    assert all(map(is_bookkeeping, ("chance_loss", "loss_scale", "system/gpu.0.temp")))
    for name in ("loss_step", "train_loss_epoch", "simclr_loss", "val/acc", "ari", "memory_loss"):
        assert not is_bookkeeping(name)


def test_an_empty_history_is_refused():
    with pytest.raises(InputError, match="no snapshots and no curves"):
        analyze(History("empty"))


def test_users_metrics_become_curves_and_cannot_spoil_the_others(analysis):
    def vandal(z):
        z[:] = 0
        return 1

    metrics = {"vandal": vandal, "top": lambda z, probe: probe.latents["h"].max()}
    found = analyze(planted.history(), metrics=metrics)
    assert set(found.curves["top"].values) == {planted.HEIGHT.max()}
    np.testing.assert_array_equal(found.curves["cka"].values, analysis.curves["cka"].values)
    assert {"std", "std 2"} <= analyze(planted.history(), metrics=[np.std, np.std]).curves.keys()


@pytest.mark.parametrize(
    ("metric", "message"),
    [("rankme", "not a function"), (np.abs, r"shape \(240, 3\)"), (lambda z: None, "None")],
)
def test_a_bad_metric_is_refused(metric, message):
    with pytest.raises(InputError, match=message):
        analyze(planted.history(), metrics=metric)


def test_a_logged_curve_is_kept_beside_a_measured_one_of_its_name():
    analysis = analyze(planted.history(scalars={"radius": planted.smooth_loss()}))
    assert analysis.curves["logged/radius"].values[0] != analysis.curves["radius"].values[0]


def test_topology_and_the_polyhedron_see_six_clusters():
    codes = np.arange(60) % 6
    noise = np.random.default_rng(0).normal(0, 0.01, (60, 3))
    z = np.vstack([np.eye(3), -np.eye(3)])[codes] + noise
    history = History(
        "six", steps=STEPS[:2], snapshots=[z, z], probe=Probe(labels=Labels.of(codes))
    )
    analysis = analyze(history, topology=True)
    assert analysis.curves["h0_gap"].values == pytest.approx([2**0.5] * 2, abs=0.05)
    assert "an octahedron" in verdict(analysis).findings["The classes"]


def test_no_curve_is_overwritten_or_read_as_one_of_another_origin(analysis):
    logged = {"knn_accuracy": Curve(STEPS, np.full(len(STEPS), 79.5))}
    metrics = {"change": lambda z: 7, "uniformity": lambda z: 0}
    found = analyze(planted.history(scalars=logged), metrics=metrics)
    assert set(found.curves["change"].values) == {7}
    np.testing.assert_array_equal(
        found.curve("change", Origin.MEASURED).values, analysis.curves["change"].values
    )
    origins = [found.quantities[name].origin for name in ("knn_accuracy", "change", "radius")]
    assert origins == ["logged", "custom", "measured"]
    assert found.curve("knn_accuracy", Origin.MEASURED) is None
    assert found.collapsed_at is None
    assert "7950" not in str(verdict(found))


@pytest.mark.parametrize(
    ("dtype", "scale"), [("f4", 1e20), ("f4", 1e-25), ("f8", 1e200), ("f8", 1e-200)]
)
def test_the_verdict_is_the_same_at_any_scale(dtype, scale):
    z, probe = planted.snapshots()[15:45].astype(dtype), Probe.of(labels=planted.ZONES)
    plain, scaled = (
        analyze(History("run", steps=STEPS[15:45], snapshots=snapshots, probe=probe))
        for snapshots in (z, z * z.dtype.type(scale))
    )
    assert verdict(scaled).headline == verdict(plain).headline
    assert scaled.keep.step == plain.keep.step
    np.testing.assert_allclose(
        scaled.curves["radius"].values / scale, plain.curves["radius"].values, 1e-5
    )


@pytest.mark.parametrize("rows", [1, 2])
def test_one_or_two_rows_have_no_shape_to_judge(rows):
    analysis = analyze(History("few", steps=STEPS, snapshots=planted.snapshots()[:, :rows]))
    assert (analysis.events, analysis.state) == ([], "cannot tell")
    assert "too few examples" in verdict(analysis).findings["What happened"]


def test_a_destroyed_checkpoint_is_not_taken_for_shuffled_rows():
    good = planted.snapshots()[-1]
    ruined = np.random.default_rng(0).normal(size=good.shape)
    probe = Probe.of(labels=planted.ZONES)
    analysis = analyze(History("two", steps=STEPS[:2], snapshots=[good, ruined], probe=probe))
    assert (analysis.keep.step, analysis.keep.last_is_worse) == (0, True)
