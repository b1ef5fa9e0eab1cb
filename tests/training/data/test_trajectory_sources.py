import numpy as np
import pandas as pd
import pytest
import torch

from phasescope.core.errors import InputError
from phasescope.training.config.sections import TrajectoryData
from phasescope.training.data.trajectories import open_trajectories
from tests.training.data.oscillators import oscillator_table, oscillators

STATES, TIMES, AMPLITUDES = oscillators()
TABLE = oscillator_table()


def opened(source, **settings):
    return open_trajectories(source, TrajectoryData(**settings))


def assert_is_the_oscillators(found, timed=True):
    np.testing.assert_allclose(found.states, STATES.reshape(-1, 2), rtol=1e-9)
    np.testing.assert_array_equal(found.owners, TABLE["trajectory"])
    if timed:
        np.testing.assert_allclose(found.times, TABLE["time"], rtol=1e-9)


@pytest.mark.parametrize(
    "source",
    [STATES, STATES.tolist(), list(STATES), torch.from_numpy(STATES), {"states": STATES}],
    ids=["array", "nested lists", "list of arrays", "tensor", "mapping"],
)
def test_arrays_in_any_container(source):
    assert_is_the_oscillators(opened(source), timed=False)


def test_unequal_lengths_as_a_list_or_padded_with_nan():
    padded = STATES.copy()
    padded[1, 5:] = np.nan
    ragged = [
        trajectory[:5] if index == 1 else trajectory for index, trajectory in enumerate(STATES)
    ]
    from_list, from_padded = opened(ragged), opened(padded)
    assert from_list.lengths[:3].tolist() == from_padded.lengths[:3].tolist() == [12, 5, 12]
    np.testing.assert_array_equal(from_list.states, from_padded.states)
    np.testing.assert_array_equal(from_padded.laid_out(from_padded.states), padded)


TABLES = {
    "plain": TABLE,
    "other names": TABLE.rename(columns={"trajectory": "Orbit ID", "time": "Time (s)"}),
    "names unknown": TABLE.rename(columns={"trajectory": "pendulum", "time": "t"}),
    "named by text": TABLE.assign(trajectory="ball " + TABLE["trajectory"].astype(str)),
    "with a frame counter": TABLE.assign(frame=np.tile(np.arange(12), 24)),
    "with a comment": TABLE.assign(comment="fine"),
    "subject and trial": TABLE.assign(
        subject=TABLE["trajectory"] // 4, trajectory=TABLE["trajectory"] % 4
    ),
}


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_the_roles_of_columns_are_recognised(table):
    found = opened(table)
    assert_is_the_oscillators(found)
    assert found.columns == ("x", "v")


def test_an_index_of_trajectory_and_time_is_used():
    assert_is_the_oscillators(opened(TABLE.set_index(["trajectory", "time"])))


@pytest.mark.parametrize(
    "dialect",
    [
        {"index": False},
        {"index": True},
        {"index": False, "sep": ";", "decimal": ",", "encoding": "utf-16"},
        {"index": False, "sep": "\t", "header": False},
    ],
)
def test_files_however_they_were_saved(tmp_path, dialect):
    TABLE.to_csv(tmp_path / "data.csv", **dialect)
    assert_is_the_oscillators(opened(tmp_path / "data.csv"))


def test_dates_become_seconds():
    dates = pd.Timestamp("2024-03-01") + pd.to_timedelta(TABLE["time"].round(3), "s")
    for column in (dates, dates.astype(str)):
        found = opened(TABLE.assign(time=column))
        np.testing.assert_allclose(found.times, TABLE["time"] - TABLE["time"].min(), atol=2e-3)


def test_a_temperature_is_not_taken_for_the_time():
    found = opened(TABLE.drop(columns="time").rename(columns={"v": "T"}))
    assert (found.columns, found.times) == (("x", "T"), None)


def test_a_folder_holds_a_trajectory_in_each_file(tmp_path):
    for index, rows in TABLE.groupby("trajectory"):
        rows.drop(columns="trajectory").to_csv(tmp_path / f"{index:02}.csv", index=False)
    (tmp_path / "._00.csv").write_bytes(b"\0")
    assert_is_the_oscillators(opened(tmp_path))


def test_an_npz_brings_its_times_names_and_parameters(tmp_path):
    np.savez(tmp_path / "a.npz", data=STATES, t=TIMES, columns=["x", "v"], params=AMPLITUDES)
    found = opened(tmp_path / "a.npz")
    assert_is_the_oscillators(found)
    assert found.columns == ("x", "v")
    np.testing.assert_array_equal(found.latents["params[0]"], AMPLITUDES.repeat(12))
    np.savez(tmp_path / "b.npz", *STATES)
    assert_is_the_oscillators(opened(tmp_path / "b.npz"), timed=False)


def test_an_npz_with_the_state_in_pieces_is_not_read_in_part():
    with pytest.raises(InputError, match="one array named 'trajectories'"):
        opened({"x": STATES[..., 0], "v": STATES[..., 1]})


def test_named_roles_override_the_guesses():
    table = TABLE.rename(columns={"trajectory": "a", "time": "b"}).assign(noise=0.5)
    found = opened(table, trajectory_column="a", time_column="b", latents="noise")
    assert_is_the_oscillators(found)
    assert list(found.latents) == ["noise"]
    np.testing.assert_array_equal(opened(STATES, columns=[1]).states[:, 0], TABLE["v"])


def test_a_faulty_cell_is_named(tmp_path):
    table = TABLE.astype({"x": object})
    table.loc[7, "x"] = "0.3o"
    table.to_csv(tmp_path / "data.csv", index=False)
    with pytest.raises(InputError, match=r"line 9, column 'x' holds '0\.3o'"):
        opened(tmp_path / "data.csv")


GAP = STATES.copy()
GAP[3, 4, 1] = np.nan


@pytest.mark.parametrize(
    ("source", "settings", "message"),
    [
        (GAP, {}, "trajectory 3 .* nan in row 4, column 1"),
        (np.zeros(5), {}, r"shape \(5,\)"),
        ([], {}, r"shape \(0,\)"),
        ([np.zeros((5, 2)), np.zeros((5, 3))], {}, "trajectory 1 has the columns"),
        (np.array([["a", "b"]]), {}, "real numbers"),
        (STATES, {"columns": [2]}, "no column 2"),
        (TABLE, {"columns": ["y"]}, "no column 'y'"),
        (TABLE[["trajectory", "time"]], {}, "no numbers for a state"),
        (TABLE.assign(time="noon"), {}, "holds 'noon'"),
        (TABLE.iloc[:0], {}, "no rows"),
    ],
)
def test_bad_input_is_refused(source, settings, message):
    with pytest.raises(InputError, match=message):
        opened(source, **settings)


@pytest.mark.parametrize("clock", ["year", "sim_time", "time_hours", None])
def test_trials_that_are_numbered_anew_stay_apart(clock):
    number = TABLE["trajectory"]
    table = TABLE[["x", "v"]].assign(mouse=number // 4, trial=number % 4)
    table = table.assign(**{clock: np.tile(np.arange(12), 24)}) if clock else table
    assert_is_the_oscillators(opened(table), timed=False)


def test_an_array_of_ids_tells_trajectories_apart():
    arrays = {"states": STATES.reshape(-1, 2), "trajectory": TABLE["trajectory"].to_numpy()}
    assert_is_the_oscillators(opened(arrays), timed=False)
    with pytest.raises(InputError, match="this is an array"):
        opened(STATES, time_column="0")


@pytest.mark.parametrize(
    ("other", "is_doubtful"), [("anna 1.1", True), ("Anna 1.1.", True), ("Anna 11", False)]
)
def test_a_name_that_may_be_typed_in_two_ways_is_pointed_out(other, is_doubtful):
    subjects = np.repeat(["Anna 1.1", other, "Tom"], 4)
    found = opened(pd.DataFrame({"subject": subjects, "x": np.arange(12) / 7}))
    assert found.ids == ("Anna 1.1", other, "Tom")
    assert any(f"'Anna 1.1', {other!r} differ" in note for note in found.notes) == is_doubtful
