"""TensorBoard's logs, written by torch's own writer."""

import numpy as np
import pytest
from tensorboard.compat.tensorflow_stub.pywrap_tensorflow import masked_crc32c
from torch.utils.tensorboard import SummaryWriter

from phasescope.readers import read_history
from phasescope.readers.logs.tensorboard import checksums
from tests.readers.samples import SNAPSHOTS, STEPS, assert_is_sample, curves, refusal


def write_tries(folder, *tries):
    """Each try logs its number as the loss, and every tenth step as a sparse curve too."""
    for number, (steps, purge_step) in enumerate(tries):
        with SummaryWriter(folder, purge_step=purge_step, filename_suffix=f".{number}") as writer:
            for step in steps:
                if step % 10 == 0:
                    writer.add_scalar("val", number, step)
                writer.add_scalar("loss", number, step)
    return folder


@pytest.mark.parametrize("is_marked", [True, False])
@pytest.mark.parametrize(("resumed", "end"), [(9, 15), (12, 60), (0, 60)])
def test_a_resumed_run_voids_what_it_went_back_over(tmp_path, is_marked, resumed, end):
    write_tries(tmp_path, (range(35), None), (range(resumed, end), resumed if is_marked else None))
    expected = {step: int(step >= resumed) for step in range(end)}
    sparse = {step: value for step, value in expected.items() if step % 10 == 0}
    assert curves(read_history(tmp_path)) == {"loss": expected, "val": sparse}


def test_files_of_one_second_are_in_the_order_of_their_counters(tmp_path):
    write_tries(tmp_path, (range(35), None), (range(12, 60), None))
    for file in list(tmp_path.iterdir()):
        file.rename(tmp_path / f"events.out.tfevents.1.host.7.{9 + int(file.suffix[1:])}")
    assert curves(read_history(tmp_path))["loss"] == {step: step >= 12 for step in range(60)}


def test_a_mark_counts_before_anything_is_logged_again(tmp_path):
    write_tries(tmp_path, (range(35), None), ((), 5))
    assert list(curves(read_history(tmp_path))["loss"]) == [0, 1, 2, 3, 4]


def test_two_whole_runs_in_one_folder(tmp_path):
    write_tries(tmp_path, (range(35), None), (range(35), None))
    assert "holds 2 runs" in refusal(read_history, tmp_path)
    assert curves(read_history(tmp_path, run="1"))["val"] == {0: 0, 10: 0, 20: 0, 30: 0}


def test_several_readings_a_step_and_a_test_of_the_best_weights(tmp_path):
    with SummaryWriter(tmp_path) as writer:
        for epoch in (1, 2, 3):
            for batch in range(3):
                writer.add_scalar("train/loss", epoch + batch, epoch)
            writer.add_scalar("mAP", 1 / epoch**epoch if epoch < 3 else 0, epoch)
        writer.add_scalar("mAP", 1, 3)
    expected = {"train/loss": {1: 2, 2: 3, 3: 4}, "mAP": {1: 1, 2: 0.25, 3: 0}}
    assert curves(read_history(tmp_path)) == expected


def test_validation_that_counts_epochs(tmp_path):
    with SummaryWriter(tmp_path) as writer:
        for step in range(30):
            writer.add_scalar("Loss/train", 0.5, step)
            if step % 10 == 9:
                writer.add_scalar("Acc/val", step, step // 10)
    history = read_history(tmp_path)
    assert curves(history)["Acc/val"] == {9: 9, 19: 19, 29: 29}
    assert history.loss_name == "Loss/train"


def test_the_two_folders_of_keras_are_one_run(tmp_path):
    with SummaryWriter(tmp_path / "train") as train, SummaryWriter(tmp_path / "validation") as val:
        for epoch in range(3):
            train.add_scalar("epoch_loss", 3 - epoch, epoch)
            val.add_scalar("epoch_loss", 4 - epoch, epoch)
    history = read_history(tmp_path)
    assert (history.unit, history.loss_name) == ("epoch", "train/epoch_loss")
    assert curves(history)["validation/epoch_loss"] == {0: 4, 1: 3, 2: 2}
    assert list(read_history(tmp_path, run="train").scalars) == ["epoch_loss"]


def test_one_event_file_of_keras_counts_epochs_too(tmp_path):
    with SummaryWriter(tmp_path) as writer:
        writer.add_histogram("keras", np.arange(3))  # In place of its description of the model.
        for epoch in range(3):
            writer.add_scalar("epoch_loss", 3 - epoch, epoch)
    assert read_history(next(tmp_path.iterdir())).unit == "epoch"


def test_the_projector_after_a_restart(tmp_path):
    for number, indices in enumerate([(0, 1, 2), (3, 4)]):
        with SummaryWriter(tmp_path, filename_suffix=f".{number}") as writer:
            for index in indices:
                writer.add_embedding(SNAPSHOTS[index], global_step=STEPS[index], tag="a/b")
                writer.add_scalar("loss", index, STEPS[index])
    history = read_history(tmp_path)
    assert_is_sample(history)
    assert history.scalars["loss"].steps.tolist() == STEPS


def test_checksums_in_bulk_are_tensorboards_own():
    contents = [np.random.default_rng(seed).bytes(37) for seed in range(40)]
    assert checksums(contents) == list(map(masked_crc32c, contents))
