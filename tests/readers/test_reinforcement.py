"""Logs of reinforcement learning, which count timesteps, updates and episodes side by side."""

import pandas as pd
import pytest

from phasescope.readers import read_history
from tests.readers.samples import curves

LENGTHS = [12, 30, 9, 44, 21, 60, 35, 200, 200, 200, 200, 200]


def read(tmp_path, table):
    pd.DataFrame(table).to_csv(tmp_path / "progress.csv", index=False)
    return read_history(tmp_path / "progress.csv")


def rollouts(clock):
    """An evaluation takes the update's readings with it, in a row that has no iteration."""
    rows = []
    for count in range(1, 13):
        rollout = {"time/iterations": count, clock: 64 * count, "rollout/ep_rew_mean": count / 2}
        update = {"train/loss": 1 / count, "train/n_updates": 10 * count}
        evaluation = {clock: 64 * count - 6, "eval/mean_reward": count / 4}
        rows += [rollout | update] if count % 4 else [evaluation | update, rollout]
    return rows


@pytest.mark.parametrize("clock", ["time/total_timesteps", "misc/total_timesteps", "num_timesteps"])
def test_timesteps_are_the_clock_and_evaluations_are_kept(tmp_path, clock):
    found = curves(read(tmp_path, rollouts(clock)))
    assert found.keys() == {"rollout/ep_rew_mean", "train/loss", "eval/mean_reward"}
    assert found["rollout/ep_rew_mean"] == {64 * count: count / 2 for count in range(1, 13)}
    assert found["eval/mean_reward"] == {250: 1, 506: 2, 762: 3}
    assert len(found["train/loss"]) == 12


def test_a_curve_that_goes_with_the_rows_without_a_step_is_named(tmp_path):
    history = read(tmp_path, pd.DataFrame(rollouts("other")).drop(columns="other"))
    assert "3 of 15, and with them all of 'eval/mean_reward'." in " ".join(history.notes)


def test_uneven_timesteps_come_before_even_episodes(tmp_path):
    totals = pd.Series(LENGTHS).cumsum()
    table = {"time/episodes": range(4, 52, 4), "time/total_timesteps": totals, "reward": LENGTHS}
    history = read(tmp_path, table)
    assert history.unit == "step"
    assert curves(history) == {"reward": dict(zip(totals, LENGTHS, strict=True))}


@pytest.mark.parametrize("others", [{}, {"steps": LENGTHS}])
@pytest.mark.parametrize("name", ["Episode", "time/episodes"])
def test_episodes_are_called_so_and_their_length_is_no_clock(tmp_path, name, others):
    history = read(tmp_path, {name: range(12), "reward": LENGTHS, **others})
    assert history.unit == "episode"
    assert curves(history)["reward"] == dict(enumerate(LENGTHS))


def test_a_count_of_episodes_that_does_not_rise_is_a_curve(tmp_path):
    history = read(tmp_path, {"eval/episodes": LENGTHS[::-1], "loss": LENGTHS})
    assert (history.unit, list(history.scalars)) == ("row", ["eval/episodes", "loss"])
