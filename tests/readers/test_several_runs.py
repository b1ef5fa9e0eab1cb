"""What tells the runs in one log apart, and what only seems to."""

import numpy as np
import pandas as pd
import pytest

from phasescope.readers import read_history
from tests.readers.samples import curves, refusal, save_records

FALLING = (2 * np.exp(-np.arange(24) / 5)).round(6)
TWO_RUNS = [*FALLING, *FALLING * 0.875]


def saved(tmp_path, **columns):
    pd.DataFrame(columns).to_csv(tmp_path / "log.csv", index=False)
    return tmp_path / "log.csv"


def epochs(tmp_path, numbers, losses, rates=None):
    rows = zip(numbers, losses, rates or [0.1] * len(losses), strict=True)
    records = [{"train_lr": rate, "train_loss": loss, "epoch": n} for n, loss, rate in rows]
    return save_records(tmp_path / "log.txt", records)


@pytest.mark.parametrize("name", ["run_id", "exp_name", "fold"])
@pytest.mark.parametrize(
    ("clock", "first"),
    [({}, 0), ({"step": range(48)}, 24), ({"generation": [*range(1, 25)] * 2}, 1)],
)
def test_named_runs_are_never_joined_whatever_the_clock(tmp_path, name, clock, first):
    path = saved(tmp_path, **{name: ["a"] * 24 + ["b"] * 24}, **clock, loss=TWO_RUNS)
    assert f"2 runs, told apart by {name!r}: 'a', 'b'" in refusal(read_history, path)
    expected = pytest.approx(dict(enumerate(TWO_RUNS[24:], start=first)))
    assert curves(read_history(path, run="b")) == {"loss": expected}


def test_a_job_that_resumed_under_a_new_name_is_one_run_and_says_so(tmp_path):
    path = saved(tmp_path, run_id=["a"] * 12 + ["b"] * 12, step=range(24), loss=FALLING)
    history = read_history(path)
    assert curves(history) == {"loss": dict(enumerate(FALLING))}
    assert "'run_id' changes, but time and the curves carry on" in " ".join(history.notes)
    assert curves(read_history(path, run="a")) == {"loss": dict(enumerate(FALLING[:12]))}


def test_a_seed_for_each_row_names_no_runs(tmp_path):
    history = read_history(saved(tmp_path, seed=np.arange(24) ** 2, loss=FALLING))
    assert curves(history)["loss"] == dict(enumerate(FALLING))


def test_a_rate_that_decays_within_a_run_names_no_runs(tmp_path):
    path = epochs(tmp_path, [*range(24)] * 2, TWO_RUNS, [0.1] * 24 + [0.2] * 20 + [0.02] * 4)
    assert "2 runs, one after another" in refusal(read_history, path)


@pytest.mark.parametrize("order", [slice(None), np.argsort([*range(24)] * 2, kind="stable")])
def test_a_setting_that_explains_repeated_epochs_names_the_runs(tmp_path, order):
    columns = {"epoch": [*range(24)] * 2, "lr": [0.1] * 24 + [0.01] * 24, "loss": TWO_RUNS}
    path = saved(tmp_path, **{name: np.array(one)[order] for name, one in columns.items()})
    assert "'lr': '0.1', '0.01'" in refusal(read_history, path)
    assert curves(read_history(path, run="0.1"))["loss"] == dict(enumerate(FALLING))


def test_a_run_that_begins_where_another_ended_does_not_carry_it_on(tmp_path):
    first = 25 + 18 * np.exp(-np.arange(10.0))
    path = epochs(tmp_path, [*range(10), *range(24)], [*first, *(10 + 7.5 * FALLING)])
    assert curves(read_history(path))["train_loss"] == dict(enumerate(10 + 7.5 * FALLING))


@pytest.mark.parametrize(("first", "second"), [(8, 0), (0, 8)])
def test_a_second_run_need_not_start_at_the_epoch_of_the_first(tmp_path, first, second):
    path = epochs(tmp_path, [*range(first, 32), *range(second, 32)], [
        *np.interp(range(32 - first), range(24), FALLING),
        *np.interp(range(32 - second), range(24), FALLING * 0.99),
    ])  # fmt: skip
    assert "2 runs, one after another" in refusal(read_history, path)
    assert min(curves(read_history(path, run="2"))["train_loss"]) == second


def test_a_run_that_resumes_near_its_earlier_loss_is_one_run(tmp_path):
    path = epochs(tmp_path, [*range(16), *range(8, 24)], [*FALLING[:16], *FALLING[8:] * 1.01])
    history = read_history(path)
    assert list(curves(history)["train_loss"].values()) == [*FALLING[:8], *FALLING[8:] * 1.01]
    assert "back to epoch 8 and resumed" in " ".join(history.notes)
    assert "(8 of 32 readings)" in " ".join(history.notes)


def test_parts_of_a_run_that_were_joined_in_the_wrong_order(tmp_path):
    path = epochs(tmp_path, np.roll(range(24), 12).tolist(), np.roll(FALLING, 12))
    assert curves(read_history(path))["train_loss"] == dict(enumerate(FALLING))
