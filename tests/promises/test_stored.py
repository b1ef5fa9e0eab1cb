"""What users stored with any release opens whole. The files beside this are never regenerated."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import phasescope as ps
from phasescope.training import load_encoder

FORMAT_1 = Path(__file__).parent / "format_1"
FORMAT_2 = Path(__file__).parent / "format_2"
FORMAT_3 = Path(__file__).parent / "format_3"
ROWS = np.arange(6)


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(FORMAT_1, tmp_path / "stored")


def test_a_recorded_run_opens_whole(stored):
    run = ps.Run(stored / "recorded")
    assert (run.steps, run.unit, run.config) == ([0, 0.5, 2], "epoch", {"note": "mine"})
    for step, snapshot in zip(run.steps, run, strict=True):
        assert_array_equal(snapshot, np.arange(12).reshape(6, 2) ** 2 + step)
    probe = run.probe
    assert [probe.labels.names[code] for code in probe.labels.codes] == ["cat", "dog", "Übel"] * 2
    assert probe.ids == tuple(f"r{row}" for row in ROWS)
    assert_array_equal(probe.groups, ROWS // 2)
    assert_array_equal([probe.latents["size"], probe.latents["phi"]], [ROWS / 2, ROWS])
    assert set(probe.angles) == {"phi"}
    assert_allclose(run.scalars["loss"].values[:3], [1, 2 / 3, 1 / 3])
    assert_array_equal(run.scalars["accuracy"], [[3], [0.75]])
    assert_array_equal(run.weights(2)["w"], np.eye(2))


def test_a_recorded_run_goes_on(stored):
    with ps.Recorder(stored / "recorded", resume=True) as recorder:
        recorder.record(4, np.eye(6, 2))
    assert ps.analyze(stored / "recorded").history.steps.tolist() == [0, 0.5, 2, 4]


@pytest.mark.parametrize(("source", "version"), [(FORMAT_1, 1), (FORMAT_2, 2)])
def test_reading_keeps_a_runs_version_and_resuming_raises_it(source, version, tmp_path):
    folder = shutil.copytree(source, tmp_path / "stored") / "recorded"
    layers = list(ps.Run(folder).histories())
    before = json.loads((folder / "run.json").read_text())
    ps.Recorder(folder, resume=True).close()
    after = json.loads((folder / "run.json").read_text())
    assert (before["format_version"], after["format_version"]) == (version, 3)
    assert (after["unit"], after["config"]) == (before["unit"], before["config"])
    assert list(ps.Run(folder).histories()) == layers


def test_a_trained_run_opens_whole(stored):
    run = ps.Run(stored / "trained")
    assert (run.steps, run.weight_steps, run[-1].shape) == ([0, 1, 2, 3], [0, 3], (80, 3))
    assert_allclose(run[-1][0], [1.868679, -0.422333, -0.310789], atol=1e-6)
    assert_allclose(run.scalars["loss"].values, [2.54440477, 2.40124163, 2.02099314], atol=1e-7)
    assert set(run.probe.latents) == {"H", "L", "phi0"}
    with torch.no_grad():
        embedded = load_encoder(run)(torch.tensor([[1.0, 0, 0, 1]]))
    assert_allclose(embedded, [[0.3474, 0.0512, -0.3381]], atol=1e-4)


def test_a_config_and_checkpoint_resume_as_if_never_stopped(stored, command):
    folder = stored / "trained"
    status, printed, _ = command(
        "train", folder / "config.toml", "--out", folder, "--resume", "--epochs", 5, "--json"
    )
    assert (status, json.loads(printed)["snapshots"]) == (0, 6)
    straight = ps.train(ps.load_config(folder / "config.toml"), stored / "straight")
    assert_allclose(ps.Run(folder)[-1], straight[-1], atol=1e-3)


def test_a_resume_leaves_the_config_that_it_was_given_as_it_is(stored, command):
    file = stored / "trained" / "config.toml"
    file.write_text(edited := "# My own note.\n" + file.read_text())
    assert command("train", file, "--out", file.parent, "--resume")[0] == 0
    assert file.read_text() == edited


def test_a_saved_encoder_gives_the_same_embeddings():
    encoder = ps.ContrastiveEncoder.load(FORMAT_1 / "encoder.safetensors")
    embedded = encoder.transform(pd.DataFrame({"omega": [0.5, -1.0], "theta": [3.0, -0.2]}))
    assert_allclose(embedded, [[-0.071413, 0.079356], [-0.323238, 0.263382]], atol=1e-5)


def test_a_run_of_several_probes_and_layers_opens_whole_and_goes_on(tmp_path):
    home = shutil.copytree(FORMAT_2, tmp_path / "stored")
    found, base = ps.Run(home / "recorded").histories(), np.arange(12.0).reshape(6, 2) ** 2
    assert list(found) == ["task", "general/backbone", "general/head"]
    task, backbone, head = found.values()
    for history, first in [(task, base[:5]), (backbone, np.c_[base, -base]), (head, base)]:
        assert_array_equal(list(history.snapshots), [first, first + 5, first * np.nan])
    assert task.probe.ids == ("why", "wie größ", "a", "b", "c")
    retrieval = task.probe.retrieval
    assert (retrieval.queries, retrieval.documents) == (2, 3)
    assert_array_equal(np.c_[retrieval.relevant, retrieval.grades], [[0, 2, 2], [1, 0, 1]])
    assert head.probe.labels.names == ("cat", "dog")
    assert_array_equal(task.scalars["loss"], [[0, 5, 10], [1, 0.5, np.nan]])
    assert (task.epoch_ends, ps.Run(home / "recorded").source(5)) == ((5,), "checkpoint-5")
    own = home / "recorded/weights/step_00000000.safetensors"
    assert task.checkpoints == {0: str(own), 5: str(home / "checkpoint-5")}
    with ps.Recorder(home / "recorded", resume=True) as recorder:
        layers = {name: history.snapshots[1] + 1 for name, history in found.items()}
        recorder.record(8, layers)
    assert ps.analyze(home / "recorded", layer="general/head").history.steps.tolist() == [0, 5, 8]


def test_a_run_with_criteria_and_training_data_opens_whole_and_goes_on(tmp_path):
    home = shutil.copytree(FORMAT_3, tmp_path / "stored")
    found, base = ps.Run(home / "recorded").histories(), np.arange(12.0).reshape(6, 2) ** 2
    classes, task, alike = found.values()
    for history in found.values():
        assert_array_equal(list(history.snapshots), [base, base + 5])
    assert (classes.criterion.metric, classes.criterion.similarity) == ("risk", "dot")
    assert (task.criterion.metric, task.trainers_best) == ("ndcg@3", 5)
    assert task.checkpoints == {5: str(home / "checkpoint-5")}
    assert task.probe.keys == ("q1", "q2", "d1", "d2", "d3", "d4")
    assert_array_equal(task.probe.retrieval.itself, [[1, 0]])
    pairs = alike.probe.pairs
    assert_array_equal(np.c_[pairs.rows, pairs.scores], [[0, 1, 0.5], [2, 3, 4], [4, 5, 1]])
    facts, sample = classes.training.facts, classes.training.sample
    assert (facts.source, facts.rows, facts.leaks["classes"].rows) == ("train.csv", 90, [1])
    assert (facts.duplicates[0].name, facts.duplicates[0].rows) == ("größe", [3, 8])
    assert_array_equal(facts.thumbnails[facts.names[10]].ravel(), np.arange(12))
    assert_array_equal(list(sample.snapshots), [-base, -base - 5])
    assert sample.probe.extras["training_rows"] == list(range(10, 16))
    with ps.Recorder(home / "recorded", resume=True, watch=False) as recorder:
        recorder.record(8, dict.fromkeys(found, base))
    resumed = ps.Run(home / "recorded").history()
    assert (resumed.steps.tolist(), resumed.training.facts.rows) == ([0, 5, 8], 90)
