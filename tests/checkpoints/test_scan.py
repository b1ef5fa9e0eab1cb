"""The command and the function, on plain torch checkpoints."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn

import phasescope as ps

SCAN = ("scan", "checkpoints", "--probe", "images", "--load", "model:build")


def embedded(source="checkpoints", **options):
    """Scan into `out`, and return the names of the checkpoints that had to be embedded."""
    names = []
    options = {"load": "model.py:build", "out": "out", **options}
    ps.scan(source, "images", progress=lambda done, total, name: names.append(name), **options)
    return [name.removeprefix("checkpoints/") for name in names if name]


def error_of(command, *arguments):
    status, out, err = command(*arguments)
    lines = [line for line in err.splitlines() if not line.startswith("Embedding")]
    assert (status, out, len(lines)) == (2, "", 1), err
    return lines[0]


def test_it_names_the_best_checkpoint_and_prints_what_analyze_would(home, command):
    status, out, err = command(*SCAN, "--json")
    assert status == 0, err
    found = json.loads(out)
    assert (found["keep"]["step"], found["keep"]["last_is_worse"]) == (200, True)
    assert found["keep"]["path"] == str(home / "checkpoints/step-200.pt")
    run = "results/scan-checkpoints"
    assert (home / run / "report.html").exists()
    assert command(*SCAN)[1] == command("analyze", run, "--out", run)[1]


def test_the_snapshots_are_the_models_embeddings(home, save_weights):
    weight = save_weights(home / "checkpoints/step-200.pt", 0.5)
    embedded()
    run = ps.Run("out")
    pixels = [np.asarray(Image.open(f"images/{name}")) for name in run.probe.ids]
    expected = np.transpose(pixels, (0, 3, 1, 2)).reshape(60, 12) / 255 @ weight.T
    np.testing.assert_allclose(run.at(200), expected, atol=1e-5)


def test_analyze_follows_the_choices_of_the_latest_scan(home):
    def chosen(**choices):
        criterion = ps.analyze("out", **choices).measurements.criterion
        return criterion.metric, criterion.similarity, criterion.chosen_by["similarity"]

    embedded(select="risk", similarity="dot")
    assert chosen() == ("risk", "dot", "user")
    assert chosen(similarity="euclidean") == ("risk", "euclidean", "user")
    assert embedded() == []
    assert chosen() == ("neighbour_accuracy", "cosine", "default")


def test_two_checkpoints_are_enough(home):
    pair = ["checkpoints/step-1000.pt", "checkpoints/step-200.pt"]
    keep = ps.scan(pair, "images", "model:build").keep
    assert (keep.step, keep.last_is_worse) == (200, True)


def test_a_second_call_embeds_only_what_is_new_or_changed(home, save_weights):
    assert len(embedded()) == 4
    assert embedded() == []
    before = ps.Run("out").at(300)
    for step in (150, 300, 2000):
        save_weights(home / f"checkpoints/step-{step}.pt", 0.9)
    assert embedded() == ["step-150.pt", "step-300.pt", "step-2000.pt"]
    run = ps.Run("out")
    assert run.steps == list(run.checkpoints) == [100, 150, 200, 300, 1000, 2000]
    assert not np.allclose(run.at(300), before)


def test_another_way_of_embedding_starts_again(home):
    embedded()
    assert len(embedded(embed=lambda model, batch: model(batch)[:, :2])) == 4
    assert {snapshot.shape for snapshot in ps.Run("out")} == {(60, 2)}


def test_a_deleted_checkpoint_stays_in_the_curve_but_is_not_advised(home):
    embedded()
    (home / "checkpoints/step-200.pt").unlink()
    result = ps.scan("checkpoints", "images", "model.py:build", "out")
    assert (ps.Run("out").steps, result.keep.step) == ([100, 200, 300, 1000], 300)


def test_a_new_run_in_the_old_folder_is_not_mixed_with_the_old_one(home, save_weights):
    embedded()
    for file in (home / "checkpoints").iterdir():
        file.unlink()
    for step in (100, 150):
        save_weights(home / f"checkpoints/step-{step}.pt", 0.5)
    with pytest.raises(ps.InputError, match="deleted checkpoints"):
        embedded()
    embedded(overwrite=True)
    assert ps.Run("out").steps == [100, 150]


def test_a_changed_probe_is_never_mixed_with_old_embeddings(home, command):
    embedded(out=None)
    shutil.copy("images/red/1.png", "images/red/2.png")
    assert "another probe" in error_of(command, *SCAN, "--out", "results/scan-checkpoints")
    assert len(embedded(out=None)) == 4
    assert len(ps.Run("results/scan-checkpoints-2")) == 4


def test_other_work_is_left_alone(home, command):
    assert "other work" in error_of(command, *SCAN, "--out", "images", "--overwrite")
    with ps.Recorder("mine") as recorder:
        recorder.record(0, np.eye(3))
    assert "scan did not make" in error_of(command, *SCAN, "--out", "mine")
    assert ps.Run("mine").steps == [0]


def test_a_corrupt_checkpoint_is_one_line_and_the_others_are_kept(home, command):
    file = home / "checkpoints/step-200.pt"
    whole = file.read_bytes()
    file.write_bytes(whole[:500])
    assert "step-200.pt cannot be loaded" in error_of(command, *SCAN, "--out", "out")
    assert ps.Run("out").steps == [100, 300, 1000]
    status, out, err = command(*SCAN, "--out", "out", "--skip-broken", "--json")
    assert (status, json.loads(out)["keep"]["step"], "Skipped" in err) == (0, 300, True)
    file.write_bytes(whole)
    assert embedded() == ["step-200.pt"]


def test_a_probe_that_does_not_fit_is_one_line_and_costs_nothing(home, command):
    embedded()
    (home / "texts.csv").write_text("text,label\none,a\ntwo,a\nthree,b\n")
    arguments = ("scan", "checkpoints", "--probe", "texts.csv", "--load", "model:build")
    assert "does not fit" in error_of(command, *arguments, "--out", "out", "--overwrite")
    assert embedded() == []


def test_an_interrupted_scan_goes_on(home):
    def interrupt(done, total, name):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ps.scan("checkpoints", "images", "model:build", "out", progress=interrupt)
    assert embedded() == ["step-300.pt", "step-1000.pt"]


def test_weights_that_are_not_finite_are_news_of_the_run(home, save_weights):
    save_weights(home / "checkpoints/step-1000.pt", float("nan"))
    keep = ps.scan("checkpoints", "images", "model:build").keep
    assert (keep.step, keep.last_is_worse) == (200, True)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ((), "--load model.py:build"),
        (("--load", "model"), "MODULE:FUNCTION"),
        (("--load", "model:other"), "has no attribute 'other'"),
        (("--load", "missing.py:build"), "does not exist"),
        (("--load", "model:nn.Identity"), "has no weights"),
        (("--load", "model:build", "--device", "abacus"), "abacus"),
    ],
)
def test_mistakes_in_the_options(home, command, options, words):
    assert words in error_of(command, *SCAN[:4], *options)
    assert not (home / "results").exists()


def test_a_function_may_load_the_weights_itself_and_another_prepare_the_images(home):
    def load(path):
        model = nn.Linear(12, 3, bias=False)
        model.weight.data = torch.load(path)["model"]["1.weight"]
        return model

    embedded()
    embedded(load=load, out="own", transform=lambda x: np.array(x).transpose(2, 0, 1).ravel() / 255)
    np.testing.assert_allclose(ps.Run("own")[1], ps.Run("out")[1], atol=1e-6)


def test_lightnings_log_is_taken_in(home):
    (home / "metrics.csv").write_text("epoch,step,train_loss\n0,49,2.0\n1,99,1.5\n2,149,1.25\n")
    embedded()
    assert ps.Run("out").scalars["loss"].values.tolist() == [2.0, 1.5, 1.25]


def test_a_scan_that_was_killed_before_it_noted_a_checkpoint_notes_it_next_time(home):
    embedded()
    (home / "out/checkpoints.json").unlink()
    assert embedded() == []
    assert list(ps.Run("out").checkpoints) == [100, 200, 300, 1000]


def test_the_same_checkpoints_are_known_by_any_path(home):
    embedded()
    (home / "link").symlink_to("checkpoints")
    assert embedded("link") == embedded("out/../checkpoints") == []
    shutil.copytree("checkpoints", "copy", copy_function=shutil.copyfile)
    shutil.rmtree("checkpoints")
    assert embedded("copy") == []
    assert ps.analyze("out").keep.path == str(home / "copy/step-200.pt")


def test_other_checkpoints_are_not_mixed_in(home, save_weights):
    embedded()
    (home / "other").mkdir()
    for step in (100, 200):
        save_weights(home / f"other/step-{step}.pt", 0.5)
    with pytest.raises(ps.InputError, match="other checkpoints"):
        embedded("other")


def test_another_base_takes_the_place_of_the_first(home, save_weights):
    for name, signal in (("one.pt", 0.1), ("two.pt", 0.2)):
        save_weights(home / name, signal)
        assert name in embedded(base=name)
    assert ps.Run("out").checkpoints[0] == str(home / "two.pt")


def test_the_weights_that_a_run_folder_kept(home):
    with ps.Recorder("run", watch=False) as recorder:
        for step in (100, 200):
            recorder.record(step, np.eye(3))
            recorder.save_weights(step, torch.load(f"checkpoints/step-{step}.pt")["model"])
    assert ps.scan("run", "images", "model:build", "out").keep.step == 200


def test_lightnings_rows_are_moved_to_the_steps_of_its_checkpoints(home):
    for file in (home / "checkpoints").iterdir():
        step = int(file.stem.removeprefix("step-"))
        torch.save(torch.load(file) | {"global_step": step}, file.with_name(f"step={step}.ckpt"))
        file.unlink()
    (home / "metrics.csv").write_text("step,val_loss\n99,2.0\n199,1.5\n299,1.25\n999,1.5\n")
    embedded()
    assert ps.Run("out").scalars["val_loss"].steps.tolist() == [100, 200, 300, 1000]


def test_without_examples_no_file_of_a_scan_names_an_image(home, command):
    status, _, said = command(*SCAN, "--out", "out", "--no-examples")
    assert (status, "holds the probe's" in said) == (0, False)
    files = [file for file in (home / "out").rglob("*") if file.is_file()]
    assert {"report.html", "summary.md"} <= {file.name for file in files}
    assert not any(b"red/1" in file.read_bytes() for file in files)
    assert (
        "red/1" in ps.scan("checkpoints", "images", "model:build").save_report("r.html").read_text()
    )


def test_training_images_are_checked_by_content_and_suspects_keep_a_thumbnail(home):
    rng, colours = np.random.default_rng(1), ("red", "green", "blue")
    for number in range(240):
        folder = home / "train" / colours[(number + (number < 24) * (1 + number % 2)) % 3]
        folder.mkdir(parents=True, exist_ok=True)
        pixels = rng.integers(0, 120, (2, 2, 3)) + 120 * np.eye(3)[number % 3]
        Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{number}.png")
    Image.open("images/blue/0.png").save("train/blue/copy.bmp")
    for step in (100, 300, 1000):
        (home / "checkpoints" / f"step-{step}.pt").unlink()
    shutil.copy("checkpoints/step-200.pt", "checkpoints/step-400.pt")
    data = ps.scan("checkpoints", "images", "model:build", "run", train="train").training_data
    assert data.leaked == [0]
    assert len(data.measured.scorer.rows) == 59
    numbers = [int(Path(one.name).stem) for one in data.suspects.listed]
    assert sorted(numbers) == list(range(24))
    assert [one.fits_better for one in data.suspects.listed] == [colours[n % 3] for n in numbers]
    assert set(data.thumbnails) == {one.name for one in data.suspects.listed}
