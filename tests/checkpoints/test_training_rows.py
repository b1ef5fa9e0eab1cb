"""`--train`, with a model that is a table of vectors: one for each number that ends a text."""

import json
import sys

import numpy as np
import pandas as pd
import pytest
import torch

import phasescope as ps
from phasescope.checkpoints import training_rows
from phasescope.cli import main

MODEL = """
import torch

def build():
    return torch.nn.Embedding(1000, 16)

def embed(model, texts):
    return model(torch.tensor([int(text.strip("?").split()[-1]) for text in texts]))
"""
HOW = {"load": "table:build", "embed": "table:embed"}
FLAGS = ["--load", "table:build", "--embed", "table:embed", "--probe", "probe.csv"]
MISMATCHED = range(100, 130)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Query n has the document 500 + n. Training learns 0 to 299, and the probe is 260 to 399."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "table.py").write_text(MODEL)
    (tmp_path / "out").mkdir()
    torch.manual_seed(0)
    documents, noise = torch.randn(2, 500, 16)
    for step, left in {0: 1.5, 1: 0.5, 2: 0.3, 3: 0.2}.items():
        blur = torch.where(torch.arange(500) < 300, left, 1.5)[:, None]
        weight = torch.cat([documents + blur * noise, documents])
        torch.save({"weight": weight}, f"out/step-{step}.pt")
    train = [(f"=secret {n}", f"hidden {500 + n + 350 * (n in MISMATCHED)}") for n in range(300)]
    probe = [(f"=Secret  {n}?", f"doc {500 + n}") for n in range(260, 400)]
    for name, rows in {"train": train, "probe": probe}.items():
        pd.DataFrame(rows, columns=["query", "document"]).to_csv(f"{name}.csv", index=False)
    yield tmp_path
    sys.modules.pop("table", None)


def test_a_gain_that_is_all_leakage_is_not_approved():
    assert ps.scan("out", "probe.csv", out="run", **HOW).keep.trend == "better"
    result = ps.scan("out", "probe.csv", out="run", train="train.csv", **HOW)
    assert result.keep.trend != "better"
    assert result.training_data.leaked == list(range(40))
    effect = result.training_data.leak_effect
    assert (effect.with_them.effect, effect.without.estimate) == ("better", 0)
    assert "40 of the 140 queries of the probe are in the training data" in str(result)
    assert "taken to be held out" not in str(result)
    assert result.training_data.gap.at(3).effect == "better"
    assert ps.analyze("run").to_json() == result.to_json()

    models = "out/step-3.pt", "out/step-0.pt", "probe.csv"
    assert ps.gate(*models, **HOW).probes[0].difference.effect == "better"
    gate = ps.gate(*models, train="train.csv", **HOW)
    assert gate.probes[0].difference.estimate == 0
    assert "leaves out 40" in str(gate)
    merge = ps.merge("out", "probe.csv", out="merged", train="train.csv", **HOW)
    assert merge.contest.scorer.queries == 100


def test_a_probe_that_is_all_training_data_says_so_and_cannot_pass_a_gate():
    result = ps.scan("out", "train.csv", out="run", train="train.csv", train_rows=0, **HOW)
    assert str(result).startswith("On its own training data, the run got better")
    assert "All 300 queries" in str(result)
    assert result.training_data.suspects is None
    with pytest.raises(ps.InputError, match=r"all of train\.csv is in the training data"):
        ps.gate("out/step-3.pt", "out/step-0.pt", "train.csv", train="train.csv", **HOW)


def test_the_suspects_are_listed_and_no_other_training_text_is_stored(home, capsys, monkeypatch):
    monkeypatch.setattr(training_rows, "MOST_ROWS", 100)  # So that there is a second sample.
    assert main(["scan", "out", *FLAGS, "--train", "train.csv", "--out", "run", "--json"]) == 0
    printed = capsys.readouterr()
    data, table = json.loads(printed.out)["training_data"], pd.read_csv("run/suspects.csv")
    assert [one["row"] for one in data["suspects"]] == table.row.tolist()
    assert (are_wrong := table.row.isin(MISMATCHED)).mean() > 0.9
    assert len(table) > 15
    assert table.name.tolist() == [f"'=secret {row}" for row in table.row]
    assert table.given.tolist() == [f"hidden {500 + row}" for row in table.row + 350 * are_wrong]
    assert data["checked"] == 300
    assert np.all(np.diff(table.score) <= 0)
    assert "--no-examples" in printed.err
    stored = b"".join(file.read_bytes() for file in (home / "run").rglob("*") if file.is_file())
    assert {row for row in range(300) if f'=secret {row}"'.encode() in stored} == set(table.row)

    assert main(["analyze", "run", "--out", "bare", "--no-examples"]) == 0
    assert main(["scan", "out", *FLAGS, "--train", "train.csv", "--out", "b", "--no-examples"]) == 0
    for folder in ("bare", "b"):
        assert pd.read_csv(f"{folder}/suspects.csv").row.tolist() == table.row.tolist()
        for file in filter(lambda path: path.is_file(), (home / folder).rglob("*")):
            assert b"=secret" not in file.read_bytes()
            assert b"hidden 9" not in file.read_bytes()


def test_a_second_scan_embeds_nothing_and_other_data_replaces_the_first():
    def scan(train, **options):
        names = []
        progress = lambda done, total, name: names.append(name)  # noqa: E731
        result = ps.scan(
            "out", "probe.csv", out="run", train=train, progress=progress, **options, **HOW
        )
        return result, names[:-1]

    scan("train.csv")
    assert scan("train.csv")[1] == []
    result, embedded = scan(pd.read_csv("train.csv")[:250], train_rows=200)
    assert all(name.startswith("training rows") for name in embedded)
    assert "None of the probe was found in the training data." in str(result)
    assert "a sample of 200 training pairs (the data has 250 rows)" in str(result)


def test_a_model_that_was_trained_again_does_not_inherit_the_old_data():
    ps.scan("out", "probe.csv", out="run", train="train.csv", **HOW)
    assert ps.scan("out", "probe.csv", out="run", **HOW).training_data.leaked
    torch.save({"weight": torch.randn(1000, 16)}, "out/step-3.pt")
    assert ps.scan("out", "probe.csv", out="run", **HOW).training_data is None


def test_leaks_decide_nothing_between_several_runs(home):
    """The idle run never learnt the leaked rows, and equals the other on all the rest."""
    (home / "idle").mkdir()
    for step in range(4):
        torch.save(torch.load("out/step-0.pt"), f"idle/step-{step}.pt")
    assert ps.scan(["idle", "out"], "probe.csv", out="blind", **HOW).ranking.tied == ["out"]
    checked = ps.scan(["idle", "out"], "probe.csv", out="checked", train="train.csv", **HOW)
    assert set(checked.ranking.tied) == {"idle", "out"}


def test_an_empty_list_of_suspects_is_not_announced(command):
    pd.read_csv("train.csv")[:100].to_csv("clean.csv", index=False)
    status, _, err = command("scan", "out", *FLAGS, "--train", "clean.csv", "--out", "run")
    assert (status, len(pd.read_csv("run/suspects.csv")), "look wrong" in err) == (0, 0, False)
