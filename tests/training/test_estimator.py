import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import phasescope as ps
from phasescope.recording.tensor_file import read_tensors, write_tensors
from tests.training.data.oscillators import oscillator_table, oscillators

VERSION_1 = Path(__file__).parents[1] / "promises/format_1/encoder.safetensors"
TINY = {"epochs": 1, "hidden": (8,), "batch_size": 16}
STATES, _, _ = oscillators()
TABLE = oscillator_table()


@pytest.fixture(scope="module")
def fitted():
    return ps.ContrastiveEncoder(2, random_state=0, **TINY).fit(TABLE)


def test_it_finds_the_amplitude_of_new_oscillators_whatever_the_units():
    units = [1e-6, 1e5]
    encoder = ps.ContrastiveEncoder(1, epochs=15, random_state=0).fit(
        oscillators(60, 30)[0] * units
    )
    states, _, amplitudes = oscillators(seed=1)
    found = encoder.transform(states * units)
    assert abs(spearmanr(found.ravel(), amplitudes.repeat(12)).statistic) > 0.95
    assert min(encoder.score(states * units), encoder.held_out_score_) > 0.9


def test_one_row_of_a_table_is_read_by_its_names(fitted):
    np.testing.assert_allclose(
        fitted.transform(TABLE.iloc[0][["v", "x"]]), fitted.transform(TABLE[:1])[0]
    )


def test_every_layout_of_states_gives_the_same_embeddings(fitted):
    rows = fitted.transform(TABLE)
    assert rows.shape == (24 * 12, 2)
    same = [
        fitted.transform(STATES),
        fitted.transform(STATES.reshape(-1, 2).tolist()),
        np.concatenate(fitted.transform([STATES[0, :5], STATES.reshape(-1, 2)[5:]])),
        fitted.transform(TABLE[["v", "x"]]),
        fitted.transform(TABLE[::-1])[::-1],
    ]
    for other in same:
        np.testing.assert_allclose(other.reshape(-1, 2), rows, atol=1e-5)
    assert same[0].shape == (24, 12, 2)
    np.testing.assert_allclose(fitted.transform(STATES[0, 0]), rows[0], atol=1e-5)


def test_it_is_a_scikit_learn_estimator(fitted):
    copy = clone(fitted)
    with pytest.raises(NotFittedError):
        copy.transform(STATES)
    np.testing.assert_array_equal(copy.fit_transform(TABLE), fitted.transform(TABLE))
    assert not np.allclose(
        copy.set_params(random_state=1).fit_transform(TABLE), fitted.transform(TABLE)
    )
    assert (fitted.n_features_in_, len(fitted.get_feature_names_out())) == (2, 2)


def test_its_defaults_are_the_preset():
    default = ps.ContrastiveEncoder(random_state=0, out="unused")._config()
    assert default == ps.load_config("trajectories")


def test_states_of_another_kind_are_refused(fitted):
    with pytest.raises(ps.InputError, match="has 3 columns"):
        fitted.transform(np.zeros((5, 3)))
    with pytest.raises(ps.InputError, match="no column 'v'"):
        fitted.transform(TABLE.rename(columns={"v": "speed"}))


def test_saving_and_loading_keeps_the_map_and_the_parameters(fitted, tmp_path):
    fitted.save(tmp_path / "encoder.safetensors")
    loaded = ps.ContrastiveEncoder.load(tmp_path / "encoder.safetensors")
    np.testing.assert_array_equal(loaded.transform(TABLE), fitted.transform(TABLE))
    assert (loaded.n_components, loaded.hidden, loaded.random_state) == (2, [8], 0)


def test_files_that_are_not_ours_or_are_newer_are_refused(tmp_path):
    weights, facts = read_tensors(VERSION_1)
    write_tensors(tmp_path / "newer", weights, **facts | {"format_version": 2})
    write_tensors(tmp_path / "other", weights)
    (tmp_path / "cut").write_bytes(VERSION_1.read_bytes()[:-9])
    for name, message in {"newer": "upgrade", "other": "not a saved", "cut": "damaged"}.items():
        with pytest.raises(ps.InputError, match=message):
            ps.ContrastiveEncoder.load(tmp_path / name)


def test_train_then_embed_from_the_command_line(command, tmp_path):
    table = TABLE.assign(trajectory="=ball" + TABLE["trajectory"].astype(str))
    table.to_csv(data := tmp_path / "data.csv", index=False)
    flags = ["--data", data, "--epochs", 1, "--no-report", "--out", run := tmp_path / "run"]
    status, _, err = command("train", "trajectories", *flags)
    assert status == 0
    assert "5 are held out" in err

    status, out, _ = command("embed", run, data, "--out", tmp_path / "z.npy", "--json")
    z = np.load(tmp_path / "z.npy")
    assert (status, json.loads(out)["rows"], z.shape) == (0, 288, (288, 3))
    assert all(np.abs(z - row).sum(axis=1).min() < 1e-4 for row in ps.Run(run)[-1])
    np.testing.assert_array_equal(ps.ContrastiveEncoder.load(run).transform(data), z)

    assert command("embed", run, data, "--out", tmp_path / "z.csv")[0] == 0
    written = pd.read_csv(tmp_path / "z.csv")
    assert list(written) == ["trajectory", "time", "z0", "z1", "z2"]
    assert written["trajectory"][0] == "'=ball0"

    status, _, err = command("embed", run, data, "--out", tmp_path / "z.npy", "--epoch", 0)
    assert (status, "--overwrite" in err) == (2, True)
    command("embed", run, data, "--out", tmp_path / "z.npy", "--epoch", 0, "--overwrite")
    assert not np.allclose(np.load(tmp_path / "z.npy"), z)


def test_embed_writes_ids_and_dates_as_the_data_has_them(command, fitted, tmp_path):
    dates = pd.Timestamp("2024-01-31") + pd.to_timedelta(np.arange(len(TABLE)), unit="min")
    table = TABLE[["x", "v"]].assign(trajectory=TABLE["trajectory"] - 3, time=dates)
    table.to_csv(data := tmp_path / "data.csv", index=False)
    fitted.save(encoder := tmp_path / "encoder.safetensors")
    assert command("embed", encoder, data, "--out", tmp_path / "z.csv")[0] == 0
    given, written = (pd.read_csv(path, dtype=str) for path in (data, tmp_path / "z.csv"))
    pd.testing.assert_frame_equal(written[["trajectory", "time"]], given[["trajectory", "time"]])


@pytest.mark.parametrize("columns", [None, [0, 1]])
def test_new_states_need_no_column_of_latents(columns):
    with_latent = np.dstack([STATES, np.linalg.norm(STATES, axis=2)])
    encoder = ps.ContrastiveEncoder(columns=columns, latents=2, random_state=0, **TINY)
    encoder.fit(with_latent)
    np.testing.assert_array_equal(encoder.transform(STATES), encoder.transform(with_latent))
