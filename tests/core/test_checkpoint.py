"""A checkpoint's step on a log's clock, its run, and whether it is still what was measured."""

import json
import os
import shutil

import numpy as np
import pytest
import torch

import phasescope as ps
from phasescope.core.checkpoint import fingerprint, has_same_files, has_same_weights
from phasescope.readers import read_history

WEIGHTS = torch.nn.Linear(2, 2).state_dict()


def matched(folder, clock, rows, pattern, numbers):
    """The number in the name of the checkpoint at each row of a log."""
    lines = "".join(f"{row},{1 / (1 + row)}\n" for row in rows)
    (folder / "results.csv").write_text(f"{clock},loss\n{lines}")
    paths = {str(folder / pattern.format(number)): number for number in numbers}
    (folder / "weights").mkdir()
    for path in paths:
        torch.save(WEIGHTS, path)
    return {step: paths[path] for step, path in read_history(folder).checkpoints.items()}


@pytest.mark.parametrize(
    ("rows", "pattern", "expected"),
    [
        (range(1, 6), "weights/epoch{}.pt", {2: 1, 4: 3}),  # Ultralytics
        (range(5), "weights/epoch{}.pt", {1: 1, 3: 3}),  # YOLOv5
        (range(5), "model.{:02}-0.35.keras", {0: 1, 2: 3}),
        (range(5), "epoch_{}.pt", {1: 1, 2: 2, 3: 3, 4: 4}),  # OpenCLIP
        (range(5), "checkpoint{:04}.pth", {1: 1, 3: 3}),  # DINO
        (range(6), "epoch_{}.pt", {2: 3, 5: 6}),
        (range(6), "epoch_{}.pt", {0: 0, 3: 3}),
        (range(1, 7), "epoch_{}.pt", {2: 2, 4: 4}),
    ],
)
def test_files_and_rows_may_count_epochs_differently(tmp_path, rows, pattern, expected):
    assert matched(tmp_path, "epoch", rows, pattern, expected.values()) == expected


@pytest.mark.parametrize(
    ("rows", "numbers"), [(range(6), [2, 4]), (range(1, 7), [0, 2]), (range(3), [0, 1, 2, 3])]
)
def test_epochs_that_could_be_counted_either_way_are_not_guessed(tmp_path, rows, numbers):
    assert matched(tmp_path, "epoch", rows, "epoch_{}.pt", numbers) == {}


@pytest.mark.parametrize(
    ("pattern", "numbers", "steps"),
    [
        ("step_{}k.pt", [2, 6], [2000, 6000]),
        ("model_{}.pt", [2000, 6000], [2000, 6000]),
        ("model_{}.pt", [1, 2], []),
        ("model-0{}-of-06000.safetensors", [5999, 6000], []),
    ],
)
def test_names_beside_a_log_of_steps(tmp_path, pattern, numbers, steps):
    assert list(matched(tmp_path, "step", range(0, 8001, 500), pattern, numbers)) == steps


def train(folder, steps, loss, written_at):
    for step in steps:
        log = [{"step": s, "loss": loss / s, "grad_norm": np.nan} for s in range(1, step + 1)]
        (folder / f"checkpoint-{step}").mkdir(exist_ok=True)
        (folder / f"checkpoint-{step}/model.safetensors").touch()
        state = folder / f"checkpoint-{step}/trainer_state.json"
        state.write_text(json.dumps({"log_history": log}))
        os.utime(state, (written_at, written_at))


@pytest.mark.parametrize("source", [".", "checkpoint-8", "checkpoint-8/trainer_state.json"])
def test_a_second_run_in_one_folder_has_only_its_own_checkpoints(tmp_path, source):
    train(tmp_path, [4, 8, 12], loss=1, written_at=1000)
    train(tmp_path, [4, 8], loss=2, written_at=2000)
    history = read_history(tmp_path / source)
    assert history.scalars["loss"].values[0] == 2
    assert history.checkpoints == {step: str(tmp_path / f"checkpoint-{step}") for step in (4, 8)}
    assert any("another run" in note and "checkpoint-12" in note for note in history.notes)


@pytest.mark.parametrize("size", [100, 2**22 + 1])
def test_one_changed_byte_is_another_checkpoint_and_a_copy_is_not(tmp_path, size):
    file = tmp_path / "last.pt"
    file.write_bytes(bytes(size))
    os.utime(file, (1000, 1000))
    earlier = json.loads(json.dumps(fingerprint(file)))
    assert has_same_weights(shutil.copyfile(file, tmp_path / "copy.pt"), earlier)
    file.write_bytes(bytes(size // 3) + b"1" + bytes(size - size // 3 - 1))
    assert not has_same_weights(file, earlier)


def test_settings_are_part_of_the_model_but_not_of_its_weights(tmp_path):
    for name in ("model.safetensors", "optimizer.pt", "config.json"):
        (tmp_path / name).write_text(name)
    earlier = fingerprint(tmp_path)
    (tmp_path / "optimizer.pt").unlink()
    assert has_same_files(tmp_path, earlier)
    (tmp_path / "config.json").write_text("edited")
    assert (has_same_files(tmp_path, earlier), has_same_weights(tmp_path, earlier)) == (False, True)
    (tmp_path / "model.safetensors").unlink()
    assert not has_same_weights(tmp_path, earlier)


def test_a_run_names_the_checkpoints_that_were_copied_or_moved_with_it(tmp_path):
    with ps.Recorder(tmp_path / "old/run", watch=False) as recorder:
        torch.save(WEIGHTS, tmp_path / "old/last.pt")
        recorder.note_checkpoint(1, tmp_path / "old/last.pt")
    shutil.copytree(tmp_path / "old", tmp_path / "copy")
    assert ps.Run(tmp_path / "copy/run").checkpoints == {1: str(tmp_path / "copy/last.pt")}
    (tmp_path / "old").rename(tmp_path / "new")
    (tmp_path / "latest").symlink_to("new/run")
    assert ps.Run(tmp_path / "latest").checkpoints == {1: str(tmp_path / "new/last.pt")}
