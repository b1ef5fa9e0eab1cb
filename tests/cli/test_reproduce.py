import json
from pathlib import Path

import numpy as np
import pytest

from phasescope import TrainingError
from phasescope.papers import Cause, Claim, MissingData, catalogue
from tests.papers.toy import mean_is_above, toy


def raising(error):
    def measure(context):
        raise error

    return measure


NEEDY = toy(name="linear-needy", data_set="Pictures", measure=raising(MissingData("fetch them")))


@pytest.fixture
def offer(monkeypatch):
    """Replace the catalogue."""
    return lambda *experiments: monkeypatch.setattr(catalogue, "AREAS", {"linear": experiments})


def test_without_a_name_it_lists_the_experiments_with_their_times(command, offer):
    offer(toy(), NEEDY)
    status, out, _ = command("reproduce")
    assert status == 0
    assert all(text in out for text in ("linear-toy", "60 min", "10 h", "4 days", "Pictures"))
    listed = json.loads(command("reproduce", "--json")[1])["experiments"]
    assert listed[0]["sizes"]["quick"] == {"seconds": 3600, "description": "quick size"}


def test_all_goes_on_past_missing_data_and_writes_one_scorecard(command, offer, tmp_path):
    offer(NEEDY, toy())
    out, table = tmp_path / "results", tmp_path / "claims.md"
    status, printed, _ = command("reproduce", "all", "--out", out, "--markdown", table, "--json")
    assert status == 0
    needy, done = json.loads(printed)["experiments"]
    assert [claim["verdict"] for claim in done["claims"]] == ["holds", "differs"]
    assert "fetch them" in needy["claims"][0]["measured"]

    page = (out / "report.html").read_text(encoding="utf-8")
    assert "1 confirmed, 1 in unexplained disagreement, 2 not run at this scale" in page
    assert "A &lt;toy&gt;" in page
    assert "data:image/png;base64" in page
    rows = [row for row in table.read_text(encoding="utf-8").splitlines() if "linear-toy`" in row]
    assert rows[0].startswith("| Figure 9 |")
    assert rows[1].startswith(r"| Figure 10 | It is \|positive\|.")
    assert "| mean 2 | standard: standard size<br>`phasescope reproduce linear-toy` |" in rows[1]


def test_differences_are_counted_by_their_cause_and_ours_apart(command, offer, tmp_path):
    def false(source, **options):
        return Claim(source, "It is large.", "Above 10.", mean_is_above(10), **options)

    claims = (
        false("Figure 1", cause=Cause.PAPER, why="A sign is wrong."),
        false("Figure 2", cause=Cause.SCALE, why="It needs more epochs."),
        false("Figure 3"),
        false("Figure 4", ours=True),
        Claim("Figure 5", "It is positive.", "Above 0.", mean_is_above(0), ours=True),
    )
    offer(toy(claims=claims))
    table, out = tmp_path / "claims.md", tmp_path / "results"
    _, printed, _ = command("reproduce", "all", "--out", out, "--markdown", table, "--json")
    causes = [claim["cause"] for claim in json.loads(printed)["experiments"][0]["claims"]]
    assert causes == ["the paper", "our scale", "unknown", "unknown", None]
    summary = table.read_text(encoding="utf-8").partition("##")[0]
    assert (
        "The papers' claims: 1 wrong as printed, 1 in unexplained disagreement, 1 different at our "
        "smaller scale. Our own: 1 confirmed, 1 not confirmed."
    ) in summary
    assert "- Figure 1. A sign is wrong." in summary
    assert claims[1].decide({"values": np.ones(1)}, "paper")[3:] == (Cause.UNKNOWN, "")


def test_it_shares_its_default_folder_with_analyze(command, offer, tmp_path, monkeypatch):
    offer(toy())
    monkeypatch.chdir(tmp_path)
    Path("log.csv").write_text("step,loss\n" + "".join(f"{t},{1 / t}\n" for t in range(1, 40)))
    assert command("analyze", "log.csv")[0] == 0
    analysis = Path("results/log/report.html").read_bytes()
    assert command("reproduce", "all")[0] == 0
    assert Path("results/log/report.html").read_bytes() == analysis


def test_one_experiment_without_its_data_says_how_to_get_it(command, offer, tmp_path):
    offer(NEEDY)
    status, _, err = command("reproduce", "linear-needy", "--out", tmp_path)
    assert (status, err.splitlines()[-1]) == (2, "error: fetch them")


def test_a_failure_stops_no_other_experiment(command, offer, tmp_path):
    offer(toy(name="linear-bad", measure=raising(TrainingError("diverged"))), toy())
    status, out, err = command("reproduce", "all", "--out", tmp_path)
    assert status == 1
    assert "linear-bad failed: diverged" in err
    assert "1 confirmed" in out


def test_paper_scale_first_says_what_it_costs(command, offer, tmp_path):
    offer(toy(measure=raising(KeyboardInterrupt())))
    status, _, err = command("reproduce", "all", "--scale", "paper", "--out", tmp_path)
    assert status == 130
    assert "takes about 4 days" in err


def test_saved_measures_nothing(command, offer, tmp_path):
    offer(toy())
    command("reproduce", "all", "--scale", "quick", "--out", tmp_path)
    offer(toy(measure=raising(AssertionError())), NEEDY)
    status, out, _ = command("reproduce", "all", "--saved", "--out", tmp_path, "--json")
    assert status == 0
    assert json.loads(out)["experiments"][0]["scale"] == "quick"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["linear-toy"], "holds other work"),
        (["linear-toy", "--saved"], "holds no results"),
        (["linear-toy", "--data", "nowhere"], "does not exist"),
        (["linear-toy", "--scale", "huge"], "huge"),
        (["nothing"], "no experiment 'nothing'"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(command, offer, tmp_path, arguments, message):
    offer(toy())
    (tmp_path / "thesis.tex").write_text("mine")
    status, out, err = command("reproduce", *arguments, "--out", tmp_path)
    assert (status, out, len(err.splitlines())) == (2, "", 1)
    assert message in err
    assert [file.name for file in tmp_path.iterdir()] == ["thesis.tex"]
