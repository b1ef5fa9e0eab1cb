"""Weights are never read as embeddings, and a trainer's checkpoints are found beside its log."""

import json
from argparse import Namespace

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from phasescope.readers import read_history
from tests.readers.samples import SNAPSHOTS, STEPS, assert_is_sample, refusal, save


class Model(torch.nn.Module):
    """Its one matrix has the shape of a snapshot, in a module that is named like one."""

    def __init__(self):
        super().__init__()
        self.embeddings = torch.nn.Linear(3, 6)


STATE = Model().state_dict()
WEIGHTS = {
    "checkpoint-{}/model.safetensors": lambda path: save_file(STATE, path),
    "checkpoint-{}/adapter_model.safetensors": lambda path: save_file(STATE, path),
    "checkpoint-{}/pytorch_model.bin": lambda path: torch.save(STATE, path),
    "step_{}.safetensors": lambda path: save_file(STATE, path),
    "step_{}.pt": lambda path: torch.save(STATE, path),
    "bare_{}.pt": lambda path: torch.save(
        torch.nn.ParameterDict({"W": torch.eye(3)}).state_dict(), path
    ),
    "old_{}.pt": lambda path: torch.save(STATE, path, _use_new_zipfile_serialization=False),
    "epoch_{}.pth": lambda path: torch.save({"model": STATE, "args": Namespace()}, path),
    "epoch=0-step={}.ckpt": lambda path: torch.save({"state_dict": STATE}, path),
}


def save_weights(folder, pattern):
    paths = [folder / pattern.format(step) for step in STEPS]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        WEIGHTS[pattern](path)
    return paths


@pytest.mark.parametrize("pattern", WEIGHTS)
def test_weights_alone_are_refused(tmp_path, pattern):
    first, *_ = save_weights(tmp_path, pattern)
    save(first.parent / "config.json", '{"hidden_size": 3}')
    for source in (tmp_path, first.parent, first):
        assert "phasescope scan" in refusal(read_history, source)


def test_embeddings_beside_weights_and_in_one_file_with_them(tmp_path):
    save_weights(tmp_path / "beside", "step_{}.pt")
    for step, snapshot in zip(STEPS, SNAPSHOTS, strict=True):
        np.save(tmp_path / "beside" / f"probe_{step}.npy", snapshot)
        torch.save({"model": STATE, "embeddings": torch.tensor(snapshot)}, tmp_path / f"{step}.pt")
    assert_is_sample(read_history(tmp_path / "beside"))
    assert_is_sample(read_history(tmp_path))


def test_checkpoints_belong_to_their_own_run(tmp_path):
    for run in ("a", "b"):
        for weights in save_weights(tmp_path / run, "checkpoint-{}/model.safetensors"):
            last = int(weights.parent.name.removeprefix("checkpoint-"))
            log = [{"step": step, "loss": 0.5} for step in STEPS if step <= last]
            save(weights.parent / "trainer_state.json", json.dumps({"log_history": log}))
    assert "the runs 'a', 'b'" in refusal(read_history, tmp_path)
    history = read_history(tmp_path, run="b")
    assert history.scalars["loss"].steps.tolist() == list(history.weight_steps) == STEPS
    assert history.checkpoints[20] == str(tmp_path / "b" / "checkpoint-20")
    assert any("phasescope scan" in note for note in history.notes)


def test_lists_of_losses_beside_weights_are_a_log(tmp_path):
    model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.Linear(4, 4)).state_dict()
    torch.save({"model": model, **model, "val_losses": [3.0, 1.0, 2.0]}, tmp_path / "run.pth")
    for source in (tmp_path, tmp_path / "run.pth"):
        ((name, curve),) = read_history(source).scalars.items()
        assert (name, curve.values.tolist()) == ("val_losses", [3, 1, 2])
