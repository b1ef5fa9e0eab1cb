import shutil

import numpy as np
import pytest

import phasescope as ps
from phasescope.analysis.suspects import doubts_of
from phasescope.core.criterion import Criterion
from phasescope.core.probe import Retrieval
from phasescope.core.training_set import Leak, TrainingSet
from phasescope.core.wording import percent
from phasescope.report import text

COSINE = Criterion.by("user", similarity="cosine")


def memorising_run(path, *, wrong=0.2, ids=None):
    """Classes part until step 3. Then training rows move to their labels, and the probe blurs."""
    rng = np.random.default_rng(0)
    centres, true = rng.normal(size=(6, 16)), rng.integers(6, size=600)
    is_wrong = rng.random(600) < wrong
    given = np.where(is_wrong, (true + rng.integers(1, 6, 600)) % 6, true)
    held_out, noise = np.arange(300) % 6, rng.normal(size=(900, 16))
    with ps.Recorder(path, labels=held_out, watch=False) as recorder:
        sample = recorder.training_sample(ps.Examples(labels=given, ids=ids), np.arange(600) + 50)
        for step, apart in enumerate([0.1, 0.5, 1, 1.5, 0.8, 0.5]):
            recorder.record(step, apart * centres[held_out] + noise[600:])
            sample.record(
                step, (apart * centres[true] if step < 4 else 2 * centres[given]) + noise[:600]
            )
    return is_wrong, true


def test_a_sample_of_training_rows_shows_memorising_and_the_wrong_labels(tmp_path):
    is_wrong, true = memorising_run(tmp_path)
    result = ps.analyze(tmp_path)
    shutil.rmtree(tmp_path)  # A result outlives its folder.
    gap, suspects = result.training_data.gap, result.training_data.suspects
    assert not result.layers
    assert gap.at(5).effect == "better"
    assert gap.at(3).effect == "worse"  # The wrong labels count against the training rows.
    assert len(gap.training.scorer.rows) == len(gap.held_out.scorer.rows) == 300
    rows = np.array([one.row - 50 for one in suspects.listed])
    assert is_wrong[rows].mean() > 0.95
    assert len(rows) > 0.7 * is_wrong.sum()
    assert np.mean([int(one.fits_better) for one in suspects.listed] == true[rows]) > 0.9
    assert result.to_json()["training_data"]["leaked"] is None


def test_a_run_that_replaces_another_has_none_of_its_training_rows(tmp_path):
    memorising_run(tmp_path)
    with ps.Recorder(tmp_path, labels=np.arange(30) % 3, overwrite=True) as recorder:
        recorder.record(0, np.random.default_rng(0).normal(size=(30, 4)))
    assert ps.analyze(tmp_path).training_data is None


def doubts_about(apart, wrong):
    """Three classes, so far apart at each step, of which the first rows are mislabelled."""
    true, noise = np.arange(600) % 3, np.random.default_rng(0).normal(size=(600, 3))
    probe = ps.Probe.of(labels=(true + (np.arange(600) < wrong) * (1 + np.arange(600) % 2)) % 3)
    snapshots = [distance * np.eye(3)[true] + noise for distance in apart]
    return doubts_of(probe, snapshots, COSINE)


def test_wrong_labels_are_found_where_every_row_is_equally_clear():
    assert sorted(doubts_about([50, 50], wrong=60).suspects) == list(range(60))


def test_hard_rows_of_clean_data_are_not_listed():
    assert len(doubts_about([0, 1, 2, 2.5], wrong=0).suspects) < 6


def test_a_model_at_chance_clears_no_row():
    labels = np.arange(600) % 3
    z = np.repeat(np.eye(200), 3, axis=0)  # Each row's twins are of the other classes.
    doubts = doubts_of(ps.Probe.of(labels=labels), [z], COSINE)
    assert np.isnan(doubts.wrong).all()
    assert not len(doubts.suspects)


def test_a_weak_model_accuses_few_of_the_sound_rows_that_it_finds_hard():
    """Heavy tails put some sound rows deep inside another class, as hard images are."""
    rng = np.random.default_rng(0)
    true, is_wrong = np.arange(3000) % 6, np.arange(3000) < 300
    probe = ps.Probe.of(labels=(true + is_wrong * rng.integers(1, 6, 3000)) % 6)
    noise = rng.standard_t(8, size=(3000, 6))
    weak, strong = (
        doubts_of(probe, [apart * np.eye(6)[true] + noise], COSINE).suspects for apart in (1.6, 5)
    )
    assert is_wrong[strong].sum() > 250
    assert np.sum(~is_wrong[weak]) < 10


def test_mismatched_pairs_are_found_where_other_documents_would_do_too():
    rng = np.random.default_rng(0)
    topics = rng.normal(size=(30, 32))[np.arange(900) % 30]
    queries, documents = topics + 0.6 * rng.normal(size=(2, 900, 32))
    documents[:135] = np.roll(documents[:135], 1, axis=0)
    probe = ps.Probe(retrieval=Retrieval.of(900, 900))
    listed = doubts_of(probe, [np.r_[queries, documents]], COSINE).suspects
    assert np.sum(listed < 135) > max(30, 0.85 * len(listed))


def findings_of(path, probe, training, first=0):
    """The verdict on six classes that are so far apart at each step, in either set of rows."""
    labels, noise = np.arange(600) % 6, np.random.default_rng(0).normal(size=(2, 600, 6))
    with ps.Recorder(path, labels=labels, watch=False) as recorder:
        sample = recorder.training_sample(ps.Examples(labels=labels))
        for step, (unseen, seen) in enumerate(zip(probe, training, strict=True), first):
            recorder.record(step, unseen * np.eye(6)[labels] + noise[0])
            sample.record(step, seen * np.eye(6)[labels] + noise[1] * bool(seen))
    return text.verdict(ps.analyze(path)).findings


@pytest.mark.parametrize(
    ("probe", "training", "ending"),
    [
        ([1, 3], [1, 3], "cannot be told apart."),
        ([1, 2], [1, 4], "does better on what it has seen."),
        ([1, 4], [1, 2], "have lost ground to the probe."),
        ([2, 3], [1.4, 2.5], "cannot be put down to the training since."),
        ([1.4, 2.5], [2, 3], "cannot be put down to the training since."),
        ([2], [4], "on the probe."),
    ],
)
def test_only_a_gap_that_grew_is_put_down_to_training(tmp_path, probe, training, ending):
    assert findings_of(tmp_path, probe, training)["The gap"].endswith(ending)


def test_no_suspects_are_not_told_as_clean_data(tmp_path):
    whole = findings_of(tmp_path / "whole", [1, 3], [1, 3])["Suspects"]
    assert "does not show them to be clean" in whole
    assert "--base" not in whole
    assert "begins at step 20" in findings_of(tmp_path / "late", [1, 3], [1, 3], 20)["Suspects"]
    assert "fits too few" in findings_of(tmp_path / "point", [1, 3], [0, 0])["Suspects"]


@pytest.mark.parametrize(("share", "words"), [(0.091, "9.1%"), (0.217, "22%"), (2e-5, "0.002%")])
def test_a_share_has_two_digits(share, words):
    assert percent(share) == words


def test_runs_are_ranked_without_the_leaks_of_any_of_them(tmp_path):
    labels, noise = np.arange(300) % 6, np.random.default_rng(0).normal(size=(300, 6))

    def run(name, leaked):
        apart, rows = np.where(np.arange(300) < leaked, 9, 1)[:, None], list(range(leaked))
        with ps.Recorder(tmp_path / name, labels=labels, watch=False) as recorder:
            recorder.note_training_set(TrainingSet("train", 900, {"": Leak(rows, rows, 300)}))
            recorder.record(0, apart * np.eye(6)[labels] + noise)
        return ps.analyze(tmp_path / name)

    clean = run("clean", 0)
    first, second = ps.compare([clean, run("leaky", 150)]).ranking.standings
    assert first.score.value == second.score.value
    assert ps.compare([clean, run("whole", 300)]).ranking is None
