import json
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from phasescope import Run
from phasescope.cli import COMMANDS
from phasescope.geometry.regression import linear_r2
from tests.training.small import FLAGS, contents


def test_help_loads_no_heavy_library():
    script = "import sys, phasescope.cli as c; c.main(['--help']); print(*sys.modules)"
    words = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert set(COMMANDS) <= set(words)
    assert not {"torch", "numpy", "pydantic", "rich"} & set(words)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help_and_json(command, name):
    status, out, _ = command(name, "--help")
    assert status == 0
    assert "--json" in out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("train kepler --alpha 0 --out new", "alpha cannot be 0"),
        ("train kepler --alpha 1.5 --out new", "alpha cannot be 1.5"),
        ("train kepler --alpha much --out new", "--alpha"),
        ("train kepler --alpah 1", "--alpah"),
        ("train kepler --set colour=red", "no setting 'colour'"),
        ("train kepler --set epochs", "KEY=VALUE"),
        ("train kepler --data file", "leave out --data"),
        ("train kepler --resume", "needs --out"),
        ("train keplr", "neither a file nor a preset"),
        ("train file", "file: "),
        ("train", "PRESET"),
        ("train kepler --out file/run", "cannot write to file/run"),
        ("train kepler --out file", "is a file"),
        ("train kepler --out .", "holds other files"),
        ("demo --seed -1", "seed cannot be -1"),
        ("trian", "no command 'trian'"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(
    command, tmp_path, monkeypatch, arguments, cause
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").write_text("not toml")
    status, out, err = command(*arguments.split())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_a_resume_with_other_settings_is_refused(command, tmp_path):
    status, out, _ = command("train", "kepler", *FLAGS, "--out", tmp_path, "--no-report", "--json")
    assert (status, json.loads(out)) == (0, {"unit": "epoch", "run": str(tmp_path), "snapshots": 7})
    before = contents(tmp_path)
    status, _, err = command("train", "kepler", *FLAGS, "--out", tmp_path, "--resume", "--seed", 1)
    assert (status, err.count("\n")) == (2, 1)
    assert contents(tmp_path) == before


def test_divergence_exits_with_1(command, tmp_path):
    status, _, err = command("train", "kepler", *FLAGS, "optimizer.lr=1e6", "--out", tmp_path)
    assert status == 1
    assert "diverged at step" in err


def test_ctrl_c_exits_with_130_and_says_how_to_go_on(tmp_path):
    arguments = ["train", "kepler", *FLAGS, "record.every=1", "--epochs", "999999"]
    with subprocess.Popen(
        [sys.executable, "-m", "phasescope", *arguments, "--out", tmp_path],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while (
            process.poll() is None
            and not (tmp_path / "snapshots/step_00000005.safetensors").exists()
        ):
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        message = process.stderr.read()
    assert process.returncode == 130
    assert f"phasescope train {tmp_path / 'config.toml'} --out {tmp_path} --resume" in message


def test_the_demo_finds_the_disk_turning_into_the_bowl(command, tmp_path):
    status, out, _ = command("demo", "--out", tmp_path, "--json")
    found, run = json.loads(out), Run(tmp_path)
    r2 = np.array([linear_r2(z, run.probe.latents["L"]) for z in run])
    begins, ends = (run.steps[np.argmax(r2 > level)] for level in (0.2, 0.75))
    largest = max(found["transitions"], key=lambda transition: transition["size"])
    assert (status, found["unit"]) == (0, "epoch")
    assert 0 < begins < ends
    assert begins - 6 <= largest["at"] <= ends + 6
    assert (tmp_path / "report.html").stat().st_size < 15e6


@pytest.mark.slow
def test_weak_augmentation_stays_in_one_phase(command, tmp_path):
    """Some such runs get a mark, and which ones depends on the machine's rounding."""
    flags = ("train", "kepler", "--alpha", 0.01, "--out", tmp_path, "--overwrite")
    printed = [" ".join(command(*flags, "--seed", seed)[1].split()) for seed in range(3)]
    assert sum("changed shape" not in words for words in printed) >= 2
    assert not any("bowl" in words for words in printed)
