"""Recipes compared over seeds."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import phasescope as ps
from phasescope.analysis.recipes import rank_recipes

LABELS = np.arange(90) % 3


def run(signal, seed):
    noise = np.random.default_rng(seed).normal(size=(len(LABELS), 3))
    return ps.analyze(np.array([noise, noise + signal * np.eye(3)[LABELS]]), LABELS)


@pytest.fixture
def logs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs").mkdir()
    for name, ends in {"slow": (0.50, 0.52, 0.51), "fast": (0.30, 0.33, 0.31)}.items():
        for seed, end in enumerate(ends):
            curve = {"step": range(5), "val_loss": np.linspace(1, end, 5)}
            pd.DataFrame(curve).to_csv(f"runs/{name}-{seed}.csv", index=False)


@pytest.mark.parametrize("counts", [(2, 2), (2, 9), (6, 3)])
def test_the_seeds_interval_is_the_wider_of_students_and_welchs(counts):
    a, b = (np.random.default_rng(n + i).normal(9 * i, 1 + i, n) for i, n in enumerate(counts))
    tests = (stats.ttest_ind(b, a, equal_var=equal) for equal in (True, False))
    expected = max(test.confidence_interval().high for test in tests)
    assert rank_recipes({"a": a, "b": b}, None, 1, 0)[1].behind.high == pytest.approx(expected)


def test_the_probes_error_remains_where_the_seeds_agree():
    good, poor = run(3, 0), run(1, 1)
    found = ps.compare({"poor": [poor, poor], "good": [good, good]})
    paired = ps.compare([good, poor]).ranking.standings[1].behind
    assert [(one.name, one.runs, one.sd) for one in found.recipes] == [
        ("good", 2, 0),
        ("poor", 2, 0),
    ]
    assert found.recipes[1].behind[:3] == pytest.approx(paired[:3], abs=1e-5)
    assert ps.compare({"poor": [poor], "good": [good]}).recipes[1].behind.effect == "unknown"


def test_the_command_takes_patterns_with_or_without_sources(logs, command):
    status, out, err = command(
        "analyze", "--recipe", "s=runs/slow-*", "--recipe", "f=runs/f*", "--json"
    )
    assert status == 0, err
    fast, slow = json.loads(out)["recipes"]
    assert (fast["name"], fast["runs"], slow["behind"]["effect"]) == ("f", 3, "worse")
    assert (slow["mean"], slow["sd"]) == pytest.approx((0.51, 0.01))
    report = Path(json.loads(out)["report"])
    assert "<h1>The recipe f is better</h1>" in report.read_text("utf-8")
    assert report.with_name("summary.md").read_text("utf-8").startswith("## The recipe f is better")
    sources = ("runs/slow-0.csv", "runs/fast-0.csv")
    _, out, _ = command("analyze", *sources, "--recipe", "s=slow*", "--recipe", "f=fast*")
    assert "It cannot be told which recipe is best" in out


@pytest.mark.parametrize(
    ("second", "words"), [("b=runs/*", "fits both"), ("b=none*", "no run fits"), ("b", "NAME=")]
)
def test_bad_patterns(logs, command, second, words):
    status, _, err = command("analyze", "--recipe", "a=runs/slow-*", "--recipe", second)
    assert status == 2
    assert words in err
