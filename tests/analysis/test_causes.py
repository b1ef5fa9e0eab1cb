"""Each cause is named on its evidence, and not on a run that only looks like it."""

import json

import numpy as np
import pytest

import phasescope as ps
from phasescope.report import text
from phasescope.report.summary import runs_summary
from tests.analysis.planted import log_of

TIMES = np.linspace(0, 1, 60)
WOBBLE = np.random.default_rng(0).normal(0, 0.004, (2, 60))
FALLING, LEARNING = 0.2 + 2 * np.exp(-2 * TIMES) + WOBBLE[0], 1 + np.exp(-9 * TIMES) + WOBBLE[1]
LABELS = np.arange(300) % 6


def kind_of(result):
    return result.cause and result.cause.kind


def findings(result):
    return text.verdict(result).findings


def cloud(apart, seed, labels=LABELS):
    """Six classes whose centres lie so far from the origin: one distance, or one a class."""
    noise = np.random.default_rng(seed).normal(size=(len(labels), 6))
    return (np.eye(6) * apart)[labels] + noise


def recorded(path, probe, training=None, given=LABELS, true=None):
    with ps.Recorder(path, labels=LABELS, watch=False) as recorder:
        sample = training and recorder.training_sample(ps.Examples(labels=given))
        for step, apart in enumerate(probe):
            recorder.record(step, cloud(apart, 1))
            if training:
                sample.record(step, cloud(training[step], 2, given if true is None else true))
    return ps.analyze(path)


@pytest.mark.parametrize(
    ("rate", "kind"),
    [
        (np.where(TIMES < 0.59, 1e-3, 0.1), "learning rate"),
        (TIMES, None),  # In a warm-up, any mishap comes at a new peak.
        (np.minimum(TIMES, 0.2), None),
        (np.where((TIMES < 0.2) | (TIMES > 0.59), 0.1, 1e-3), None),  # It has had that rate before.
    ],
)
def test_a_break_is_put_down_to_the_rate_only_at_a_new_peak(rate, kind):
    result = ps.analyze(log_of(loss=np.where(TIMES < 0.6, FALLING, np.nan), lr=rate))
    assert kind_of(result) == kind
    assert ("rate broke" if kind else "not known") in findings(result)[text.CAUSE]


@pytest.mark.parametrize(
    ("after", "words"),
    [
        (np.exp(30 * (TIMES - 0.5)), "rate broke"),
        (2.2 + WOBBLE[0], "still rising"),
        (16 + WOBBLE[0], "still rising"),  # A sure model meets shuffled labels.
        (np.nan, "still rising"),
    ],
)
def test_a_warm_up_is_blamed_only_if_the_loss_runs_away(after, words):
    result = ps.analyze(log_of(loss=np.where(TIMES < 0.6, FALLING, after), lr=TIMES))
    assert words in findings(result)[text.CAUSE]


@pytest.mark.parametrize(("after", "kind"), [(0.01, "shortcut"), (FALLING, None), (2.2, None)])
def test_a_sudden_harm_is_a_shortcut_only_if_the_loss_plunges(tmp_path, after, kind):
    with ps.Recorder(tmp_path, labels=LABELS, watch=False) as recorder:
        for step, loss in enumerate(np.where(TIMES < 0.6, FALLING, after + WOBBLE[1] / 4)):
            recorder.log(step, loss=loss)
            if step % 2 == 0:
                recorder.record(step, cloud(4 if TIMES[step] < 0.6 else 1, 1))
    result = ps.analyze(tmp_path)
    assert (result.keep.trend, kind_of(result)) == ("worse", kind)


def test_a_log_shows_overfitting_if_the_probe_turns_while_the_loss_falls():
    result = ps.analyze(log_of(loss=FALLING, val_loss=LEARNING + TIMES))
    found = json.loads(json.dumps(result.to_json()))["cause"]
    assert (found["kind"], found["evidence"]) == ("overfitting", findings(result)[text.CAUSE])
    assert "--train" in found["next_step"]
    assert kind_of(ps.analyze(log_of(loss=1 + WOBBLE[0], val_loss=LEARNING + TIMES))) is None


def test_a_loss_from_the_start_could_be_anything_and_the_training_data_could_tell():
    result = ps.analyze(log_of(loss=FALLING, val_loss=1 + TIMES + WOBBLE[1]))
    assert result.to_json()["cause"] is None
    assert "--train" in findings(result)[text.NEXT_STEP]


def test_only_a_run_that_was_seen_to_gain_much_at_its_end_is_too_short():
    steep = 2 - TIMES**0.8 + WOBBLE[1]
    assert kind_of(ps.analyze(log_of(val_loss=steep))) == "too short"
    assert kind_of(ps.analyze(log_of(val_loss=np.r_[np.nan, steep]))) is None
    restarts = 1 + np.cos(np.pi * (TIMES / 0.7 % 1))
    assert kind_of(ps.analyze(log_of(val_loss=steep, lr=restarts))) is None
    creeping = ps.analyze(log_of(loss=FALLING, val_loss=LEARNING - 0.15 * TIMES))
    assert text.CAUSE not in findings(creeping)
    recovering = LEARNING + (TIMES > 0.6) * 2 * (1 - TIMES)
    assert kind_of(ps.analyze(log_of(val_loss=recovering))) is None
    blip = LEARNING + 0.15 * (np.abs(TIMES - 0.76) < 0.02)
    assert kind_of(ps.analyze(log_of(val_loss=blip))) is None


@pytest.mark.parametrize(
    ("probe", "training", "kind", "sign"),
    [
        ([1, 2, 3, 2.5, 2], [1, 2, 3, 4, 5], "memorising", "gap"),
        ([1, 2, 2, 2, 2], [1, 9, 9, 9, 9], "memorising", "perfect"),
        ([4, 1, 2, 2.5, 2.5], [4, 1, 2, 2.5, 2.5], "learning rate", "start"),
        ([1, 2, 3, 2.5, 2], [1, 2, 3, 2.5, 2], None, None),  # Both decline.
        ([3, 2.5, 2, 2, 2], [4.5, 9, 9, 9, 9], None, None),  # The probe is of another kind.
        ([1, 3, 4.5, 4.5, 4.5], [1, 9, 9, 9, 9], None, None),  # The gain carries over.
    ],
)
def test_the_gap_tells_causes_apart(tmp_path, probe, training, kind, sign):
    result = recorded(tmp_path, probe, training)
    assert (result.cause or (None, None))[:2] == (kind, sign)
    document = result.to_json()
    assert document["training_data"]["cause"] == document["cause"]


def test_wrong_labels_come_before_the_memorising_of_them(tmp_path):
    given = np.where(np.arange(300) % 5, LABELS, np.random.default_rng(0).integers(6, size=300))
    result = recorded(tmp_path, [1, 3, 4, 3, 2], [1, 3, 4, 5, 6], given, true=LABELS)
    assert kind_of(result) == "wrong labels"
    assert "suspects" in findings(result)[text.NEXT_STEP]


@pytest.mark.parametrize(("apart", "kind"), [(4, "wrong labels"), (1.5, None)])
def test_suspects_explain_a_run_that_got_better_only_if_its_rows_lag(tmp_path, apart, kind):
    given = np.where(np.arange(300) % 5, LABELS, np.random.default_rng(0).integers(6, size=300))
    result = recorded(tmp_path, [0.5, apart, apart, apart], [1, 4, 4, 4], given, true=LABELS)
    assert result.training_data.suspects.share > 0.1
    assert kind_of(result) == kind


def test_wrong_labels_that_are_learnt_at_no_cost_show_in_the_lag_at_the_start(tmp_path):
    given = np.where(np.arange(300) % 5, LABELS, np.random.default_rng(0).integers(6, size=300))
    with ps.Recorder(tmp_path, labels=LABELS, watch=False) as recorder:
        sample = recorder.training_sample(ps.Examples(labels=given))
        for step, shown in enumerate([LABELS, LABELS, given]):
            recorder.record(step, cloud(4, 1))
            sample.record(step, cloud(4, 2, shown))
    assert kind_of(ps.analyze(tmp_path)) == "wrong labels"


@pytest.mark.parametrize("apart", [0.3, 0.5, 0.7])
@pytest.mark.parametrize("course", [[0, 1, 1, 1], [0, 3, 1, 1]])
def test_a_weak_model_does_not_make_clean_labels_wrong(tmp_path, apart, course):
    steps = [apart * share for share in course]
    assert kind_of(recorded(tmp_path, steps, steps)) is None


def test_classes_are_forgotten_only_if_the_others_hold(tmp_path):
    some = [np.array([4, 4, 4, 4, apart, apart]) for apart in (4, 3, 2, 1)]
    result = recorded(tmp_path / "some", some, [4] * 4, LABELS[LABELS < 4])
    assert (result.cause[:2], set(result.cause.classes)) == (("forgetting", "absent"), {"4", "5"})
    assert recorded(tmp_path / "all", [4, 3, 2, 1], [4] * 4, LABELS[LABELS < 4]).cause is None


def test_hard_classes_that_slowly_lose_their_gain_are_not_called_forgotten(tmp_path):
    some = [np.repeat(apart, [4, 2]) for apart in [(4, 4), (4, 3), (4.5, 2), (5, 1), (6, 0.5)]]
    assert recorded(tmp_path / "trained", some).cause[:2] == ("forgetting", "lost")
    assert recorded(tmp_path / "learnt", [1, *some]).cause is None


def test_classes_that_were_never_known_do_not_count_as_held(tmp_path):
    result = recorded(tmp_path, [np.array([0, 0, 0, 0, one, one]) for one in (4, 3, 2, 1, 0.5)])
    assert (result.keep.trend, result.cause) == ("worse", None)


@pytest.mark.parametrize(("task", "kind"), [([3, 3, 3], "forgetting"), ([3, 2.5, 2], None)])
def test_a_probe_is_forgotten_even_if_the_task_only_holds(tmp_path, task, kind):
    probes = {"task": ps.Examples(labels=LABELS), "general": ps.Examples(labels=LABELS[::-1])}
    with ps.Recorder(tmp_path, probe=probes, watch=False) as recorder:
        for step, apart in enumerate(task):
            general = cloud(4 - step, 2, LABELS[::-1])
            recorder.record(step, {"task": cloud(apart, 1), "general": general})
    assert kind_of(ps.analyze(tmp_path)) == kind


def test_a_loss_on_another_probe_is_not_blamed_on_classes_that_barely_moved(tmp_path):
    probes = {"task": ps.Examples(labels=LABELS), "general": ps.Examples(labels=LABELS[::-1])}
    with ps.Recorder(tmp_path, probe=probes, watch=False) as recorder:
        sample = recorder.training_sample(ps.Examples(labels=LABELS[LABELS < 4]))
        for step, task in enumerate([1, 3, np.array([3, 3, 3, 3, 2.97, 2.97])]):
            general = cloud(4 - step, 2, LABELS[::-1])
            recorder.record(step, {"task": cloud(task, 1), "general": general})
            sample.record(step, cloud(task, 3, LABELS[LABELS < 4]))
    assert ps.analyze(tmp_path).cause[:2] == ("forgetting", "probe")


@pytest.mark.parametrize(("other_rows", "kind"), [(True, "forgetting"), (False, None)])
def test_a_sure_loss_on_any_probe_is_on_the_first_screen(tmp_path, other_rows, kind):
    labels = {"task": LABELS, "general": LABELS[::-1] if other_rows else LABELS}
    probes = {name: ps.Examples(labels=one) for name, one in labels.items()}
    with ps.Recorder(tmp_path, probe=probes, watch=False) as recorder:
        for step, (up, down) in enumerate([(1, 4), (3, 3), (4, 2), (4, 2)]):
            general = cloud(down, 2, labels["general"])
            recorder.record(step, {"task": cloud(up, 1), "general": general})
    result = ps.analyze(tmp_path)
    found = findings(result)
    assert kind_of(result) == kind
    assert list(found)[list(found).index(text.WHAT_TO_KEEP) + 1] == text.LOST
    assert found[text.LOST].startswith("In “general”")
    assert "worse by" in found[text.LOST]
    assert found[text.LOST] in runs_summary([result])
    page = result.save_report(tmp_path / "page.html").read_text()
    assert text.LOST in page.partition('<section class="verdict"')[2].partition("</section>")[0]
