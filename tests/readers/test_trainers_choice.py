"""A log is judged by what its trainer chose, and else by what is sure."""

import json

import numpy as np
import pytest
import torch
from torch.utils.tensorboard import SummaryWriter

import phasescope as ps
from phasescope.readers import read_history
from tests.readers.samples import curves, refusal, save


def trainer_state(folder, best_step, best, **evaluations):
    log = [
        {"step": 10 * (n + 1), "loss": 1 / (n + 1), **{k: v[n] for k, v in evaluations.items()}}
        for n in range(4)
    ]
    state = {"best_metric": best, "best_model_checkpoint": f"run/checkpoint-{best_step}"}
    return save(folder / "trainer_state.json", json.dumps({**state, "log_history": log}))


@pytest.mark.parametrize(
    ("name", "values", "better"),
    [
        ("eval_f1", [0.0, 0.35, 0.55, 0.5], "higher"),
        ("eval_mine", [0.0, 0.35, 0.55, 0.5], "higher"),
        ("eval_mine", [0.9, 0.75, 0.55, 0.6], "lower"),
    ],
)
def test_the_curve_that_holds_the_best_metric_is_the_criterion(tmp_path, name, values, better):
    trainer_state(tmp_path, 30, 0.55, eval_accuracy=[0.95, 0.94, 0.93, 0.55], **{name: values})
    history = read_history(tmp_path)
    assert (history.criterion.metric, history.criterion.better) == (name, better)
    assert history.criterion.chosen_by == {"metric": "trainer", "better": "trainer"}
    assert history.trainers_best == 30


def test_a_trainer_that_maximised_a_loss_is_not_followed(tmp_path):
    history = read_history(trainer_state(tmp_path, 10, 2.0, eval_faq_loss=[2.0, 1.2, 1.0, 0.9]))
    assert (history.criterion.better, history.trainers_best) == ("lower", 10)
    assert "took higher to be better in 'eval_faq_loss'" in history.notes[-1]
    assert ps.analyze(history).keep.step == 40


def test_a_best_that_shows_no_direction_chooses_nothing(tmp_path):
    history = read_history(trainer_state(tmp_path, 20, 0.5, eval_mine=[0.4, 0.5, 0.6, 0.5]))
    assert (history.criterion.metric, history.trainers_best) == (None, 20)


@pytest.mark.parametrize(("monitor", "expected"), [("gap", ("gap", "lower", 1)), ("step", None)])
def test_what_lightning_monitored(tmp_path, monitor, expected):
    from lightning.pytorch.callbacks import ModelCheckpoint

    save(tmp_path / "metrics.csv", "step,gap,val_acc\n0,3,0.1\n1,1,0.2\n2,2,0.3\n")
    callback = ModelCheckpoint(monitor=monitor, mode="min")
    callback.best_model_path = "C:\\elsewhere\\best.ckpt"
    for name, step in (("best", 2), ("last", 3)):
        content = {"global_step": step, "callbacks": {callback.state_key: callback.state_dict()}}
        torch.save(content, tmp_path / f"{name}.ckpt")
    history = read_history(tmp_path)
    found = (history.criterion.metric, history.criterion.better, history.trainers_best)
    assert found == (expected or (None, None, None))


def evaluator(folder, kind, column, rows):
    lines = "".join(",".join(map(str, row)) + "\n" for row in rows)
    return save(folder / "eval" / f"{kind}_results.csv", f"epoch,steps,{column}\n{lines}")


def test_evaluators_files_are_held_out_and_one_run(tmp_path):
    def rows(*values):
        return [(n / 2, 100 * n, value) for n, value in enumerate(values, start=1)]

    evaluator(tmp_path, "mse_evaluation_dev", "MSE", rows(21, 20, 22, 24))
    assert (ps.analyze(tmp_path).keep.basis, ps.analyze(tmp_path).keep.step) == ("MSE", 200)
    evaluator(tmp_path, "triplet_evaluation_test", "accuracy_cosine", rows(0.5, 0.6, 0.9, 0.7))
    save(tmp_path / "mse_evaluation_final_results.csv", "epoch,steps,MSE\n-1,-1,24\n")
    assert set(read_history(tmp_path).scalars) == {"dev/MSE", "test/accuracy_cosine"}
    assert ps.analyze(tmp_path).keep.basis == "dev/MSE"


@pytest.mark.parametrize(
    ("times", "count"),
    [
        ([(1, 20), (2, 40), (3, 60), (1, 100), (2, 200), (3, 300)], 2),
        ([(1, 73), (1, 73), (2, 146), (1, 73), (2, 146)], 3),
        ([(0, 50), (0, -1), (1, 50), (1, -1), (0, 50), (0, -1)], 2),
        ([(1, 20), (2, 40), (3, 60), (2, 40), (3, 60), (4, 80)], 1),
    ],
)
def test_trainings_that_were_appended_to_an_evaluators_file(tmp_path, times, count):
    rows = [(*time, row / 10) for row, time in enumerate(times)]
    path = evaluator(tmp_path, "similarity_evaluation", "cosine_spearman", rows)
    if count > 1:
        assert f"holds {count} runs" in refusal(read_history, path)
    last = read_history(path, run=str(count) if count > 1 else None).scalars["cosine_spearman"]
    assert last.values[-2:].tolist() == [rows[-2][2], rows[-1][2]]


def test_an_evaluators_file_that_a_spreadsheet_saved_again(tmp_path):
    path = save(
        tmp_path / "mse_evaluation_results.CSV", "Dev\nMSE;Steps;Epoch\n2,5;10;1\n1,5;20;2\n"
    )
    assert "MSE" in read_history(path).validation
    save(path, "MSE;Steps;Epoch\n2,5;500;1\n1,5;1,000;2\n")
    assert "line 3, column 'Steps' has a comma" in refusal(read_history, path)


def test_a_sanity_check_is_the_reading_before_training(tmp_path):
    with SummaryWriter(tmp_path) as writer:
        writer.add_scalar("Loss/Validation", 9, 0)
        for epoch in range(4):
            writer.add_scalar("Loss/Validation", 4 - epoch, epoch)
            writer.add_scalar("loss_val", 4 - epoch, 100 * epoch + 99)
            writer.add_scalar("Loss/Train", 5 - epoch, epoch)
    found = curves(read_history(tmp_path))
    assert found["loss_val"] == {0: 4, 1: 3, 2: 2, 3: 1}
    assert found["Loss/Validation"] == {-1: 9, **found["loss_val"]}


def test_keras_iterations_are_no_epochs(tmp_path):
    with SummaryWriter(tmp_path / "train") as train, SummaryWriter(tmp_path / "validation") as val:
        train.add_scalar("epoch_loss", 2, 0)
        val.add_scalar("evaluation_loss_vs_iterations", 3, 50)
        val.add_scalar("epoch_loss", 3, 0)
    assert {step for curve in curves(read_history(tmp_path)).values() for step in curve} == {0}


def test_a_log_whose_clock_is_in_a_group_is_found_in_a_folder(tmp_path):
    save(tmp_path / "logs" / "progress.csv", "time/total_timesteps,loss\n10,2\n20,1\n")
    assert curves(read_history(tmp_path)) == {"loss": {10: 2, 20: 1}}


def test_a_metric_that_is_flat_or_not_finite_is_not_passed_over(tmp_path):
    def saved(*values):
        rows = [(n, 10 * n, value) for n, value in enumerate(values, start=1)]
        return evaluator(tmp_path, "similarity_evaluation", "cosine_spearman", rows)

    assert ps.analyze(saved(0.7, 0.7, 0.7)).keep.basis == "cosine_spearman"
    assert "only NaN or infinity in 'cosine_spearman'" in refusal(read_history, saved(*["nan"] * 3))
    (curve,) = read_history(saved(0.7, "inf", "nan")).scalars.values()
    np.testing.assert_array_equal(curve.values, [0.7, np.inf, np.nan])
