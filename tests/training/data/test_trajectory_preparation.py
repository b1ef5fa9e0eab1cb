import numpy as np
import pandas as pd
import pytest

from phasescope.core.errors import InputError
from phasescope.training.config.sections import TrajectoryData
from phasescope.training.data.persistence import conserved_share
from phasescope.training.data.trajectories import Features, open_trajectories, prepare
from tests.training.data.oscillators import oscillator_table, oscillators

TABLE = oscillator_table()


def prepared(source, **given):
    settings = TrajectoryData(**given)
    return prepare(open_trajectories(source, settings), settings, np.random.default_rng(0))


def contents(split):
    """Each trajectory as a tuple of its first column, whichever part it is in."""
    return {
        tuple(part.states[part.owners == owner, 0])
        for part in split
        for owner in range(len(part.ids))
    }


WHOLE = {tuple(rows["x"]) for _, rows in TABLE.groupby("trajectory")}


def test_whole_trajectories_are_held_out():
    split = prepared(TABLE, held_out=0.25)
    assert (len(split.train.ids), len(split.held_out.ids)) == (18, 6)
    assert contents(split) == WHOLE


def test_shuffled_rows_are_put_in_order():
    assert contents(prepared(TABLE.sample(frac=1, random_state=0))) == WHOLE


@pytest.mark.parametrize(
    ("row", "place"), [(0, 1), (4, 5), (10, 11), (14, 20), (20, 14), (287, 286)]
)
def test_a_row_out_of_place_parts_no_trajectory(row, place):
    order = list(range(len(TABLE)))
    order.insert(place, order.pop(row))
    assert contents(prepared(TABLE.iloc[order])) == WHOLE


def test_joined_trials_are_parted_where_time_starts_again():
    assert contents(prepared(TABLE.drop(columns="trajectory"))) == WHOLE
    assert contents(prepared(TABLE.assign(trajectory=TABLE["trajectory"] % 6))) == WHOLE


def test_interleaved_trajectories_without_names_are_refused():
    table = TABLE.assign(time=np.tile(np.arange(12), 24)).sort_values("time")
    with pytest.raises(InputError, match="trajectory_column"):
        prepared(table.drop(columns="trajectory"))


def test_windows_follow_time_and_not_rows():
    times = np.concatenate([np.linspace(0, 3.9, 100), np.linspace(10, 14, 9)])
    split = prepared(pd.DataFrame({"t": times, "x": times}), window=1.0)
    spans = sorted((min(window), max(window)) for window in contents(split))
    assert [int(start) for start, _ in spans] == [0, 1, 2, 3, 10, 11, 12, 13]
    assert all(end - start <= 1 for start, end in spans)
    np.testing.assert_array_equal(split.held_out.latents["time"], split.held_out.states[:, 0])


def test_one_recording_is_cut_without_being_asked():
    split = prepared(np.arange(2000.0).reshape(1000, 2))
    assert len(contents(split)) == 64
    assert sum(map(len, contents(split))) == 1000
    assert any("64 windows" in note for note in split.train.notes)


def test_a_column_that_names_its_trajectory_is_not_fed():
    table = TABLE.assign(energy=TABLE["x"] ** 2 + TABLE["v"] ** 2)
    train = prepared(table).train
    assert (train.columns, list(train.latents)) == (("x", "v"), ["energy"])
    assert prepared(table, columns=["x", "energy"]).train.columns == ("x", "energy")


@pytest.mark.parametrize(
    ("source", "settings", "message"),
    [
        (np.ones((5, 2)), {}, "gives 1 trajectories"),
        (np.ones((9, 1, 2)), {}, "gives 0 trajectories"),
        (TABLE, {"window": 1e-9}, "less than one state"),
    ],
)
def test_too_little_data_is_refused(source, settings, message):
    with pytest.raises(InputError, match=message):
        prepared(source, **settings)


def features_of(states, **given):
    settings = TrajectoryData(**given)
    return Features.fit(open_trajectories(states, settings), settings)


def test_units_and_offsets_do_not_change_the_inputs():
    states = oscillators()[0].reshape(-1, 2)
    other = states * [1e-9, 1e7] + [0, 1e12]
    np.testing.assert_allclose(features_of(other)(other), features_of(states)(states), atol=1e-5)


def test_a_constant_column_stays_finite():
    states = np.column_stack([np.arange(10.0), np.zeros(10), np.full(10, 0.1)])
    np.testing.assert_allclose(features_of(states)(states)[:, 1:], 0, atol=1e-9)


def test_angles_that_wrap_are_found_and_have_no_seam():
    turns = np.linspace(0, 9, 1000)
    wrapped = [(turns % 1 - 0.5) * 2 * np.pi, turns % 1 * 360]
    states = np.column_stack([*wrapped, np.pi * np.sin(turns), turns])
    features = features_of(states)
    assert features.turns == (2 * np.pi, 360, 0, 0)
    across = features(np.array([[np.pi, 360, 0, 0], [-np.pi, 0, 0, 0]]))
    np.testing.assert_allclose(across[0], across[1], atol=1e-6)
    assert features_of(states, angles=[3], degrees=[2]).turns == (0, 0, 360, 2 * np.pi)


def test_conserved_share_runs_from_chance_to_one():
    owners = np.repeat(np.arange(2000), 2)
    noise = np.random.default_rng(0).normal(size=(4000, 1))
    assert conserved_share(owners[:, None] * 1.0, owners) == 1
    assert conserved_share(noise, owners) == pytest.approx(0, abs=0.06)
    steps = owners[:, None] % 2 * 2.0  # Of variance 1, like the noise.
    assert conserved_share(steps + noise, owners) == pytest.approx(0.5, abs=0.05)
    assert conserved_share(np.ones((4000, 1)), owners) == 0
