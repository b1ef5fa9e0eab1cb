import argparse
import collections
import json
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torch import nn

from phasescope.checkpoints.weights import load_weights
from phasescope.core.errors import InputError


def build(width=3):
    return nn.Sequential(nn.Linear(2, width), nn.BatchNorm1d(width))


def under(prefix, model):
    return {prefix + name: value for name, value in model.state_dict().items()}


def loaded(tmp_path, content, prefix=None):
    torch.save(content, tmp_path / "file.pt")
    model = build()
    load_weights(model, tmp_path / "file.pt", prefix)
    return model


class Toucher:
    """Unpickling it in the usual way creates a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: model.state_dict(),
        lambda model: {"model": under("module._orig_mod.", model), "epoch": 3},
        lambda model: {"state_dict": under("encoder.", model) | under("head.", build(5))},
        lambda model: {
            "net": model.state_dict(),
            "args": argparse.Namespace(folder=Path("data")),
            "best": np.float64(0.3),
            "history": collections.defaultdict(list, loss=[np.ones(3)]),
        },
    ],
)
def test_weights_are_found_wherever_trainers_put_them(tmp_path, wrap):
    trained = build()
    assert torch.equal(loaded(tmp_path, wrap(trained))[0].weight, trained[0].weight)


def test_safetensors_and_the_tensors_that_are_left_over(tmp_path):
    trained, model = build(), build()
    save_file(trained.state_dict() | {"2.weight": torch.ones(1)}, tmp_path / "file.safetensors")
    assert load_weights(model, tmp_path / "file.safetensors") == ["2.weight"]
    assert torch.equal(model[0].weight, trained[0].weight)


def test_nothing_that_a_file_names_is_called(tmp_path):
    with pytest.raises(InputError, match="without running code"):
        loaded(tmp_path, {"model": build().state_dict(), "extra": Toucher(tmp_path / "touched")})
    assert not (tmp_path / "touched").exists()


def test_two_copies_of_the_model_need_a_choice(tmp_path):
    student, teacher = build(), build()
    content = {"state_dict": under("student.", student) | under("teacher.", teacher)}
    with pytest.raises(InputError, match=r"'state_dict.student', 'state_dict.teacher'.*--prefix"):
        loaded(tmp_path, content)
    assert torch.equal(loaded(tmp_path, content, "teacher")[0].weight, teacher[0].weight)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (build(4).state_dict(), r"shape \(4, 2\), and the model's has \(3, 2\)"),
        (build()[:1].state_dict(), "lacks the model's 1.weight"),
        (build(), "no state dict"),
    ],
)
def test_weights_that_do_not_fit(tmp_path, content, words):
    with pytest.raises(InputError, match=words):
        loaded(tmp_path, content)


def test_lightnings_average_is_what_its_checkpoint_loads(tmp_path):
    average, current = build(), build()
    content = {"state_dict": under("net.", average), "current_model_state": under("net.", current)}
    assert torch.equal(loaded(tmp_path, content)[0].weight, average[0].weight)
    assert torch.equal(
        loaded(tmp_path, content, "current_model_state.net")[0].weight, current[0].weight
    )


@pytest.mark.parametrize("sharded", [False, True])
def test_a_trainers_folder_with_tied_weights_saved_once(tmp_path, sharded):
    def tied():
        model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2))
        model[1].weight = model[0].weight
        return model

    trained, model = tied(), tied()
    state = {name: value for name, value in trained.state_dict().items() if name != "0.weight"}
    files = {name: f"{name}.safetensors" if sharded else "model.safetensors" for name in state}
    for file in set(files.values()):
        save_file({name: state[name] for name in state if files[name] == file}, tmp_path / file)
    if sharded:
        (tmp_path / "model.safetensors.index.json").write_text(json.dumps({"weight_map": files}))
    assert load_weights(model, tmp_path) == []
    torch.testing.assert_close(model.state_dict(), trained.state_dict())
    (tmp_path / files["1.bias"]).unlink()
    with pytest.raises(InputError, match="it lacks"):
        load_weights(model, tmp_path)
