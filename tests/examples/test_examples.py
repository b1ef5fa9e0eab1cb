"""Each example, made short, as a user would run it."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from huggingface_hub import hf_hub_download

import phasescope as ps

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[2] / "examples"


def run_example(name, folder, *options):
    command = [sys.executable, EXAMPLES / name, "out", *options]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return folder / "out", done.stdout


def test_grokking(tmp_path):
    out, printed = run_example("grokking.py", tmp_path, "--steps", "1200")
    log = pd.read_csv(out / "log.csv", index_col="step")
    assert log.train_accuracy[200] == 1
    assert log.test_accuracy[200] < 0.1 < 0.9 < log.test_accuracy[1200]
    assert "61 snapshots" in printed
    assert (out / "analysis" / "report.html").exists()


def test_lightning_supcon(tmp_path):
    out, _ = run_example("lightning_supcon.py", tmp_path, "--epochs", "12")
    run = ps.Run(out / "run")
    assert run.steps == list(range(0, 121, 10))
    assert run.scalars["loss"].values[-1] < run.scalars["loss"].values[0] - 0.5
    assert (out / "report.html").exists()


def test_conserved_quantity(tmp_path):
    out, printed = run_example("conserved_quantity.py", tmp_path, "--epochs", "15")
    assert float(printed.partition("true invariant, held out: ")[2].split()[0]) > 0.9
    assert (out / "report.html").exists()


def test_finetune_minilm_and_a_scan_of_its_checkpoints(tmp_path, monkeypatch, command):
    try:
        hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", "config.json")
    except Exception as error:  # Each of the client's versions fails in a way of its own.
        pytest.skip(f"all-MiniLM-L6-v2 cannot be downloaded: {error}")
    # At this rate, the model forgets general text within two steps.
    options = ("--steps", "3", "--every", "1", "--held-out", "80", "--lr", "1e-3")
    out, printed = run_example("finetune_minilm.py", tmp_path, *options)
    watched = ps.analyze(out / "run").keep.to_json()
    assert watched["basis"] == "ndcg@10"
    assert watched["path"] in printed
    assert re.search(r"general.*the neighbour accuracy went from .*: worse by", printed)
    assert (out / "run" / "report.html").exists()

    monkeypatch.chdir(tmp_path)
    status, document, errors = command(*printed.split("  phasescope ")[-1].split(), "--json")
    assert status == 0, errors
    scanned = json.loads(document)["keep"]
    for key in ("step", "basis", "tied", "earliest", "path"):
        assert scanned[key] == watched[key], key
    run, scan = ps.Run(out / "run"), ps.Run("results/scan-checkpoints")
    assert scan.layers == run.layers == ["task", "general"]
    for layer in run.layers:
        np.testing.assert_allclose(scan.at(3, layer), run.at(3, layer), atol=1e-4)
