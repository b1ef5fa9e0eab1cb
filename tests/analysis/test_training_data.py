import shutil

import numpy as np

import phasescope as ps
from phasescope.analysis.suspects import MOST_WRONG, doubts_of
from phasescope.core.criterion import Criterion
from phasescope.core.training_set import Leak, TrainingSet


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
    return doubts_of(probe, snapshots, Criterion.by("user", similarity="cosine"))


def test_wrong_labels_are_found_where_every_row_is_equally_clear():
    assert sorted(doubts_about([50, 50], wrong=60).suspects) == list(range(60))


def test_hard_rows_of_clean_data_are_not_listed():
    assert len(doubts_about([0, 1, 2, 2.5], wrong=0).suspects) < 6


def test_a_model_at_chance_clears_no_row():
    labels = np.arange(600) % 3
    z = np.repeat(np.eye(200), 3, axis=0)  # Each row's twins are of the other classes.
    doubts = doubts_of(ps.Probe.of(labels=labels), [z], Criterion.by("user", similarity="cosine"))
    assert doubts.share > MOST_WRONG
    assert not len(doubts.suspects)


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
