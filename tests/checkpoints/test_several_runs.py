"""Several trainers' folders in one scan."""

import json

import pytest

import phasescope as ps

OPTIONS = ("--probe", "images", "--load", "model:build")


@pytest.fixture(autouse=True)
def runs(home, save_weights):
    for name, best in {"good-1": 1.0, "good-2": 0.9, "poor-1": 0.2, "poor-2": 0.21}.items():
        (home / name).mkdir()
        for step, signal in ((10, 0.0), (20, best)):
            save_weights(home / name / f"step-{step}.pt", signal)


def test_each_is_scanned_as_it_would_be_alone_and_they_are_compared(home, command):
    status, out, err = command("scan", "poor-1", "checkpoints", *OPTIONS, "--json")
    assert status == 0, err
    found, alone = json.loads(out), ps.scan("checkpoints", "images", "model:build")
    assert [run["name"] for run in found["sources"]] == ["poor-1", "checkpoints"]
    assert found["sources"][1]["keep"] == json.loads(json.dumps(alone.keep.to_json()))
    assert found["ranking"]["tied"] == ["checkpoints"]
    assert "checkpoints is better" in (home / "results/scan-runs/summary.md").read_text()


def test_a_run_that_is_added_is_the_only_one_to_be_embedded(home, command):
    assert command("scan", "poor-1", "poor-2", *OPTIONS, "--out", "out")[0] == 0
    names, folders = [], ["poor-1", "poor-2", "good-1"]
    found = ps.scan(folders, "images", "model:build", "out", progress=lambda *x: names.append(x[2]))
    assert (names, found.ranking.best) == (["good-1/step-10.pt", "good-1/step-20.pt", ""], "good-1")
    assert command("scan", *folders, *OPTIONS, "--out", "out")[0] == 0
    assert "other work" in command("scan", "good-1", *OPTIONS, "--out", "out")[2]


def test_recipes(home, command):
    recipes = ("--recipe", "poor=poor-*", "--recipe", "good=good-*")
    status, out, err = command("scan", *recipes, *OPTIONS, "--json")
    assert status == 0, err
    found = [
        (one["name"], one["runs"], one["behind"]["effect"]) for one in json.loads(out)["recipes"]
    ]
    assert found == [("good", 2, "unknown"), ("poor", 2, "worse")]
    runs, _, verdict = command("scan", *recipes, *OPTIONS)[1].partition("\nRecipes")
    listed = runs.partition("whole verdict of each.")[2].splitlines()
    assert [line.split()[0] for line in listed if line[2:3].strip()] == [
        "poor-1",
        "poor-2",
        "good-1",
        "good-2",
    ]
    assert "The recipe good is better" in verdict
    status, _, err = command("scan", "good-1", "good-2", *recipes, *OPTIONS)
    assert (status, "no run fits" in err, "Embedding" in err) == (2, True, False)
