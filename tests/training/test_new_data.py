"""`embed` on runs of other kinds gives what their probes recorded."""

import numpy as np
import pandas as pd

import phasescope as ps
from phasescope.training.kinds import build_task
from phasescope.training.new_data import apply
from tests.training.small import small


def test_simulated_states_are_fed_as_they_are(tmp_path):
    run = ps.train(small(), tmp_path / "run")
    np.save(tmp_path / "states.npy", build_task(small()).probe_inputs.numpy())
    np.testing.assert_allclose(apply(run.path, tmp_path / "states.npy").rows, run[-1], atol=1e-5)


def test_labelled_rows_are_matched_by_name_and_scaled_as_in_training(tmp_path):
    values = np.random.default_rng(0).normal(50, 9, (60, 3))
    table = pd.DataFrame(values, columns=["a", "b", "c"]).assign(label=np.arange(60) % 3)
    table.to_csv(tmp_path / "rows.csv", index=False)
    table[["c", "label", "a", "b"]].to_csv(tmp_path / "new.csv", index=False)
    config = ps.load_config("u-statistic", {"data.path": str(tmp_path / "rows.csv"), "epochs": 1})
    run = ps.train(config, tmp_path / "run")
    embedded = apply(run.path, tmp_path / "new.csv")
    np.testing.assert_allclose(embedded.rows[np.array(run.probe.ids, int)], run[-1], atol=1e-4)
    assert embedded.facts["labels"][:4].tolist() == ["0", "1", "2", "0"]


def test_images_are_prepared_as_in_training(tmp_path):
    images = np.random.default_rng(0).integers(256, size=(12, 8, 8, 3), dtype=np.uint8)
    np.savez(data := tmp_path / "images.npz", images=images, labels=np.arange(12) % 2)
    run = ps.train(
        ps.load_config("digits", {"data.path": str(data), "epochs": 1}), tmp_path / "run"
    )
    np.testing.assert_allclose(apply(run.path, data).rows, run[-1], atol=1e-4)
