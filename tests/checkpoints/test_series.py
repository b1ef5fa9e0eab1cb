import json
import os
from pathlib import Path

import pytest
import torch

from phasescope.checkpoints.series import find_checkpoints, find_runs
from phasescope.core.errors import InputError


def make(folder, *names):
    for name in names:
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()


def models(*names):
    return [f"{name}/{file}" for name in names for file in ("config.json", "model.safetensors")]


def steps_of(series):
    return [checkpoint.step for checkpoint in series.checkpoints]


@pytest.mark.parametrize(
    ("names", "unit", "steps"),
    [
        (models("checkpoint-1000", "checkpoint-200"), "step", [200, 1000]),
        (models("checkpoint-1", "checkpoint-2", "final", "."), "step", [1, 2]),
        (["model_0100.pt", "model_0020.pt", "best.pt", "config.json"], "step", [20, 100]),
        (["resnet50_ep3.pth", "resnet50_ep12.pth"], "epoch", [3, 12]),
        (["epoch=0-step=40.ckpt", "epoch=1-step=80.ckpt"], "step", [40, 80]),
        (["epoch_2_loss_0.31.pt", "epoch_10_loss_0.12.pt"], "epoch", [2, 10]),
        (["iter_5k.pth.tar", "iter_500.pth.tar"], "step", [500, 5000]),
        (["checkpoints/7.safetensors", "checkpoints/11.safetensors"], "step", [7, 11]),
        (["checkpoint0019.pth", "checkpoint0039.pth", "._checkpoint0039.pth"], "step", [19, 39]),
    ],
)
def test_the_names_give_the_time(tmp_path, names, unit, steps):
    make(tmp_path, *names)
    series = find_checkpoints([tmp_path])
    assert (series.unit, steps_of(series)) == (unit, steps)


@pytest.mark.parametrize(
    "names",
    [
        models("seed-1", "seed-2"),
        models("all-MiniLM-L6-v2", "all-MiniLM-L12-v2"),
        ["resnet18.pt", "resnet50.pt"],
        ["0.1.pt", "0.3.pt"],
    ],
)
def test_other_numbers_are_no_time(tmp_path, names):
    make(tmp_path, *names)
    series = find_checkpoints([tmp_path])
    assert (series.unit, len(series.checkpoints)) == (None, 2)


def test_what_the_user_names_is_never_left_out(tmp_path):
    make(tmp_path, *models("a/checkpoint-1", "a/checkpoint-2", "a/final", "b/checkpoint-3"))
    one_run = sorted(tmp_path.glob("a/checkpoint-*"))
    assert find_checkpoints(one_run).unit == "step"
    for other in (tmp_path / "a/final", tmp_path / "b/checkpoint-3", "someone/model"):
        series = find_checkpoints([*one_run, other])
        assert (series.unit, len(series.checkpoints)) == (None, 3)


def test_lightnings_files_know_their_step(tmp_path):
    for name, step in {"epoch=0": 40, "epoch=1": 80, "best": 80, "last": 95}.items():
        torch.save({"epoch": 0, "global_step": step}, tmp_path / f"{name}.ckpt")
    make(tmp_path, "epoch=2.ckpt")
    series = find_checkpoints([tmp_path])
    assert steps_of(series) == [40, 80, 95]
    assert "epoch=2.ckpt" in series.faults[0]


def test_the_only_run_further_down_is_found(tmp_path):
    def save(version):
        folder = tmp_path / "lightning_logs" / version / "checkpoints"
        folder.mkdir(parents=True)
        for step in (5, 10):
            (folder / f"step-{step}.pt").touch()

    save("version_0")
    assert [one.step for one in find_checkpoints([tmp_path]).checkpoints] == [5, 10]
    save("version_1")
    with pytest.raises(InputError, match=r"holds 2 runs; give one of them, such as .*version_1"):
        find_checkpoints([tmp_path / "lightning_logs"])


def test_the_base_comes_before_every_checkpoint(tmp_path):
    make(tmp_path, "a/step-5.pt", "b/epoch-0.pt", "b/epoch-1.pt")
    assert steps_of(find_checkpoints([tmp_path / "a"], "someone/model")) == [0, 5]
    assert steps_of(find_checkpoints([tmp_path / "b"], "someone/model")) == [-1, 0, 1]


@pytest.mark.parametrize(
    ("names", "sources", "words"),
    [
        ([], ["nowhere"], "does not exist"),
        (["a.pt"], ["a.pt", "b.pt"], "b.pt does not exist"),
        (["notes.txt"], ["."], "holds no checkpoints"),
        (models("checkpoint-5"), ["."], "advice needs two"),
        (models("."), ["."], "advice needs two"),
        (["model_5.pt", "step_5.pt"], ["."], "both of step 5"),
    ],
)
def test_what_cannot_be_scanned(tmp_path, monkeypatch, names, sources, words):
    monkeypatch.chdir(tmp_path)
    make(Path(), *names)
    with pytest.raises(InputError, match=words):
        find_checkpoints(sources)


def save_state(folder, step, loss, written_at):
    make(folder, *models(f"checkpoint-{step}"))
    state = folder / f"checkpoint-{step}/trainer_state.json"
    rows = [{"step": at, "loss": loss / at} for at in range(1, step + 1)] if loss else []
    state.write_text(json.dumps({"log_history": rows}))
    os.utime(state, (written_at, written_at))


def test_what_an_earlier_run_left_in_the_folder_is_left_out(tmp_path):
    for step, loss, written_at in [(12, 1, 1000), (4, 2, 2000), (8, 2, 2001)]:
        save_state(tmp_path, step, loss, written_at)
    series = find_checkpoints([tmp_path])
    assert (steps_of(series), series.log.scalars["loss"].values[0]) == ([4, 8], 2)
    assert "checkpoint-12" in series.notes[0]


def test_the_log_of_the_base_is_not_the_runs(tmp_path):
    save_state(tmp_path / "old", 48, 1, 1000)
    save_state(tmp_path / "new", 12, None, 2000)
    assert find_checkpoints([tmp_path / "new"], tmp_path / "old/checkpoint-48").log is None


def test_several_trainers_folders_are_several_runs(tmp_path):
    make(tmp_path, *models("a/out/checkpoint-1", "a/out/checkpoint-2", "a/out"))
    make(tmp_path, *(f"b/out/logs/version_0/checkpoints/step-{step}.pt" for step in (3, 4)))
    runs = find_runs([tmp_path / "a/out", tmp_path / "b/out"], "someone/model")
    assert {run.name: steps_of(run) for run in runs} == {"a-out": [0, 1, 2], "b-out": [0, 3, 4]}
    for other, words in (("someone/model", "as --base"), (tmp_path / "a/../b/out", "each once")):
        with pytest.raises(InputError, match=words):
            find_runs([tmp_path / "b/out", other])


def test_folders_that_are_all_models_are_ranked_unless_they_are_wanted_as_runs(tmp_path):
    for name in "ab":
        make(tmp_path, *models(name, f"{name}/checkpoint-1", f"{name}/checkpoint-2"))
    (ranked,) = find_runs(folders := [tmp_path / "a", tmp_path / "b"])
    assert (ranked.unit, ranked.trained, "--as-runs" in ranked.notes[-1]) == (None, folders, True)
    assert [steps_of(run) for run in find_runs(folders, as_runs=True)] == [[1, 2], [1, 2]]
