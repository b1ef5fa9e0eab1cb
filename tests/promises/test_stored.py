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


def test_a_saved_encoder_gives_the_same_embeddings():
    encoder = ps.ContrastiveEncoder.load(FORMAT_1 / "encoder.safetensors")
    embedded = encoder.transform(pd.DataFrame({"omega": [0.5, -1.0], "theta": [3.0, -0.2]}))
    assert_allclose(embedded, [[-0.071413, 0.079356], [-0.323238, 0.263382]], atol=1e-5)
