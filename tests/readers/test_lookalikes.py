"""Input that resembles something else, and must not be taken for it."""

import numpy as np
import pandas as pd
import pytest
from torch.utils.tensorboard import SummaryWriter

import phasescope as ps
from phasescope.readers import read_history

RNG = np.random.default_rng(0)
E = RNG.normal(size=(6, 10, 3))
STEPS = np.arange(60)
ACCURACY = 0.5 + 0.2 * (STEPS >= 35) + RNG.normal(0, 0.003, 60)
FLAT = 1 + RNG.normal(0, 0.003, 60)


def frame(step, **more):
    return pd.DataFrame(E[step], columns=["z0", "z1", "z2"]).assign(step=100 * step, **more)


def test_a_running_index_is_no_id(tmp_path):
    frames = [frame(step, label=np.arange(10) % 2) for step in range(6)]
    pd.concat(frames, ignore_index=True).to_csv(tmp_path / "long.csv")
    history = read_history(tmp_path / "long.csv")
    assert (history.paired, history.probe.labels.names) == (True, ("0", "1"))
    np.testing.assert_allclose(list(history.snapshots), E)


def test_every_column_of_runs_counts(tmp_path):
    frames = [frame(step, model="a", seed=seed) for step in range(6) for seed in (1, 2)]
    pd.concat(frames).to_csv(tmp_path / "long.csv", index=False)
    with pytest.raises(ps.InputError, match="'a/1', 'a/2'"):
        read_history(tmp_path / "long.csv")
    assert read_history(tmp_path / "long.csv", run="a/2").snapshots[0].shape == (10, 3)


@pytest.mark.parametrize("suffix", ["npz", "parquet"])
def test_a_stated_step_beats_a_files_number_and_strays_stay_out(tmp_path, suffix):
    for step, name in enumerate([*(f"part-{n}" for n in range(5)), "pca_2"]):
        if suffix == "npz":
            np.savez(tmp_path / name, embeddings=E[step], step=100 * step)
        else:
            frame(step).to_parquet(tmp_path / f"{name}.parquet")
    history = read_history(tmp_path)
    assert history.steps.tolist() == [0, 100, 200, 300, 400]
    assert f"Not used: 'pca_2.{suffix}'." in history.notes


def test_a_series_is_chosen_by_its_number(tmp_path):
    for seed in (1, 10):
        for step in range(6):
            np.save(tmp_path / f"seed{seed}_step{step}.npy", seed * E[step])
    np.testing.assert_array_equal(list(read_history(tmp_path, run="seed1").snapshots), E)


def test_a_log_for_each_seed_is_no_series_of_snapshots(tmp_path):
    for seed in range(3):
        pd.DataFrame({"acc": ACCURACY + seed, "loss": FLAT}).to_csv(tmp_path / f"seed{seed}.csv")
    with pytest.raises(ps.InputError, match="choose among them with --run"):
        read_history(tmp_path)
    np.testing.assert_allclose(read_history(tmp_path, run="seed2").scalars["acc"][1], ACCURACY + 2)


@pytest.mark.parametrize(
    "columns",
    [
        {"Step": STEPS, "lr-0.01 - val_acc": ACCURACY, "baseline - val_acc": FLAT},
        {"step": STEPS, "lr_acc": ACCURACY, "loss": FLAT},
        {"epoch": STEPS, "acc": [f"{value:.2%}" for value in ACCURACY], "loss": FLAT},
    ],
)
def test_no_curve_of_a_log_is_passed_over(tmp_path, columns):
    pd.DataFrame(columns).to_csv(tmp_path / "log.csv", index=False)
    (found,) = ps.analyze(tmp_path / "log.csv").transitions
    assert (found.at, found.size) == pytest.approx((34.5, 0.2), rel=0.05)
    assert not found.at_rate_change


def test_the_curves_of_add_scalars_belong_to_their_run(tmp_path):
    with SummaryWriter(tmp_path) as writer:
        for step in range(3):
            writer.add_scalar("loss", 1 / (1 + step), step)
            writer.add_scalars("acc", {"train": step, "val": -step}, step)
    assert set(read_history(tmp_path).scalars) == {"loss", "acc_train/acc", "acc_val/acc"}


def test_a_recorded_log_takes_a_column_and_owns_up_to_short_curves(tmp_path):
    with ps.Recorder(tmp_path) as recorder:
        for step in STEPS:
            recorder.log(step, loss=FLAT[step], acc=None if step % 10 else ACCURACY[step])
    assert "too few readings of acc" in str(ps.analyze(tmp_path))
    assert "It takes 12 readings" in str(ps.analyze(tmp_path, column="acc"))


@pytest.mark.parametrize(("name", "count"), [("phasescope/", 0), ("train/phasescope/", 0), ("", 1)])
def test_what_our_callbacks_logged_is_shown_and_not_searched(tmp_path, name, count):
    table = pd.DataFrame({"step": STEPS, "loss": FLAT, f"{name}spread": ACCURACY})
    table.to_csv(tmp_path / "metrics.csv", index=False)
    result = ps.analyze(tmp_path / "metrics.csv")
    assert (len(result.transitions), f"{name}spread" in result.curves) == (count, True)


def test_a_rate_beside_snapshots_has_its_jumps_marked(tmp_path):
    np.savez(tmp_path / "run.npz", embeddings=E, lr=[1, 1, 1, 0.1, 0.1, 0.1])
    assert read_history(tmp_path / "run.npz").rate_changes == (2,)


def test_only_angles_are_in_degrees(tmp_path):
    latents = dict.fromkeys(["temp_deg_C", "node_degrees", "tilt_deg"], np.arange(10.0))
    np.save(tmp_path / "run.npy", E)
    assert read_history(tmp_path / "run.npy", latents=latents).probe.angles == ("tilt_rad",)
