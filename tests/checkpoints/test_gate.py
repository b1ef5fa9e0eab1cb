"""The gate, as a command and on simulated embeddings."""

import json

import huggingface_hub
import numpy as np
import pytest

import phasescope as ps
from phasescope.analysis.comparison import rank
from phasescope.analysis.gate import check
from phasescope.core.criterion import Criterion
from phasescope.core.probe import Probe, Retrieval
from phasescope.report.text import ranking_verdict

GOOD, POOR = "checkpoints/step-200.pt", "checkpoints/step-1000.pt"
FLAGS = ("--probe", "images", "--load", "model:build")


def retrieval(queries, lost, seed=0):
    """A probe, a perfect model, and one that has lost its first few queries."""
    rng = np.random.default_rng(seed)
    good = np.tile(rng.normal(size=(queries, 16)), (2, 1))
    poor = good + 0.001 * rng.normal(size=good.shape)
    poor[:lost] *= -1
    return Probe(retrieval=Retrieval.of(queries, queries)), good, poor


def checked(queries, lost, margin=None):
    probe, good, poor = retrieval(queries, lost)
    return check("task", probe, (good, Criterion()), (poor, Criterion()), margin)


def test_the_exit_status_says_whether_it_passed(home, command):
    status, out, err = command("gate", GOOD, "--against", POOR, *FLAGS)
    assert (status, out.split()[0]) == (0, "Passed:"), err
    status, out, _ = command("gate", POOR, "--against", GOOD, *FLAGS, "--select", "risk", "--json")
    found = json.loads(out)
    (probe,) = found["probes"]
    assert (status, found["passed"], found["criterion"]["metric"]) == (3, False, "risk")
    assert (probe["name"], probe["rows_needed"]) == ("images", None)
    assert probe["difference"]["effect"] == "worse"


def test_a_model_passes_against_itself_and_a_ruined_one_does_not(home, save_weights):
    assert ps.gate(GOOD, GOOD, "images", "model:build")
    save_weights(home / "nan.pt", float("nan"))
    found = ps.gate("nan.pt", GOOD, "images", "model:build")
    assert not found
    assert "not finite" in str(found)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("checkpoints", "--against", GOOD), "give one of them"),
        ((GOOD, "--against", POOR, "--margin", "0"), "must be above 0"),
        ((GOOD, "--against", POOR, "--select", "loss"), "a metric of the probe"),
    ],
)
def test_bad_input_is_not_a_failed_gate(home, command, arguments, words):
    status, _, err = command("gate", *arguments, *FLAGS)
    assert status == 2
    assert words in err


def test_a_probe_that_could_miss_a_rare_loss_does_not_pass_and_says_what_would():
    small = checked(100, lost=0)
    assert (small.difference.estimate, small.passed) == (0, False)
    assert checked(small.rows_needed, lost=0).passed
    assert not checked(int(0.9 * small.rows_needed), lost=0).passed


@pytest.mark.parametrize("share", [0.02, 0.08])
def test_the_rows_that_it_asks_for_settle_a_loss_on_either_side_of_the_margin(share):
    needed = checked(100, round(100 * share), margin=0.05).rows_needed
    rows = 50 * (needed // 50 + 1)
    settled = checked(rows, round(rows * share), margin=0.05)
    assert (settled.passed, settled.rows_needed) == (share < 0.05, None)


def test_a_tied_ranking_says_how_many_rows_would_settle_it():
    def ranked(queries):
        probe, good, poor = retrieval(queries, queries // 50)
        return rank({"good": good, "poor": poor}, probe)

    tie = ranked(100)
    assert f"About {tie.rows_needed} queries in place of 100" in ranking_verdict(tie).summary
    settled = ranked(50 * (tie.rows_needed // 50 + 1))
    assert (settled.tied, settled.rows_needed) == (["good"], None)


def test_more_queries_about_the_same_documents_are_not_said_to_settle_it():
    _, good, poor = retrieval(100, 2)
    shared = Probe(retrieval=Retrieval.of(100, 50, [(query, query % 50) for query in range(100)]))
    rows = np.r_[0:50, 0:50, 100:150]
    tie = rank({"good": good[rows], "poor": poor[rows]}, shared)
    assert (
        "in place of 100, the new ones about new documents, would" in ranking_verdict(tie).summary
    )


def test_a_folder_that_is_not_there_is_said_to_be_missing(home, command, monkeypatch):
    def lacking(*_):
        raise huggingface_hub.errors.EntryNotFoundError("no such file")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lacking)
    status, _, err = command("gate", GOOD, "--against", "merged", *FLAGS[:2])
    assert (status, "merged cannot be loaded: there is no such folder" in err) == (2, True)
