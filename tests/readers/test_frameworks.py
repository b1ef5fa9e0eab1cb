"""Logs in the layouts of frameworks that are too heavy to install for a test."""

import json

import pytest

from phasescope.readers import open_source, read_history
from tests.readers.samples import curves, refusal, save, save_records

LOSSES = [3.5, 2.75, 2.25, 1.5]


@pytest.mark.parametrize("val_step", [lambda epoch: epoch, lambda epoch: 0])
@pytest.mark.parametrize("length", [2, 50])
def test_mmengine(tmp_path, val_step, length):
    rows = []
    for epoch, loss in enumerate(LOSSES, start=1):
        for step in (length * epoch - 1, length * epoch):
            rows.append(
                {"lr": 0.1, "loss": loss, "time": 0.5, "epoch": epoch, "iter": step, "step": step}
            )
        rows.append({"accuracy/top1": 10 * epoch, "time": 0.25, "step": val_step(epoch)})
        save(tmp_path / f"epoch_{epoch}.pth.tar", "weights")
    save_records(tmp_path / "20240101_120000" / "vis_data" / "scalars.json", rows)
    history = read_history(tmp_path)
    ends = [length * epoch for epoch in (1, 2, 3, 4)]
    assert curves(history)["accuracy/top1"] == dict(zip(ends, [10, 20, 30, 40], strict=True))
    assert set(curves(history)["time"].values()) == {0.5}
    assert (list(history.epoch_ends), list(history.weight_steps)) == (ends[:-1], ends)


@pytest.mark.parametrize("val_batches", [7, 625])
def test_the_log_of_mmcv_before_mmengine(tmp_path, val_batches):
    rows = [{"env_info": "Linux", "seed": 1}]
    for epoch, loss in enumerate(LOSSES, start=1):
        rows += [{"mode": "train", "epoch": epoch, "iter": i, "loss": loss} for i in (50, 100)]
        rows.append({"mode": "val", "epoch": epoch, "iter": val_batches, "mAP": epoch / 8})
    found = curves(read_history(save_records(tmp_path / "20200101.log.json", rows)))
    assert list(found["train/loss"]) == [1, 1.5, 2, 2.5, 3, 3.5, 4, 4.5]
    assert found["val/mAP"] == {epoch + 0.5: epoch / 8 for epoch in (1, 2, 3, 4)}


@pytest.mark.parametrize("late", [0, 5])
def test_mmengine_times_training_and_validation_on_one_clock(tmp_path, late):
    rows = []
    for step, loss in zip((50, 100, 150, 200), LOSSES, strict=True):
        rows.append({"lr": 0.1, "loss": loss, "time": 0.5, "grad": 2.5, "step": step})
        rows.append({"lr": 0.1, "mIoU": step / 4, "time": 0.25, "step": step + late})
    found = curves(read_history(save_records(tmp_path / "scalars.json", rows)))
    assert found["time"] == dict.fromkeys((50, 100, 150, 200), 0.5)
    assert found["eval/time"] == {step + late: 0.25 for step in (50, 100, 150, 200)}
    assert "eval/lr" not in found
    assert curves(read_history(tmp_path / "scalars.json", column="time")) == {"time": found["time"]}


def test_the_settings_that_mmcv_writes_on_resuming_are_no_reading(tmp_path):
    settings = {"env_info": "Linux", "config": "a = 1", "exp_name": "a.py", "seed": 0}
    rows = [settings | {"epoch": 4, "iter": 900, "time": "Wed Feb  8 07:56:41 2023"}]
    rows += [{"epoch": 5, "iter": i, "loss": loss, "time": 0.5} for i, loss in enumerate(LOSSES)]
    history = read_history(save_records(tmp_path / "a.log.json", rows))
    assert curves(history)["loss"] == dict(enumerate(LOSSES))
    assert "Line 1 holds settings, and is left out." in history.notes


def test_the_scores_of_coco_in_a_log_without_epochs_are_no_embeddings(tmp_path):
    rows = [{"train_loss": loss, "test_coco_eval_bbox": [1 / loss] * 12} for loss in LOSSES]
    found = curves(read_history(save_records(tmp_path / "log.txt", rows)))
    assert found["train_loss"] == dict(enumerate(LOSSES))
    assert found["test_coco_eval_bbox[11]"][3] == 1 / 1.5


def test_nanogpt_names_a_curve_in_each_row(tmp_path):
    text = "0 val 4.5\n0 train 3.5\n1 train 2.75\n2 val 2.5\n2 train 2.25\n3 train 1.5\n"
    found = curves(read_history(save(tmp_path / "log.txt", text)))
    assert found == {"val": {0: 4.5, 2: 2.5}, "train": dict(enumerate(LOSSES))}


@pytest.mark.parametrize(
    ("name", "first", "row"),
    [("a.csv", "step,loss", "{},0.5"), ("log.txt", '{"step": 0}', '{{"step": {}, "loss": 0.5}}')],
)
def test_a_merge_conflict_is_refused_as_that(tmp_path, name, first, row):
    rows = [row.format(step) for step in range(1, 9)]
    lines = [first, rows[0], "<<<<<<< HEAD", *rows[1:], "=======", *rows[1:], ">>>>>>> main"]
    path = save(tmp_path / name, "\n".join(lines))
    assert "line 3 begins a merge conflict" in refusal(read_history, path)


def test_ultralytics(tmp_path):
    lines = [["epoch", "train/box_loss", "metrics/mAP50(B)", "lr/pg0", "lr/pg1", "lr/pg2"]]
    lines += [[epoch, loss, epoch / 8, 0.1, 0.1, 0.1] for epoch, loss in enumerate(LOSSES, start=1)]
    for run in ("train", "train2"):
        text = "".join(",".join(f"{cell:>23}" for cell in line) + "\n" for line in lines)
        save(tmp_path / run / "results.csv", text)
        save(tmp_path / run / "events.out.tfevents.1.host", "not read")
        for epoch in (0, 2):  # These count from 0, and the log from 1.
            save(tmp_path / run / "weights" / f"epoch{epoch}.pth.tar", "weights")
    assert "the runs 'train', 'train2'" in refusal(read_history, tmp_path)
    history = read_history(tmp_path, run="train")
    assert curves(history)["train/box_loss"] == dict(enumerate(LOSSES, start=1))
    assert (history.unit, history.weight_steps) == ("epoch", ())


def test_timm_repeats_its_header_when_it_resumes(tmp_path):
    header = "epoch,train_loss,eval_top1\n"
    save(tmp_path / "summary.csv", f"{header}0,3.5,1\n1,2.75,2\n2,9,0\n{header}2,2.25,3\n3,1.5,4\n")
    save(tmp_path / "args.yaml", "epochs: 4\n")
    weights = save(tmp_path / "checkpoint-2.pth.tar", "weights")
    history = read_history(tmp_path)
    assert curves(history)[history.loss_name] == dict(enumerate(LOSSES))
    assert history.checkpoints == {2: str(weights)}


def test_keras_writes_na_between_validations(tmp_path):
    save(tmp_path / "training.log", "epoch,loss,val_loss\n0,3.5,NA\n1,2.75,3\n2,2.25,NA\n3,1.5,2\n")
    save(tmp_path / "model_epoch_2.keras", "weights")  # It counts these from 1, and the log from 0.
    history = read_history(tmp_path)
    assert curves(history) == {"loss": dict(enumerate(LOSSES)), "val_loss": {1: 3, 3: 2}}
    assert list(history.checkpoints) == [1]


@pytest.mark.parametrize("name", ["log.txt", "vit_b16.csv", "log"])
def test_dino_and_mae_whatever_the_suffix(tmp_path, name):
    rows = [{"train_loss": loss, "train_lr": 0.1, "epoch": i} for i, loss in enumerate(LOSSES)]
    history = read_history(save_records(tmp_path / name, rows))
    assert curves(history)["train_loss"] == dict(enumerate(LOSSES))
    assert history.loss_name == "train_loss"
    assert curves(read_history(tmp_path)) == curves(history)


@pytest.mark.parametrize("write", [json.dumps, repr])
def test_records_among_other_printed_lines(tmp_path, write):
    records = [{"loss": str(loss), "epoch": i / 2} for i, loss in enumerate(LOSSES)]
    lines = [f"[12:00][train][INFO] - {write(record)}\nSaved, at last\n" for record in records]
    history = read_history(save(tmp_path / "slurm-1.out", "Starting\n" + "".join(lines)))
    assert curves(history) == {"loss": {0: 3.5, 0.5: 2.75, 1: 2.25, 1.5: 1.5}}
    assert "5 line(s), from line 1, hold no whole record." in history.notes


@pytest.mark.parametrize(
    "line",
    [
        "INFO - Epoch(train) [{}][1/6]  loss: 0.5",
        "step:{}/9 train_loss:0.5",
        "s:{} trl:0.5",
        "(epoch: {}, iters: 100, time: 0.3) D_A: 0.2 G_A: 0.4",
        "[INFO] Episode {} reward -16.0",
    ],
)
@pytest.mark.parametrize("pages", [0, 30])
def test_printed_progress_is_refused_whatever_comes_before_it(tmp_path, line, pages):
    settings = "env = {'threads': 0}\n" + 'print("a, b" + c)\n' * (200 * pages)
    path = save(tmp_path / "a.log", settings + "".join(f"{line.format(n)}\n" for n in range(9)))
    assert "is printed text" in refusal(read_history, path)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("0,-1,0.5\n1,-1,0.75\n", {0: 0.5, 1: 0.75}),
        ("0,10,0.25\n0,-1,0.5\n1,10,0.75\n1,-1,1\n", {0.5: 0.25, 1: 0.5, 1.5: 0.75, 2: 1}),
        ("-1,-1,0.25\n0.5,10,0.5\n1.0,20,0.75\n", {10: 0.5, 20: 0.75}),
    ],
)
def test_the_evaluators_of_sentence_transformers(tmp_path, rows, expected):
    save(tmp_path / "eval" / "similarity_evaluation_results.csv", f"epoch,steps,spearman\n{rows}")
    save(tmp_path / "model.safetensors", "weights")
    assert curves(read_history(tmp_path)) == {"spearman": expected}


def test_a_chart_of_several_runs_from_wandb(tmp_path):
    runs = {"calm - 1": LOSSES, "wild-2": [4.5, "", 3.5, ""]}
    ends = (" - _step", " - train/loss", " - train/loss__MIN", " - train/loss__MAX")
    lines = [["Relative Time (Process)", *(run + end for run in runs for end in ends)]]
    for row in range(4):
        lines.append([row / 2, *(cell for own in runs.values() for cell in [row, *[own[row]] * 3])])
    text = "".join(",".join(f'"{cell}"' for cell in line) + "\n" for line in lines)
    path = save(tmp_path / "export.csv", text)
    found = open_source(path)
    assert list(found) == ["calm - 1", "wild-2"]
    assert curves(found["wild-2"]) == {"train/loss": {0: 4.5, 1: 3.5}}
    assert list(open_source(path, run="wild-2", column="loss")) == ["export wild-2"]
    assert "has no run 'x'" in refusal(open_source, path, run="x")
