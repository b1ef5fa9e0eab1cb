"""Each kind of event on a run with that one happening planted in it."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from phasescope.analysis.events import KINDS, Event, timeline
from phasescope.analysis.events.damage import lasting_rises
from phasescope.analysis.measurements import Measurements
from phasescope.api import analyze
from phasescope.core.errors import InputError
from phasescope.core.history import Curve
from phasescope.core.probe import Probe, Retrieval
from phasescope.report.text import verdict
from phasescope.report.text.events import KIND_WORDS
from tests.analysis import planted
from tests.analysis.planted import CLASSES, classes, falling_loss, log_of, run_of


def happenings(analysis):
    return [(event.kind, event.effect) for event in analysis.events]


def test_the_kinds_are_those_of_the_interface():
    names = {"transition", "local", "step", "gradual", "collapse", "diverged", "spike"}
    assert {kind.name for kind in KINDS} == names == set(KIND_WORDS)


@pytest.mark.parametrize(("point", "noise"), [(0, 0), (3, 0), (0, 1e-7), (3, 1e-4), (3, 2e-2)])
@pytest.mark.parametrize("labels", [None, CLASSES])
def test_a_collapse_is_one_event_and_its_weights_are_never_advised(point, noise, labels):
    z = classes(24)
    z[15:] = point + noise * z[15:]  # The classes stay apart, so the risk by cosine may not rise.
    analysis = analyze(run_of(z, labels, weight_steps=(0, 140, 200)))
    assert happenings(analysis) == [("collapse", "worse")]
    assert (analysis.state, analysis.collapsed_at) == ("collapsed", 150)
    assert analysis.checkpoint == analysis.keep.step < 150
    assert verdict(analysis).headline == "The representation collapsed at step 150"


def test_a_run_that_was_always_one_point_has_nothing_to_keep():
    analysis = analyze(run_of(np.ones((14, 30, 4))))
    assert (analysis.collapsed_at, analysis.keep) == (0, None)


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1, 1e5), (np.geomspace(1, 1e-3, 24), 0)])
def test_small_distant_or_shrinking_clouds_have_not_collapsed(scale, shift):
    analysis = analyze(run_of(classes(24) * np.reshape(scale, (-1, 1, 1)) + shift))
    assert (analysis.events, analysis.state) == ([], "settled")


def test_one_snapshot_that_blew_up_is_no_collapse():
    z = classes(24)
    z[5] *= 1e5
    assert analyze(run_of(z)).events == []


def test_a_collapse_that_passed_spoils_no_later_weights():
    z = classes(30)
    z[10:16] = 1
    analysis = analyze(run_of(z))
    assert (analysis.events[0].kind, analysis.events[0].end) == ("collapse", 160)
    assert (analysis.collapsed_at, analysis.keep.step) == (None, 290)


def test_a_loss_of_rank_is_damage_unless_quality_shows_otherwise():
    random, labels = np.random.default_rng(0), np.arange(100) % 2
    z = random.normal(size=(100, 32)) + 0.02 * random.normal(size=(30, 100, 32))
    z[:, :, 0] += 4 * labels - 2
    z[18:, :, 2:] *= 0.005
    blind, judged = analyze(run_of(z)), analyze(run_of(z, labels))
    assert (happenings(blind), blind.keep.step) == ([("collapse", "worse")], 170)
    assert re.search(
        "directions that the embeddings use fell from 3[012] to [23]", blind.events[0].words
    )
    assert happenings(judged) == [("collapse", "better")]
    assert judged.keep.step >= 180


def test_dead_units_are_told_but_not_held_against_the_weights():
    z = classes(30, width=40)
    z[18:, :, 15:] = 0
    analysis = analyze(run_of(z))
    assert "units that still vary fell from 40 to 15" in analysis.events[0].words
    assert analysis.keep.step == 290


def test_a_logged_spread_that_vanishes_is_a_collapse():
    times = np.arange(40)
    analysis = analyze(log_of(loss=np.exp(-times) - 1, output_std=np.exp(-times) + 1e-5))
    assert happenings(analysis) == [("collapse", "worse")]
    assert analyze(log_of(accuracy_std=np.exp(-times / 5))).collapsed_at is None


def test_snapshots_before_a_nan_are_analysed():
    z = classes(24)
    z[20:, 3] = np.nan
    analysis = analyze(run_of(z, CLASSES))
    assert (happenings(analysis), analysis.events[0].at) == ([("diverged", "worse")], 200)
    assert len(analysis.history.steps) == 20
    assert (analysis.keep.step <= 190, analysis.keep.last_is_worse) == (True, True)
    with pytest.raises(InputError, match="every snapshot of run holds NaN"):
        analyze(run_of(z[20:]))


@pytest.mark.parametrize(
    ("curve", "value", "headline"),
    [
        ("loss", np.nan, "The run broke: the loss is NaN from step 700"),
        ("loss", 0, "The run broke: the loss is exactly 0 from step 700"),
        ("loss", np.inf, "The run broke: the loss is infinite from step 700"),
        ("grad_norm", np.inf, "The run broke: grad_norm is infinite from step 700"),
        ("loss", 2.0, "The training loss got worse: it rose after step 690 and stayed up"),
    ],
)
def test_a_log_that_broke_keeps_what_came_before(curve, value, headline):
    curves = {"loss": falling_loss(), "grad_norm": falling_loss(seed=1)}
    curves[curve][70:] = value
    analysis = analyze(log_of(**curves))
    assert happenings(analysis) == [("diverged", "worse")]
    assert (verdict(analysis).headline, analysis.keep.step) == (headline, 690)


def test_a_loss_that_creeps_back_up_has_diverged():
    loss = falling_loss() + np.clip(np.arange(120) - 60, 0, None) / 50
    analysis = analyze(log_of(loss=loss))
    assert 550 <= analysis.keep.step <= 800


@pytest.mark.parametrize(("over", "told"), [(1, True), (200, False)], ids=["jump", "creep"])
def test_in_a_run_that_improves_a_jump_of_the_loss_is_told_and_a_creep_is_not(over, told):
    steps, z = np.arange(480), classes(25)
    z += np.linspace(3, 1, 25)[:, None, None] * np.random.default_rng(1).normal(size=z.shape[1:])
    loss = Curve(steps / 2, falling_loss(480) + 3 * np.clip((steps - 239) / over, 0, 1))
    analysis = analyze(run_of(z, CLASSES, scalars={"loss": loss}))
    assert (analysis.keep.trend, analysis.keep.damaged_from) == ("better", None)
    assert bool(analysis.findings("diverged")) == told


def test_passing_nans_and_warm_restarts_are_no_damage():
    loss, norm = falling_loss(), falling_loss(seed=1)
    loss[50], norm[[20, 119]] = np.nan, np.inf
    assert analyze(log_of(loss=loss, grad_norm=norm)).keep.step == 1190
    rate = 1 + np.cos(np.pi * (np.arange(120) % 100) / 100)
    restarted = analyze(log_of(loss=falling_loss() + 0.3 * rate, lr=rate))
    assert restarted.keep.step == 1190


@pytest.mark.parametrize("noise", [0.005, 0.05, 0.3])
def test_noisy_healthy_losses_do_not_rise(noise):
    random = np.random.default_rng(0)
    for _ in range(30):
        loss = 1 + np.exp(-np.arange(2000) / random.uniform(20, 800))
        assert not list(lasting_rises(loss + noise * random.standard_t(3, 2000)))


def test_a_loss_logged_as_a_running_mean_is_seldom_taken_to_rise():
    noise = np.random.default_rng(1).normal(0, 0.3, (600, 40))
    losses = pd.DataFrame(1 - np.arange(600)[:, None] / 6000 + noise).ewm(alpha=0.05).mean()
    assert sum(any(lasting_rises(loss)) for loss in losses.to_numpy().T) <= 2


def test_a_loss_that_climbs_at_first_and_then_falls_is_no_damage():
    times = np.arange(400)
    loss = 6.5 + 3 * np.exp(-times / 150) - 5.5 * np.exp(-times / 8)
    assert analyze(log_of(loss=loss + falling_loss(400) / 10)).keep.step == 3990


def test_a_loss_that_explodes_in_its_last_two_readings_is_damage():
    analysis = analyze(log_of(loss=np.r_[falling_loss(100), 500, 501]))
    assert (happenings(analysis), analysis.keep.step) == ([("diverged", "worse")], 990)


def test_a_restart_with_a_warm_up_is_no_damage():
    phase = np.arange(230) % 100
    rate = np.minimum((phase + 1) / 10, 0.5 + np.cos(phase / 32) / 2)
    analysis = analyze(log_of(loss=falling_loss(230) + rate, lr=rate))
    assert analysis.keep.damaged_from is None


def test_nan_between_evaluations_is_no_break():
    times = np.arange(400)
    validation = np.where(times % 50, np.nan, 1 + np.exp(-times / 100))
    keep = analyze(log_of(loss=falling_loss(400), val_loss=validation)).keep
    assert (keep.step, keep.trend, keep.damaged_from) == (3500, "better", None)


def test_a_snapshot_of_nan_that_passes_is_a_spike():
    z = classes(20)
    z[8:10] = np.nan
    (event,) = analyze(run_of(z)).events
    assert (event.kind, event.at, event.end) == ("spike", 80, 100)


def test_a_cloud_that_shrinks_while_it_improves_is_kept():
    z = planted.overfitting()[:9] * 0.2 ** np.arange(9)[:, None, None]
    assert analyze(run_of(z, CLASSES)).keep.step >= 60


def test_a_spike_that_returns_is_no_damage():
    loss = falling_loss(200)
    loss[100:] += 2 * np.exp(-np.arange(100) / 2)
    analysis = analyze(log_of(loss=loss))
    assert (happenings(analysis), analysis.events[0].at) == ([("spike", "unknown")], 1000)
    assert analysis.keep.step == 1990


def test_steps_at_epoch_boundaries_are_explained_and_no_headline():
    loss = np.repeat([0.9, 0.5, 0.2], 40) + np.random.default_rng(0).normal(0, 0.01, 120)
    analysis = analyze(replace(log_of(loss=loss), epoch_ends=(390, 790, 1190)))
    assert [event.cause for event in analysis.events] == ["epoch boundary"] * 2
    assert verdict(analysis).headline.startswith("No lasting sudden change")


def test_overfitting_is_a_gain_and_then_a_loss_and_the_turn_is_kept():
    analysis = analyze(run_of(planted.overfitting(), CLASSES))
    assert happenings(analysis) == [("gradual", "better"), ("gradual", "worse")]
    assert 50 <= analysis.keep.step <= 150
    assert "and then worse" in verdict(analysis).headline
    assert analysis.worse == analysis.worse_between(analysis.keep.step, 390) != []


def test_a_class_that_joins_another_is_named():
    random, labels = np.random.default_rng(0), np.arange(1000) % 20
    centres = random.normal(size=(20, 32))
    z = (
        centres[labels]
        + 0.3 * random.normal(size=(1000, 32))
        + random.normal(0, 0.05, (40, 1000, 32))
    )
    z[20:, labels == 3] += centres[8] - centres[3]
    analysis = analyze(run_of(z.astype("f4"), labels))
    (event,) = analysis.events
    assert (event.start, event.end, event.effect) == (190, 200, "worse")
    assert "“3” (risk " in str(analysis)
    assert "Class 3 moved most" in event.words or "classes 3 and 8 merged" in event.words


def test_a_jump_in_r2_beside_a_local_transition_is_told_with_it():
    random, labels = np.random.default_rng(0), np.arange(400) % 20
    z = random.normal(size=(20, 32))[labels] + 0.3 * random.normal(size=(400, 32))
    z = z + np.cumsum(random.normal(0, 0.05, (40, 400, 32)), axis=0)
    latent = (labels == 3) * random.normal(size=400)
    z[..., 0] *= 0.01
    z[20:, :, 0] += 4 * latent
    probe = Probe.of(labels=labels, latents={"spin": latent})
    (event,) = analyze(replace(run_of(z.astype("f4"), labels), probe=probe)).events
    assert event.kind == "local"
    assert "R² of spin suddenly rose" in event.words


def test_an_event_with_several_signs_says_who_moved_only_once():
    z = classes(40)
    z[30:, CLASSES == 0] += z[0, CLASSES == 1].mean(axis=0) - z[0, CLASSES == 0].mean(axis=0)
    loss = Curve(np.arange(400.0), 1 + 2.0 * (np.arange(400) > 295) + falling_loss(400))
    (event,) = analyze(replace(run_of(z, CLASSES), scalars={"loss": loss})).events
    assert event.kind == "diverged"
    assert len(re.findall("Meanwhile|moved most", event.words)) == 1


def test_a_sharp_step_long_before_a_broad_transition_is_an_event_of_its_own():
    broad, layers = Event(kind="transition", at=210, start=140, end=280), [Measurements(log_of())]
    far, near = (Event(kind="step", at=end - 5, start=end - 10, end=end) for end in (40, 130))
    assert [len(timeline([broad, step], layers)) for step in (far, near)] == [2, 1]


def test_classes_that_stood_still_are_not_among_those_that_moved():
    random, labels = np.random.default_rng(0), np.arange(300) % 15
    centres = random.normal(size=(15, 64))
    z = centres[labels] + 0.5 * random.normal(size=(300, 64))
    z = z + 0.05 * random.normal(size=(24, *z.shape))
    for code, share in ((2, 0.9), (4, 0.7)):
        z[12:, labels == code] += share * (centres[code + 7] - centres[code])
    (change,) = analyze(run_of(z, labels)).to_json()["transitions"]
    assert [mover["name"] for mover in change["classes"]] == ["2", "4"]


def test_a_loss_that_overshoots_its_new_level_is_one_event():
    loss = falling_loss(300, noise=0.01)
    loss[150:] = 1.7 + np.exp(-np.arange(150) / 3) + np.random.default_rng(1).normal(0, 0.01, 150)
    (event,) = analyze(log_of(loss=loss)).events
    assert (event.kind, event.start, event.end) == ("diverged", 1490, 1500)
    assert 1600 <= event.settled < 1700


def test_a_jump_in_r2_that_the_shape_hides_is_a_step():
    random = np.random.default_rng(0)
    z, latent = classes(40, width=40, noise=0.3), random.normal(size=300)
    z[:, :, 0] = 0.003 * random.normal(size=(40, 300))
    z[25:, :, 0] += 0.02 * latent
    analysis = analyze(replace(run_of(z), probe=Probe.of(latents={"x": latent})))
    assert (happenings(analysis), analysis.transitions) == ([("step", "unknown")], [])
    assert verdict(analysis).headline == "A step in the R² of x at step 245"


def test_many_events_read_in_five_lines():
    stairs = np.repeat(np.arange(8.0, 0, -1), 50) + np.random.default_rng(0).normal(0, 0.01, 400)
    analysis = analyze(log_of(loss=stairs))
    lines = verdict(analysis).findings["What happened"].splitlines()
    assert (len(analysis.events), len(lines)) == (7, 4)
    assert lines[-1] == "The report also shows 4 more transitions."


def cone(spreads, rows=200, seed=0):
    """Rows around one direction, whose angular spread is about each of `spreads` in turn."""
    cloud = np.random.default_rng(seed).normal(size=(rows, 16)) / 4
    return np.eye(16)[seed] + np.asarray(spreads)[:, None, None] * cloud


@pytest.mark.parametrize(("first", "last"), [(0.35, 0.03), (0.08, 0.008)])
def test_a_slow_collapse_of_a_cloud_that_began_narrow_is_named(first, last):
    analysis = analyze(run_of(cone(np.geomspace(first, last, 40))))
    assert happenings(analysis) == [("collapse", "worse")]
    assert verdict(analysis).headline.startswith("The representation collapsed between steps")
    assert analysis.keep.step < analysis.collapsed_at


@pytest.mark.parametrize("spreads", [(0.02, 0.02), (0.02, 0.5), (0.9, 0.1), (0.05, 0.03)])
def test_a_cloud_that_is_merely_narrow_has_not_collapsed(spreads):
    assert analyze(run_of(cone(np.geomspace(*spreads, 30)))).collapsed_at is None


@pytest.mark.parametrize(("side", "name"), [(0, "queries"), (1, "documents")])
@pytest.mark.parametrize("kept", [0, 2])
def test_a_collapse_of_one_tower_is_named(side, name, kept):
    towers = np.array([cone([3.0] * 16)] * 2)
    towers[side, 10:, :, kept:] = 1 + 0.001 * towers[side, 10:, :, kept:]
    history = replace(
        run_of(np.concatenate(towers, axis=1)), probe=Probe(retrieval=Retrieval.of(200, 200))
    )
    analysis = analyze(history)
    assert f"The {name} {'partly ' * bool(kept)}collapsed at step 100" == verdict(analysis).headline
    assert analysis.keep.step < 100


def test_a_collapse_leads_the_rise_of_the_loss_that_came_with_it_and_its_cost_is_told():
    z, loss = classes(30), falling_loss(30, noise=0.005)
    z[20:] = 3 + 0.01 * np.random.default_rng(0).normal(size=z[20:].shape)
    loss[19:] = 4
    analysis = analyze(run_of(z, CLASSES, scalars={"loss": Curve(10.0 * np.arange(30), loss)}))
    (event,) = analysis.events
    assert (event.kind, bool(event.findings("diverged"))) == ("collapse", True)
    assert verdict(analysis).headline == "The representation collapsed at step 200"
    values = analysis.curves[analysis.keep.basis].values
    assert (event.impact.before, event.impact.after) == (values[19], values[20])
    assert f"to {values[20]:.3f}" in event.words


def test_a_blow_up_of_the_rate_is_told_once_with_what_it_cost():
    z, steps = classes(40), 10.0 * np.arange(40)
    blur = np.random.default_rng(1).normal(size=z.shape[1:])
    z[20:] += 3 * np.exp(-np.arange(20) / 3)[:, None, None] * blur
    rate = {"lr": Curve(steps, np.where(steps > 190, 1.0, 0.01))}
    analysis = analyze(run_of(z, CLASSES, scalars=rate, rate_changes=(190.0,)))
    story = verdict(analysis).findings["What happened"]
    assert story.count("learning rate") == 1
    assert "After step 190, the learning rate jumped from 0.010 to 1.00." in story
    assert "in the end it was back at" in story
    assert "a setback at step" in verdict(analysis).headline


def test_a_few_rows_that_move_make_no_headline():
    random = np.random.default_rng(0)
    z = random.normal(size=(1000, 8)) + 0.01 * random.normal(size=(30, 1000, 8))
    z[15:, :4] += 3
    analysis = analyze(run_of(z))
    assert analysis.events
    assert "transition" not in verdict(analysis).headline


def test_three_snapshots_have_no_speed_of_change():
    assert "change" not in analyze(run_of(classes(3))).curves
