import json

import numpy as np
import pytest

from phasescope.readers import read_history
from tests.readers.samples import curves, refusal, save

LOSS = {10: 3.5, 20: 2.5, 30: 1.5}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("step,loss\n30,1.5\n10,3.5\n20,2.5\n20,2.5\n", {"loss": LOSS}),
        (",Iteration,loss\n0,10,3.5\n1,20,2.5\n2,30,1.5\n", {"loss": LOSS}),
        ("10,3.5\n20,2.5\n30,1.5\n", {"column 2": LOSS}),
        ("0,10,3.5\n1,20,2.5\n2,30,1.5\n", {"column 3": LOSS}),
        ("loss\n3.5\n2.5\n", {"loss": {0: 3.5, 1: 2.5}}),
        (  # Lightning leaves gaps, and gives a step several rows.
            "epoch,step,train_loss,val_loss\n0,10,3.5,\n0,20,2.5,\n0,20,,4.5\n1,30,1.5,\n",
            {"train_loss": LOSS, "val_loss": {20: 4.5}},
        ),
        (  # A chart exported from W&B.
            '"Step","a-1 - _step","a-1 - loss","a-1 - loss__MIN","a-1 - loss__MAX"\n'
            + "".join(f'"{s}","{s}","{v}","{v}","{v}"\n' for s, v in LOSS.items()),
            {"a-1 - loss": LOSS},
        ),
        ("_step,step,loss,_runtime\n0,10,3.5,1\n1,20,2.5,2\n2,30,1.5,3\n", {"loss": LOSS}),
        (
            "step,tag,value\n10,loss,3.5\n10,acc,0.5\n20,loss,2.5\n30,loss,1.5\n",
            {"loss": LOSS, "acc": {10: 0.5}},
        ),
        (
            "step,split,loss\n10,train,3.5\n20,train,2.5\n20,val,4.5\n30,train,1.5\n",
            {"train/loss": LOSS, "val/loss": {20: 4.5}},
        ),
        ("step,stage,loss\n10,warmup,3.5\n20,main,2.5\n30,main,1.5\n", {"loss": LOSS}),
        ("step,run_id,loss\n10,a,3.5\n20,a,2.5\n30,b,1.5\n", {"loss": LOSS}),
        ("epoch,loss\n1,4\n1,3\n2,2\n2,1\n", {"loss": {1: 3.5, 2: 1.5}}),
        ("epoch,step,loss\n0,0,4\n0,1,3\n1,0,2\n1,1,1\n", {"loss": {0: 4, 0.5: 3, 1: 2, 1.5: 1}}),
        (
            "step,eig0,eig1,eig2\n1,0.5,1.5,2.5\n2,0.5,1.5,3.5\n",
            {"eig0": {1: 0.5, 2: 0.5}, "eig1": {1: 1.5, 2: 1.5}, "eig2": {1: 2.5, 2: 3.5}},
        ),
    ],
)
def test_logs_as_their_tools_write_them(tmp_path, text, expected):
    history = read_history(save(tmp_path / "metrics.csv", text))
    assert not history.snapshots
    assert curves(history) == expected


def test_what_is_left_out_is_said(tmp_path):
    text = "step,loss\n5,4.5\n10,3.5\n20,9\n20,2.5\n30,1.5\n40,nan\n50,inf\n,0.5\n"
    history = read_history(save(tmp_path / "log.csv", text))
    np.testing.assert_equal(curves(history), {"loss": {5: 4.5, **LOSS, 40: np.nan, 50: np.inf}})
    said = " ".join(history.notes)
    assert "2 NaN or infinite, from step 40" in said
    assert "from step 20 some steps were logged twice" in said
    assert "no step, from line 9" in said


def test_a_resumed_run_replaces_what_it_repeats(tmp_path):
    rows = [(step, 9.5) for step in range(8)] + [(step, 1.5) for step in range(5, 10)]
    path = save(tmp_path / "log.csv", "step,loss\n" + "".join(f"{s},{v}\n" for s, v in rows))
    assert read_history(path).scalars["loss"].values.tolist() == [9.5] * 5 + [1.5] * 5


def many_runs(header, key, interleaved=False):
    cells = [(run, step) for run in range(4) for step in range(6)]
    cells.sort(key=lambda cell: cell[::-1] if interleaved else cell)
    return header + "".join(f"{key(run)}{step},{run + step / 8}\n" for run, step in cells)


@pytest.mark.parametrize(
    ("text", "third"),
    [
        (many_runs("modelIndex,step,loss\n", lambda run: f"{run},"), "2"),
        (many_runs("id,step,loss\n", lambda run: f"{run},", interleaved=True), "2"),
        (many_runs("config,step,loss\n", lambda run: f"c{run},", interleaved=True), "c2"),
        (many_runs("seed,lr,step,loss\n", lambda run: f"{run // 2},0.{run % 2 + 1},"), "1/0.1"),
        (many_runs("step,loss\n", lambda _: ""), "3"),
    ],
)
def test_many_runs_in_one_table_are_never_read_as_one(tmp_path, text, third):
    path = save(tmp_path / "metrics.csv", text)
    assert "holds 4 runs" in refusal(read_history, path)
    assert "has no run 'x'" in refusal(read_history, path, run="x")
    assert curves(read_history(path, run=third)) == {"loss": {s: 2 + s / 8 for s in range(6)}}


def test_runs_that_nothing_tells_apart_are_refused(tmp_path):
    path = save(tmp_path / "log.csv", many_runs("step,loss\n", lambda _: "", interleaved=True))
    assert "4 readings at step 0" in refusal(read_history, path)


def test_choosing_a_column(tmp_path):
    path = save(tmp_path / "log.csv", "step,Val Loss,a-1 - acc,bad\n1,2.5,0.5,1\n2,1.5,0.6,oops\n")
    assert list(read_history(path, column="val_loss").scalars) == ["Val Loss"]
    assert list(read_history(path, column="acc").scalars) == ["a-1 - acc"]
    assert "choose from 'Val Loss', 'a-1 - acc'" in refusal(read_history, path, column="f1")
    assert "line 3, column 'bad' holds 'oops'" in refusal(read_history, path)


def test_a_trainer_state_is_found_in_the_last_checkpoint(tmp_path):
    def state(last):
        history = [
            {"step": step, "epoch": step / 7, "loss": 1.5, "learning_rate": 1 if step < 5 else 0.1}
            for step in range(1, last + 1)
        ]
        history.append({"step": last, "epoch": last / 7, "eval_loss": 2.5})
        return json.dumps({"global_step": last, "log_history": history}, indent=2)

    for last in (9, 10):
        save(tmp_path / f"checkpoint-{last}" / "trainer_state.json", state(last))
        for weights in ("model.safetensors", "optimizer.pt", "rng_state.pth"):
            save(tmp_path / f"checkpoint-{last}" / weights, "weights")
    history = read_history(tmp_path)
    assert curves(history)["eval_loss"] == {10: 2.5}
    assert (history.unit, history.rate_changes) == ("step", (4,))


def test_lightning_versions_are_runs(tmp_path):
    for version in range(2):
        save(tmp_path / f"version_{version}" / "metrics.csv", f"step,loss\n1,{version}.5\n")
    assert "runs 'version_0', 'version_1'" in refusal(read_history, tmp_path)
    assert curves(read_history(tmp_path, run="version_1")) == {"loss": {1: 1.5}}


@pytest.fixture
def event_file(tmp_path):
    from torch.utils.tensorboard import SummaryWriter

    with SummaryWriter(tmp_path) as writer:
        writer.add_text("note", "not a number")
        writer.add_histogram("weights", np.arange(9))
        for step, loss in LOSS.items():
            writer.add_scalar("acc", 0.5, step, new_style=True)
            writer.add_scalar("train/loss", loss, step)
    return next(tmp_path.iterdir())


def test_event_files(event_file):
    expected = {"acc": dict.fromkeys(LOSS, 0.5), "train/loss": LOSS}
    assert curves(read_history(event_file)) == curves(read_history(event_file.parent)) == expected


def test_an_event_file_may_be_cut_off_but_not_damaged(event_file):
    content = event_file.read_bytes()
    history = read_history(save(event_file, content[:-3]))
    assert curves(history)["train/loss"] == {10: 3.5, 20: 2.5}
    assert any("cut off" in note for note in history.notes)
    damaged = content.replace(np.float32(2.5).tobytes(), np.float32(9).tobytes())
    assert "wrong checksum" in refusal(read_history, save(event_file, damaged))
