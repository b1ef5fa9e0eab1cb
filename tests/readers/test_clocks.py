"""Knowing a clock from a curve, two clocks from one, and a resumed run from a new one."""

import json

import numpy as np
import pandas as pd
import pytest
import torch

from phasescope.readers import open_source, read_history
from tests.readers.samples import curves, refusal, save, save_records

FALLING = 2 * np.exp(-np.arange(24) / 5)


def said(history):
    return " ".join(history.notes)


@pytest.mark.parametrize("name", ["it", "num_updates", "samples_seen"])
def test_a_counter_is_the_clock_whatever_it_is_called(tmp_path, name):
    rows = [{"loss": loss, name: 50 * i, "total_steps": 9000} for i, loss in enumerate(FALLING)]
    history = read_history(save_records(tmp_path / "log.jsonl", rows))
    assert curves(history) == {"loss": dict(zip(range(0, 1200, 50), FALLING, strict=True))}
    assert "count steps or time: 'total_steps'" in said(history)


def test_the_time_that_a_step_took_is_no_clock(tmp_path):
    pd.DataFrame({"time": np.resize([0.5, 0.7, 0.4], 24), "loss": FALLING}).to_csv(
        tmp_path / "a.csv"
    )
    np.testing.assert_allclose(read_history(tmp_path / "a.csv").scalars["loss"].values, FALLING)


@pytest.mark.parametrize("inner", ["batch", "batch_idx", "step", "iter"])
def test_a_counter_within_epochs_is_their_fraction(tmp_path, inner):
    rows = np.arange(24)
    table = pd.DataFrame({"epoch": rows // 8, inner: 10 + rows % 8 * 10, "loss": FALLING})
    table.to_csv(tmp_path / "log.csv", index=False)
    history = read_history(tmp_path / "log.csv")
    assert history.unit == "epoch"
    np.testing.assert_allclose(history.scalars["loss"], [rows / 8, FALLING])


def test_a_counter_that_was_reset_is_carried_on_but_a_new_run_is_not(tmp_path):
    def log(losses):
        rows = [{"it": 5 * (row % 24), "loss": loss} for row, loss in enumerate(losses)]
        return save_records(tmp_path / "log.jsonl", rows)

    history = read_history(log([*FALLING, *FALLING / 100]))
    assert history.scalars["loss"].steps.tolist() == list(range(0, 240, 5))
    assert "the loss carries on" in said(history)
    assert "holds 2 runs" in refusal(read_history, log([*FALLING, *FALLING * 0.9]))


def test_false_starts_give_way_to_the_run_that_went_furthest(tmp_path):
    rows = [{"epoch": i, "loss": FALLING[i] + n / 64} for n in (6, 2, 24) for i in range(n)]
    path = save_records(tmp_path / "log.txt", rows)
    np.testing.assert_allclose(read_history(path).scalars["loss"].values, FALLING + 24 / 64)
    assert "Training started 3 times" in said(read_history(path))
    assert len(read_history(path, run="1").scalars["loss"].steps) == 6


def test_jobs_that_appended_to_one_file_at_once_are_refused(tmp_path):
    rows = [{"epoch": i + ahead, "loss": FALLING[i]} for i in range(20) for ahead in (0, 4, 2)]
    assert "several runs" in refusal(read_history, save_records(tmp_path / "log.txt", rows))


def test_a_measure_with_few_values_does_not_name_runs(tmp_path):
    rows = [
        {"iteration": i, "loss": FALLING[i], "n": (i + r) % 2} for r in (0, 1) for i in range(24)
    ]
    assert "2 runs, one after another" in refusal(read_history, save_records(tmp_path / "a", rows))


@pytest.mark.parametrize("split", [True, False])
def test_validation_rows_after_all_the_training_rows(tmp_path, split):
    train = pd.DataFrame({"step": range(24), "loss": FALLING})
    val = pd.DataFrame({"step": range(0, 24, 4), "loss" if split else "val/loss": FALLING[::4] + 1})
    parts = [train.assign(split="train"), val.assign(split="val")] if split else [train, val]
    pd.concat(parts).to_csv(tmp_path / "log.csv", index=False)
    history = read_history(tmp_path / "log.csv")
    np.testing.assert_allclose(history.scalars[history.loss_name], [range(24), FALLING])
    np.testing.assert_allclose(history.scalars["val/loss"], [range(0, 24, 4), FALLING[::4] + 1])


def test_results_that_arrive_late_keep_their_own_steps(tmp_path):
    rows = []
    for step, loss in enumerate(FALLING):
        rows.append({"step": step, "loss": loss})
        rows += [{"step": step - 3, "acc": step / 32}] * (step % 6 == 5)
    assert list(curves(read_history(save_records(tmp_path / "a.jsonl", rows)))["acc"]) == [
        2,
        8,
        14,
        20,
    ]


def test_resuming_voids_what_a_sparse_curve_said_too(tmp_path):
    rows = [{"step": s, "loss": 9.5, "val": s / 2 if s % 5 == 0 else None} for s in range(24)]
    rows += [{"step": s, "loss": 1.5} for s in range(8, 12)]
    found = curves(read_history(save_records(tmp_path / "log.jsonl", rows)))
    assert list(found["loss"].values()) == [9.5] * 8 + [1.5] * 4
    assert found["val"] == {0: 0, 5: 2.5}


def test_our_own_keys_may_be_logged_twice(tmp_path):
    rows = []
    for step, loss in enumerate(FALLING):
        rows += [{"step": step, "phasescope/change": loss + layer} for layer in (0, 1)]
        rows += [{"step": step, "train_loss": loss}] * (step % 2)
    history = read_history(save_records(tmp_path / "log.jsonl", rows))
    assert list(curves(history)[history.loss_name].values()) == FALLING[1::2].tolist()
    assert "'phasescope/change': the readings within one step are averaged" in said(history)


@pytest.mark.parametrize("suffix", [".pt", ".json", ".npz"])
def test_curves_of_different_lengths(tmp_path, suffix):
    def saved(**lists):
        path = tmp_path / f"losses{suffix}"
        if suffix == ".json":
            return save(path, json.dumps(lists))
        torch.save(lists, path) if suffix == ".pt" else np.savez(path, **lists)
        return path

    losses = {"train_losses": [4.5, 3.5, 2.5, 1.5], "test_losses": [5.5, 4.5]}
    history = read_history(saved(**losses))
    assert curves(history)["test_losses"] == {0: 5.5, 1: 4.5}
    assert "each counts its own readings" in said(history)
    history = read_history(saved(**losses, steps=[1, 2, 3, 4]))
    assert "not one number a step: 'test_losses'" in said(history)
    history = read_history(saved(**losses, steps=[1, 2, 3, 4], test_steps=[2, 4]))
    assert curves(history)["test_losses"] == {2: 5.5, 4: 4.5}


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.tsv", "length\twidth\tclass\n1.5\t2.5\ta\n3.5\t0.5\tb\n", "describes one snapshot"),
        ("metadata.tsv", "length\twidth\n1.5\t2.5\n3.5\t0.5\n", "describes one snapshot"),
        ("log.txt", "".join(f"| epoch {n} | loss 0.5\n" for n in range(4)), "is printed text"),
        ("a.csv", "Name,State,Created,loss\na,finished,today,0.5\n", "W&B's table of runs"),
    ],
)
def test_rows_that_are_not_moments_make_no_curve(tmp_path, name, text, expected):
    assert expected in refusal(open_source, save(tmp_path / name, text))
