import os

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from phasescope.readers import (
    read_arrays,
    read_history,
)
from tests.readers.samples import (
    LABELS,
    SNAPSHOTS,
    STEPS,
    assert_is_sample,
    history_of_array,
    names_of,
    refusal,
)


def all_snapshots(path):
    return list(read_history(path).snapshots)


@pytest.mark.parametrize("write", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<f2", "<f4", ">f8"])
def test_an_archive_reads_as_numpy_wrote_it(tmp_path, write, order, dtype):
    embeddings, latents = SNAPSHOTS.astype(dtype, order=order), SNAPSHOTS[0, :, :2]
    path, loss = tmp_path / "run.npz", [5, 4, np.nan, 2, 1]
    write(path, steps=STEPS, embeddings=embeddings, labels=LABELS, latents=latents, loss=loss)
    history = read_history(path)
    assert_is_sample(history)
    assert names_of(history.probe.labels) == LABELS
    np.testing.assert_array_equal(history.probe.latents["latent 1"], latents[:, 1])
    np.testing.assert_array_equal(history.scalars["loss"], [STEPS, loss])
    np.testing.assert_array_equal(read_arrays(path)["embeddings"], SNAPSHOTS)


def test_without_steps_time_counts_snapshots(tmp_path):
    np.save(tmp_path / "z.npy", SNAPSHOTS)
    history = read_history((tmp_path / "z.npy").rename(tmp_path / "Z.NPY"))
    assert (history.unit, history.steps.tolist()) == ("snapshot", [0, 1, 2, 3, 4])
    np.testing.assert_array_equal(history.snapshots[-1], SNAPSHOTS[-1])


def test_snapshots_and_curves_are_put_in_time_order(tmp_path):
    np.savez(tmp_path / "r.npz", z=SNAPSHOTS[::-1], epochs=STEPS[::-1], loss=STEPS[::-1])
    history = read_history(tmp_path / "r.npz")
    assert_is_sample(history)
    assert history.unit == "epoch"
    assert history.scalars["loss"].values.tolist() == STEPS


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
def test_tensor_files(tmp_path, dtype):
    tensors = {"embeddings": torch.tensor(SNAPSHOTS).to(dtype), "steps": torch.tensor(STEPS)}
    save_file(tensors, tmp_path / "run.safetensors")
    torch.save({**tensors, "embeddings": list(tensors["embeddings"])}, tmp_path / "list.pt")
    torch.save(dict(zip(STEPS, tensors["embeddings"], strict=True)), tmp_path / "by_step.pt")
    torch.save(tensors, tmp_path / "old.pt", _use_new_zipfile_serialization=False)
    for name in ("run.safetensors", "list.pt", "by_step.pt", "old.pt"):
        assert_is_sample(read_history(tmp_path / name))


def test_one_array_a_step(tmp_path):
    arrays = {f"step_{step}": z for step, z in zip(STEPS, SNAPSHOTS, strict=True)}
    loss = [5, 4, 3, 2, 1]
    np.savez(tmp_path / "run.npz", labels=LABELS, loss=loss, **dict(sorted(arrays.items())))
    history = read_history(tmp_path / "run.npz")
    np.testing.assert_array_equal(history.scalars["loss"], [STEPS, loss])
    assert_is_sample(history)
    assert names_of(history.probe.labels) == LABELS


def test_arrays_of_curves_alone(tmp_path):
    np.savez(tmp_path / "log.npz", steps=STEPS, loss=[5, 4, 3, 2, 1], accuracy=np.ones(5))
    history = read_history(tmp_path / "log.npz", column="loss")
    assert not history.snapshots
    assert {name: c.values.tolist() for name, c in history.scalars.items()} == {
        "loss": [5, 4, 3, 2, 1]
    }


@pytest.mark.parametrize(
    "convert", [np.array, torch.tensor, list, np.ndarray.tolist, lambda z: list(torch.tensor(z))]
)
def test_snapshots_in_memory(convert):
    history = history_of_array(convert(SNAPSHOTS), STEPS, labels=LABELS)
    assert_is_sample(history)
    assert names_of(history.probe.labels) == LABELS


def test_a_shape_that_changes_names_the_snapshot():
    history = history_of_array([SNAPSHOTS[0], SNAPSHOTS[1][:4]])
    assert "snapshot 1, has the shape (4, 3)" in refusal(list, history.snapshots)


@pytest.mark.parametrize(
    ("arrays", "expected"),
    [
        ({"embeddings": SNAPSHOTS, "steps": STEPS[:4]}, "5 snapshots, but its steps have"),
        ({"embeddings": SNAPSHOTS, "steps": [0, 1, 1, 2, 3]}, "has the step 1 2 times"),
        ({"embeddings": SNAPSHOTS, "labels": LABELS[:5]}, "5 labels for 6 rows"),
        ({"embeddings": SNAPSHOTS[0]}, "(6, 3), where (snapshots, rows, width) is expected"),
        ({"embeddings": SNAPSHOTS * 1j}, "must be real numbers"),
        ({"student": SNAPSHOTS, "teacher": SNAPSHOTS}, "or name it 'embeddings'"),
    ],
)
def test_faulty_archives(tmp_path, arrays, expected):
    np.savez(tmp_path / "run.npz", **arrays)
    message = refusal(all_snapshots, tmp_path / "run.npz")
    assert "run.npz" in message
    assert expected in message


def test_one_of_several_stacks_can_be_chosen(tmp_path):
    np.savez(tmp_path / "run.npz", student=-SNAPSHOTS, teacher=SNAPSHOTS, steps=STEPS)
    assert_is_sample(read_history(tmp_path / "run.npz", run="teacher"))


def test_a_flipped_bit_in_an_uncompressed_archive_is_noticed(tmp_path):
    path = tmp_path / "run.npz"
    np.savez(path, embeddings=np.tile(SNAPSHOTS, (1, 200, 1)))
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    assert "CRC" in refusal(read_history, path)


def test_cut_off_and_appended_arrays_are_refused(tmp_path):
    path = tmp_path / "z.npy"
    np.save(path, SNAPSHOTS)
    content = path.read_bytes()
    path.write_bytes(content[:-8])
    assert "claims the shape (5, 6, 3), or 720 bytes, but holds 712" in refusal(read_arrays, path)
    path.write_bytes(content * 2)
    assert "if arrays were appended" in refusal(read_arrays, path)


class MakesAFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_no_reader_runs_code_from_a_file(tmp_path):
    payload = np.array([MakesAFolder(tmp_path / "ran")], dtype=object)
    np.save(tmp_path / "a.npy", payload)
    np.savez(tmp_path / "b.npz", embeddings=SNAPSHOTS, labels=payload)
    torch.save({"embeddings": payload[0]}, tmp_path / "c.pt")
    for name in ("a.npy", "b.npz", "c.pt"):
        assert "could run code" in refusal(read_history, tmp_path / name)
    assert not (tmp_path / "ran").exists()
