"""Merging, on plain torch files and on tiny Hugging Face models."""

import argparse
import json
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import lightning
import numpy as np
import peft
import pytest
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file, save_file
from sentence_transformers import SentenceTransformer
from torch import nn

import phasescope as ps
from phasescope.checkpoints import averaging
from phasescope.checkpoints.averaging import write_mean
from phasescope.checkpoints.embedder import Embedder
from phasescope.core.checkpoint import fingerprint
from tests.checkpoints.tiny import TEXTS, bert, saved, tokenizer, write_probes

MERGE = ("merge", "noisy", "--probe", "images", "--load", "model:build", "--out", "merged")
COLOURS = torch.eye(3).repeat_interleave(4, dim=1)
NOISE = 4 * COLOURS * torch.tensor([1.0, -1, 1, -1]).repeat(3)
HEAVY = """
import torch
from torch import nn

def build():
    model = nn.Sequential(nn.Flatten(), nn.Linear(12, 3, bias=False))
    model.register_buffer("ballast", torch.zeros({count}))
    return model
"""
KILLED = """
import os, signal, torch, phasescope as ps

def save(content, stream):
    stream.write(b"half")
    stream.flush()
    os.kill(os.getpid(), signal.SIGKILL)

def progress(*_):
    if os.path.exists(".merged.merging/winner"):
        torch.save = save

ps.merge("noisy", "images", "model:build", out="merged", progress=progress)
"""


@pytest.fixture
def noisy(home):
    """Checkpoints that err to either side of weights that tell the colours apart."""
    (home / "noisy").mkdir()
    for step in range(1, 5):
        weight = COLOURS + (-1) ** step * NOISE
        torch.save({"model": {"1.weight": weight}, "optimizer": {}}, f"noisy/step-{step}.pt")
    return home


@pytest.fixture
def texts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_probes()
    saved(bert(0), "base")


def test_it_writes_the_mean_that_wins_and_touches_no_input(noisy, command):
    before = fingerprint(Path("noisy"))
    status, out, err = command(*MERGE, "--json")
    assert status == 0, err
    found = json.loads(out)
    assert (found["path"], found["gain"]["effect"]) == ("merged/merged.pt", "better")
    parts = ((torch.load(one["checkpoint"]), one["share"]) for one in found["recipe"])
    expected = sum(share * content["model"]["1.weight"] for content, share in parts)
    torch.testing.assert_close(torch.load(found["path"]), {"model": {"1.weight": expected}})
    assert fingerprint(Path("noisy")) == before
    assert not list(noisy.glob(".*"))
    assert [file.name for file in Path("merged").iterdir()] == ["merged.pt"]
    assert found["report"] == "merged-report/report.html"
    for name in ("report.html", "summary.md"):
        assert found["verdict"]["headline"] in Path("merged-report", name).read_text("utf-8")
    assert "holds other work" in command(*MERGE)[2]


def test_the_gate_takes_the_folder_that_merge_wrote(noisy, command):
    assert command(*MERGE)[0] == 0
    status, out, err = command("gate", "merged", "--against", "noisy/step-4.pt", *MERGE[2:6])
    assert status == 0, err
    assert "Passed: merged/merged.pt is no worse" in out


def test_a_run_that_stopped_short_is_carried_onwards(noisy):
    for step in range(1, 5):
        torch.save({"1.weight": COLOURS + (8 - step) / 4 * NOISE}, f"noisy/step-{step}.pt")
    found = ps.merge("noisy", "images", "model:build", out="merged")
    assert found.recipe == {"noisy/step-1.pt": -0.5, "noisy/step-2.pt": -0.5, "noisy/step-4.pt": 2}
    torch.testing.assert_close(torch.load(found.path), {"1.weight": COLOURS + 0.375 * NOISE})
    assert found.verdict.findings["Made of"].splitlines() == [
        "It is an extrapolation from 3 checkpoints. The checkpoints are in the folder noisy.",
        "−50.0% of each of step-1.pt and step-2.pt",
        "200.0% of step-4.pt",
    ]
    assert "may also forget more" in str(found)


def test_it_says_when_no_merge_helps_and_writes_nothing(home):
    found = ps.merge("checkpoints", "images", "model:build", out="merged")
    assert (found.path, found.gain.estimate) == ("checkpoints/step-200.pt", 0)
    assert found.verdict.headline == "No merge helps"
    assert not list(home.glob("*merged*"))


def test_a_run_folders_weights(noisy):
    with ps.Recorder("run", unit="epoch", watch=False) as recorder:
        for step in range(1, 5):
            recorder.save_weights(step, torch.load(f"noisy/step-{step}.pt")["model"])
    found = ps.merge("run", "images", "model:build", out="merged")
    torch.testing.assert_close(load_file(found.path), {"1.weight": COLOURS})


def merged_after_forgetting(tmp_path, tuned, **options):
    """The first input tells the task's classes, and the third the general ones."""
    rng, labels = np.random.default_rng(0), np.arange(300).reshape(2, -1) % 2
    inputs = torch.tensor(rng.normal(size=(300, 4)), dtype=torch.float32)
    inputs[:150, 0] += 4 * torch.tensor(labels[0])
    inputs[150:, 2] += 4 * torch.tensor(labels[1])
    rows = np.arange(300).astype(str).reshape(2, -1).tolist()
    probes = {n: ps.Examples(rows[i], labels[i]) for i, n in enumerate(("task", "general"))}
    for name, sizes in {"base": [0.0, 1, 1, 1], "tuned": tuned}.items():
        torch.save({"weight": torch.tensor(sizes).diag()}, tmp_path / f"{name}.pt")
    return ps.merge(
        tmp_path / "tuned.pt",
        probes,
        lambda: nn.Linear(4, 4, bias=False),
        base=tmp_path / "base.pt",
        out=tmp_path / "merged",
        embed=lambda model, batch: model(inputs[list(map(int, batch))]),
        similarity="euclidean",
        **options,
    )


@pytest.mark.parametrize(("noise", "undone"), [(20.0, True), (900.0, False)])
def test_a_deep_loss_goes_further_back_or_leaves_the_base(tmp_path, noise, undone):
    found = merged_after_forgetting(tmp_path, [9.0, 1, 1, noise])
    assert found.recipe.get(str(tmp_path / "base.pt"), 0) >= 0.85
    assert (tmp_path / "merged").exists() == undone
    assert ("No merge beats the base without a loss on general" in str(found)) != undone
    assert ("allow its loss with --margin" in str(found)) != undone
    assert (found.path == str(tmp_path / "base.pt")) != undone
    assert "With 88% of the base: " in str(found)
    assert found.verdict.headline in found.save_report(tmp_path / "page.html").read_text("utf-8")


def test_a_margin_buys_more_of_the_gain_with_a_sure_loss(tmp_path):
    found = merged_after_forgetting(tmp_path, [2.0, 1, 0, 1], margin=0.25)
    (guard,) = found.contest.guards(found.contest.winner)
    assert -0.25 <= guard.change.low < guard.change.high < 0
    assert found.verdict.headline == "A merge loses at most 0.25 on general"
    with pytest.raises(ps.InputError, match="margin is -1"):
        merged_after_forgetting(tmp_path, [2.0, 1, 0, 1], margin=-1)


def test_no_loss_is_feared_on_a_probe_that_rules_it_out(tmp_path):
    found = merged_after_forgetting(tmp_path, [9.0, 1, 9, 1])
    assert found.contest.guards(found.contest.winner)[0].possible_loss is None


def test_a_second_probe_takes_the_weights_back_towards_the_base(tmp_path):
    found = merged_after_forgetting(tmp_path, [2.0, 1, 0, 1])
    (of_best,), (guard,) = map(found.contest.guards, (found.contest.best, found.contest.winner))
    assert (of_best.change.effect, guard.change.effect) == ("worse", "unknown")
    assert found.recipe[str(tmp_path / "base.pt")] >= 0.35
    assert "no sure loss on general" in str(found)
    assert "So the winner keeps about" in str(found)
    assert guard.change.low < -0.01
    doubt = f"a loss of up to {-guard.change.low:.2g} on general is still possible"
    assert found.verdict.headline.endswith(doubt)
    task = [one.scores[0].value for one in (found.contest.reference, found.contest.winner)]
    assert task[1] > task[0] + 0.2


def make_heavy(megabytes, suffix=".pt"):
    """Give the noisy checkpoints weights that the model holds, and does not use."""
    count = megabytes * 2**18
    Path("model.py").write_text(HEAVY.format(count=count))
    for file in sorted(Path("noisy").iterdir()):
        state = torch.load(file)["model"] | {"ballast": torch.ones(count)}
        file.unlink()
        (torch.save if suffix == ".pt" else save_file)(state, file.with_suffix(suffix))


@pytest.mark.parametrize("suffix", [".pt", ".safetensors"])
def test_a_full_disk_leaves_nothing(noisy, command, suffix):
    """A cap on file size fails a write midway, just as a full disk does."""
    make_heavy(2, suffix)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, limits[1]))
    try:
        status, _, err = command(*MERGE)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert status == 2
    assert "room for two models" in err
    assert "File too large" in err
    assert not list(noisy.glob("*merged*"))


@pytest.mark.skipif(sys.platform != "linux", reason="writes to /dev/full")
def test_a_device_with_no_space_is_named_as_the_cause(noisy, command, monkeypatch):
    make_heavy(1)
    save = averaging._save
    monkeypatch.setattr(averaging, "_save", lambda *given: save(*given[:2], Path("/dev/full")))
    status, _, err = command(*MERGE)
    assert (status, "No space left on device. Nothing was kept" in err) == (2, True)
    assert not list(noisy.glob("*merged*"))


def test_a_kill_in_the_middle_of_a_write_leaves_no_model_and_a_second_try_works(noisy):
    assert subprocess.run([sys.executable, "-c", KILLED], check=False).returncode == -signal.SIGKILL
    assert [path.name for path in noisy.glob("*merged*")] == [".merged.merging"]
    seen = []
    watch = {"progress": lambda *_: seen.append(Path("merged").exists())}
    found = ps.merge("noisy", "images", "model:build", out="merged", **watch)
    assert set(seen) == {False}
    assert [path.name for path in noisy.glob("*merged*/*")] == ["merged.pt"]
    torch.testing.assert_close(torch.load(found.path)["model"], {"1.weight": COLOURS})


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("suffix", [".pt", ".safetensors"])
def test_memory_stays_near_two_models(noisy, suffix):
    def megabytes(key):
        return int(Path("/proc/self/status").read_text().partition(f"{key}:")[2].split()[0]) / 1024

    ps.merge("noisy", "images", "model:build", out="first")  # It imports all that is needed.
    del sys.modules["model"]
    make_heavy(size := 40, suffix)
    Path("/proc/self/clear_refs").write_text("5")  # This resets the peak.
    before = megabytes("VmRSS")
    found = ps.merge("noisy", "images", "model:build", out="merged")
    assert max(len(one.shares) for one in found.contest.rivals) == 4
    assert size < megabytes("VmHWM") - before < 2.5 * size


def test_negative_shares_keep_variances_positive_and_masks_whole(tmp_path):
    files = [tmp_path / f"{number}.pt" for number in range(2)]
    mask = torch.tensor([0, -torch.inf])
    for file, value in zip(files, torch.tensor([[1.0], [0.1]]), strict=True):
        torch.save({"bn.weight": value, "bn.running_var": value + 0, "mask": mask}, file)
    found = torch.load(write_mean({files[0]: -1, files[1]: 2}, files[1], None, tmp_path))
    expected = {"bn.weight": torch.tensor([-0.8]), "bn.running_var": torch.tensor([0.1])}
    torch.testing.assert_close(found, expected | {"mask": mask})


def test_buffers_ties_precision_and_settings_are_kept(tmp_path):
    files = [tmp_path / f"{number}.ckpt" for number in range(2)]
    for number, file in enumerate(files):
        tied = torch.full((2,), 40_000 + 20_000 * number, dtype=torch.float16)
        state = {"a": tied, "b": tied, "count": torch.tensor(5 + number)}
        rest = {"args": argparse.Namespace(), "losses": torch.zeros(number), "epoch": number}
        torch.save({"state_dict": state, "optimizer_states": [{}], **rest}, file)
    found = torch.load(write_mean(dict.fromkeys(files, 0.5), files[1], None, tmp_path / "out"))
    state = found.pop("state_dict")
    assert state["a"].data_ptr() == state["b"].data_ptr()
    assert torch.equal(state["a"], torch.full((2,), 50_000, dtype=torch.float16))
    assert (state["count"], found["epoch"], found["args"]) == (6, 1, None)
    assert "optimizer_states" not in found


class Lit(lightning.LightningModule):
    def __init__(self, width):
        super().__init__()
        self.save_hyperparameters()
        self.layer = nn.Linear(2, width)


@pytest.mark.filterwarnings("ignore:.*available but not used")
def test_lightning_loads_a_mean_of_its_checkpoints(tmp_path):
    models = {tmp_path / f"{number}.ckpt": Lit(3) for number in range(2)}
    for file, model in models.items():
        trainer = lightning.Trainer(accelerator="cpu", logger=False, enable_checkpointing=False)
        trainer.strategy.connect(model)
        trainer.save_checkpoint(file)
    merged = Lit.load_from_checkpoint(write_mean(dict.fromkeys(models, 0.5), file, None, tmp_path))
    torch.testing.assert_close(merged.layer.bias, sum(m.layer.bias for m in models.values()) / 2)


def test_models_of_different_shapes_are_refused(texts):
    deeper = bert(1).config
    deeper.num_hidden_layers = 2
    saved(bert(1), "run/checkpoint-1")
    saved(transformers.BertModel(deeper), "run/checkpoint-2")
    with pytest.raises(ps.InputError, match=r"cannot be averaged: encoder\.layer\.1"):
        ps.merge("run", "texts.csv", out="merged", progress=lambda *_: pytest.fail("it embeds"))
    assert not list(Path().glob("*merged*"))


def test_a_base_of_another_model_is_refused(noisy, command):
    torch.save({"1.weight": torch.zeros(3, 5)}, "base.pt")
    status, _, err = command(*MERGE, "--base", "base.pt")
    assert (status, "base.pt shares no weights with" in err) == (2, True)


def test_a_damaged_checkpoint_is_named_or_skipped(noisy, command):
    Path("noisy/step-1.pt").write_bytes(Path("noisy/step-1.pt").read_bytes()[:200])
    status, _, err = command(*MERGE)
    assert (status, "step-1.pt" in err, "--skip-broken" in err) == (2, True, True)
    assert command(*MERGE, "--skip-broken")[0] == 0
    assert Path("merged/merged.pt").exists()


def test_a_head_stays_while_the_body_mixes_with_a_base_of_other_names(texts):
    tuned = bert(1, transformers.BertForSequenceClassification)
    tuned.save_pretrained("tuned", max_shard_size="8KB")
    write_mean({Path("base"): 0.25, Path("tuned"): 0.75}, Path("tuned"), Path("base"), Path("out"))
    expected = tuned.state_dict()
    for name, value in bert(0).state_dict().items():
        expected[f"bert.{name}"] = 0.25 * value + 0.75 * expected[f"bert.{name}"]
    torch.testing.assert_close(type(tuned).from_pretrained("out").state_dict(), expected)


def test_bare_checkpoints_get_the_pooling_prompts_and_tokenizer_of_their_base(texts):
    declared = SentenceTransformer("base", prompts={"query": "k "})
    declared[1] = type(declared[1])(8, pooling_mode="cls")
    declared.save("declared", create_model_card=False)
    bert(1).save_pretrained(bare := Path("run/checkpoint-1"))
    write_mean({bare: 1.0}, bare, None, Path("out"))
    Embedder().serving([bare], Path("declared")).complete(Path("out"), bare)
    model = SentenceTransformer("out")
    expected = bert(1)(**tokenizer()(f"k {TEXTS[0]}", return_tensors="pt")).last_hidden_state[0, 0]
    np.testing.assert_allclose(model.encode_query(TEXTS[0]), expected.detach(), atol=1e-5)


@pytest.mark.parametrize("settings", [{}, {"use_rslora": True, "rank_pattern": {"query": 3}}])
def test_lora_is_merged_by_its_products(texts, settings):
    def whole(folder):
        return peft.PeftModel.from_pretrained(bert(0), folder).merge_and_unload().state_dict()

    shares = {Path("base"): 0.2, Path("run/checkpoint-1"): -0.5, Path("run/checkpoint-2"): 1.3}
    _, *adapters = shares
    for folder in adapters:
        layers = {"target_modules": ["query", "value", "word_embeddings"], **settings}
        config = peft.LoraConfig(r=2, lora_alpha=5, init_lora_weights=False, **layers)
        model = peft.get_peft_model(transformers.BertModel.from_pretrained("base"), config)
        model.save_pretrained(folder, save_embedding_layers=False)
    write_mean(shares, adapters[0], Path("base"), Path("out"))
    parts = list(zip([bert(0).state_dict(), *map(whole, adapters)], shares.values(), strict=True))
    expected = {name: sum(share * part[name] for part, share in parts) for name in parts[0][0]}
    torch.testing.assert_close(whole("out"), expected)
    tried = ps.merge("run", "texts.csv", base="base", out="merged").to_json()["tried"]
    assert min(part["share"] for one in tried for part in one["recipe"]) < 0


def test_lora_in_a_plain_file_keeps_its_rank(tmp_path):
    a, b = torch.randn(2, 6), torch.randn(5, 2)
    files = [tmp_path / f"{sign}.pt" for sign in (1, -1)]
    for sign, file in zip((1, -1), files, strict=True):  # The means of the factors are 0.
        torch.save({"lora_A.default.weight": sign * a, "lora_B.default.weight": sign * b}, file)
    new_a, new_b = torch.load(
        write_mean(dict.fromkeys(files, 0.5), files[0], None, tmp_path)
    ).values()
    assert (new_a.shape, new_b.shape) == (a.shape, b.shape)
    torch.testing.assert_close(new_b @ new_a, b @ a)


def test_exports_and_the_model_card_are_neither_read_nor_shipped(texts):
    """A model from the hub has them, and they would be of the weights from before the merge."""
    saved(bert(1), "tuned")
    own = {file.name for file in Path("tuned").iterdir()}
    exports = ("onnx/model.onnx", "openvino/openvino_model.bin", "tf_model.h5", "rust_model.ot")
    for file in (
        Path(model, name) for model in ("base", "tuned") for name in (*exports, "README.md")
    ):
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(b"other weights")
    write_mean({Path("base"): 0.5, Path("tuned"): 0.5}, Path("tuned"), Path("base"), Path("out"))
    assert {file.name for file in Path("out").iterdir()} == own


def test_adapters_of_different_scales_are_refused(texts):
    for step, alpha in ((1, 4), (2, 8)):
        config = peft.LoraConfig(r=2, lora_alpha=alpha, target_modules=["query"])
        model = peft.get_peft_model(transformers.BertModel.from_pretrained("base"), config)
        model.save_pretrained(f"run/checkpoint-{step}")
    with pytest.raises(ps.InputError, match="lora_alpha is 4 in one and 8 in the other"):
        ps.merge("run", "texts.csv", out="merged")


def test_each_checkpoint_is_opened_once_to_check_it(noisy, monkeypatch):
    opened, files = [], sorted(Path("noisy").iterdir())
    monkeypatch.setattr(
        averaging, "read_file", lambda file: opened.append(file) or torch.load(file)
    )
    averaging.check_alike(files[1:], files[0])
    assert sorted(opened) == files


def test_the_model_is_not_written_into_the_training_data(noisy):
    shutil.copytree("images", "train")
    for file in Path("train").glob("*/*.png"):
        Image.open(file).resize((3, 3)).save(file)
    with pytest.raises(ps.InputError, match="lies in the input train"):
        ps.merge("noisy", "images", "model:build", out="train/merged", train="train")
