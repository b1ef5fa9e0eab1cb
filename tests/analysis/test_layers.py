"""Several layers in one verdict, several runs in one comparison, and choosing the basis."""

import csv
import json

import numpy as np
import pytest

import phasescope as ps
from phasescope.api import analyze
from tests.analysis import planted
from tests.analysis.planted import CLASSES, classes, falling_loss, log_of


@pytest.fixture(scope="module")
def layered(tmp_path_factory):
    path, head = tmp_path_factory.mktemp("runs") / "layered", classes(20, width=4, seed=1)
    head[12:] = 1
    with ps.Recorder(path, labels=CLASSES, watch=False) as recorder:
        for step, layers in enumerate(zip(classes(20), head, strict=True)):
            recorder.record(step, dict(zip(("backbone", "head"), layers, strict=True)))
    return path


def test_one_verdict_covers_all_layers_and_the_first_is_the_basis(layered):
    result = ps.analyze(layered)
    assert [(event.kind, event.layer) for event in result.events] == [("collapse", "head")]
    assert (result.keep.step < 12, result.keep.damaged_from, result.collapsed_at) == (
        True,
        12,
        None,
    )
    assert result.layers["head"].keep.step < 12
    assert "“head” collapsed at step 12" in str(result)
    assert "In “head”, the neighbour accuracy went from" in str(result)


def test_the_headline_tells_of_a_second_probe_that_was_forgotten():
    blur = np.random.default_rng(1).normal(size=(300, 12))
    fading = classes(6) + np.linspace(0, 2, 6)[:, None, None] * blur
    result = ps.analyze({"task": fading[::-1], "general": fading}, CLASSES)
    assert str(result).startswith("The run got better in “task”, but got worse in “general”.")


def test_what_a_second_probe_lost_is_given_up_only_for_a_sure_gain():
    blur, steady = np.random.default_rng(1).normal(size=(300, 12)), classes(1)[[0] * 6]
    fading = steady + np.array([0, 0, 0, 2, 2, 2])[:, None, None] * blur
    result = ps.analyze({"task": steady + blur, "general": fading}, CLASSES)
    assert (result.keep.step, result.layers["task"].keep.step) == (2, 5)
    assert str(result).startswith("The run got worse in “general”, and ended with no clear gain")
    assert "passed over, since they are worse in “general”" in str(result)
    assert ps.analyze({"task": fading[::-1], "general": fading}, CLASSES).keep.step == 5


def test_of_steps_that_all_lost_on_a_second_probe_the_least_loss_is_kept():
    blur, steady = np.random.default_rng(1).normal(size=(300, 12)), classes(1)[[0] * 4]
    task, general = (
        steady + np.array(sizes)[:, None, None] * blur for sizes in ([4, 1, 1, 1], [0, 1, 2, 4])
    )
    assert ps.analyze({"task": task, "general": general}, CLASSES).keep.tied == (1,)


def test_one_layer_can_be_picked(layered, command, tmp_path):
    assert ps.analyze(layered, layer="backbone").events == []
    status, printed, _ = command("analyze", layered, "--layer", "head", "--out", tmp_path, "--json")
    assert (status, json.loads(printed)["collapsed_at"]) == (0, 12)
    status, _, error = command("analyze", layered, "--layer", "neck", "--out", tmp_path)
    assert (status, "backbone" in error) == (2, True)


def test_without_a_measure_damage_in_any_layer_counts():
    head = classes(20, width=4, seed=1)
    head[12:] = 1
    assert ps.analyze({"backbone": classes(20), "head": head}).keep.step == 11


def test_a_logged_validation_curve_is_the_basis_unless_another_is_selected():
    times = np.arange(60)
    log = log_of(
        loss=falling_loss(60), val_loss=1 + (times - 20) ** 2 / 900, mine=(times - 40.0) ** 2
    )
    keep = analyze(log).keep
    assert (keep.step, keep.basis, keep.last_is_worse) == (200, "val_loss", True)
    assert ps.analyze(log, select="mine", select_direction="lower").keep.step == 400
    with pytest.raises(ps.InputError, match="which way is better"):
        ps.analyze(log, select="mine")


def test_validation_curves_that_disagree_are_not_hidden_behind_the_first():
    times, noise = np.arange(40), np.random.default_rng(0).normal(0, 0.003, (3, 40))
    a, b, c = 0.5 + np.outer([-0.005, -0.004, 0.005], times) + noise
    split = str(ps.analyze(log_of(val_a_accuracy=a, val_b_accuracy=b, val_c_accuracy=c)))
    assert split.startswith("Going by val_a_accuracy, the run ended worse")
    assert "From start to end, val_c_accuracy went the other way." in split
    assert str(ps.analyze(log_of(val_a_accuracy=a, val_b_accuracy=b))).startswith("The run ended")


def test_runs_on_the_same_rows_are_ranked_and_their_files_named(command, tmp_path):
    good = classes(3)
    blurred = good + 1.5 * np.random.default_rng(1).normal(size=good.shape[1:])
    for name, z in {"blurred": blurred, "good": good}.items():
        np.savez(tmp_path / f"{name}.npz", embeddings=z, labels=CLASSES)
    sources, out = sorted(tmp_path.glob("*.npz")), tmp_path / "out"
    document = json.loads(command("analyze", *sources, "--out", out, "--json")[1])
    (pair,) = document["similarity"]
    assert pair["cka"] == pytest.approx(ps.geometry.cka(good[-1], blurred[-1]))
    assert document["ranking"]["tied"] == [pair["second"]]
    with (out / "curves-index.csv").open() as file:
        assert list(csv.reader(file))[2] == [pair["second"], "curves-2.csv"]
    assert command("analyze", sources[0], "--out", out, "--overwrite")[0] == 0
    assert [path.name for path in out.glob("curves*")] == ["curves.csv"]


def test_runs_on_other_rows_are_not_compared_in_pairs():
    first, second = (ps.analyze(classes(2), labels) for labels in (CLASSES, np.roll(CLASSES, 1)))
    comparison = ps.compare([first, second])
    assert (comparison.ranking, comparison.similarity) == (None, [])


def test_the_rows_that_lost_come_as_a_table():
    result = ps.analyze(planted.overfitting(14), CLASSES)
    table = result.worse_table()
    assert table["row"].tolist()[:20] == [row["row"] for row in result.to_json()["worse"]]
    assert (table["after"] < table["before"]).all()
    with pytest.raises(ps.InputError, match="the nearest is 2"):
        result.worse_table(2.2, 5)
