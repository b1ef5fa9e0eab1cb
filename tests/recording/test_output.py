"""No command or call loses a user's files, and no two jobs share a folder."""

import os
import shutil
from pathlib import Path
from threading import Thread

import numpy as np
import pytest
import torch

import phasescope as ps
from phasescope.recording import Output
from tests.training.small import FLAGS

LOG = "step,loss\n" + "".join(f"{t},{1 / t}\n" for t in range(1, 30))


class Model(torch.nn.Linear):
    def __init__(self):
        super().__init__(1, 3)

    def forward(self, texts):
        return super().forward(torch.tensor([[float(len(text))] for text in texts]))


@pytest.fixture(autouse=True)
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("log.csv").write_text(LOG)
    with ps.Recorder("run", watch=False) as recorder:
        for step in (1, 2, 3):
            recorder.record(step, np.random.default_rng(step).normal(size=(20, 3)), loss=1.0)
            recorder.save_weights(step, Model())


def contents(folder):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


def linked(link):
    Path("links").mkdir()
    for file in Path("run/weights").iterdir():
        link(file.absolute(), Path("links", file.name))
    return "links", "run"


def through_a_link_to_the_run():
    Path("other").symlink_to("run")
    return "run/weights", "other"


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize(
    "places",
    [
        lambda: ("run/weights", "run"),
        lambda: (Path("run/weights").absolute(), "run/snapshots/.."),
        lambda: linked(os.symlink),
        lambda: linked(os.link),
        through_a_link_to_the_run,
    ],
)
def test_a_scan_never_replaces_the_run_whose_weights_it_reads(places, overwrite):
    Path("probe.csv").write_text(
        "text,label\n" + "".join(f"{'a' * n},{n % 2}\n" for n in range(1, 30))
    )
    (weights, out), before = places(), contents("run")
    with pytest.raises(ps.InputError, match="would destroy") as refusal:
        ps.scan(weights, "probe.csv", Model, out, overwrite=overwrite)
    assert "overwrite" not in str(refusal.value).rpartition(";")[2]
    assert contents("run") == before


def test_training_never_replaces_the_weights_that_it_starts_from(command):
    command("train", "kepler", *FLAGS, "--out", "first", "--no-report")
    before, weights = contents("first"), max(Path("first/weights").iterdir())
    start = ("--set", f"initial_weights={weights}")
    status, _, said = command("train", "kepler", *FLAGS, *start, "--out", "first", "--overwrite")
    assert (status, "would destroy" in said, contents("first")) == (2, True, before)


def test_replacing_a_run_removes_only_what_was_written_by_us():
    mine = ["config.toml", "task.json", "report.html", "derived/notes.txt"]
    mine += ["weights/step_7.safetensors", "weights/step_00000008.safetensors"]
    Path("run/derived").mkdir()
    for name in mine:
        Path("run", name).write_text("mine")
    with ps.Recorder("run", overwrite=True):
        pass
    assert [Path("run", name).read_text() for name in mine] == ["mine"] * len(mine)
    assert not any(Path("run/snapshots").iterdir())
    with (
        ps.Recorder("run", resume=True) as recorder,
        pytest.raises(ps.InputError, match="in the way"),
    ):
        recorder.save_weights(8, Model())


def test_analysing_again_keeps_the_files_that_the_user_added_or_edited(command):
    command("analyze", "log.csv", "--out", "out")
    Path("out/curves-2.csv").write_text("mine")
    assert command("analyze", "log.csv", "--out", "out")[0] == 0
    Path("out/curves.csv").write_text("edited")
    status, _, said = command("analyze", "log.csv", "--out", "out")
    assert (status, "curves.csv is in the way" in said) == (2, True)
    assert Path("out/curves.csv").read_text() == "edited"
    assert command("analyze", "log.csv", "--out", "out", "--overwrite")[0] == 0
    assert Path("out/curves.csv").read_text() != "edited"
    assert Path("out/curves-2.csv").read_text() == "mine"


def test_a_folder_without_a_record_is_known_by_its_manifest(command):
    for _ in range(3):
        assert command("analyze", "log.csv", "run", "--out", "out")[0] == 0
        Path("out/.written.json").unlink()


@pytest.mark.parametrize("source", ["out/curves.csv", "out"])
def test_a_source_is_not_replaced_even_when_asked(command, source):
    Path("out").mkdir()
    shutil.copy("log.csv", "out/curves.csv")
    status, _, said = command("analyze", source, "--out", "out", "--overwrite")
    assert (status, "would destroy" in said) == (2, True)
    assert contents("out") == {Path("out/curves.csv"): LOG.encode()}


def test_a_result_is_not_saved_over_its_source():
    result = ps.analyze("log.csv")
    with pytest.raises(ps.InputError, match="would destroy"):
        result.save_curves("run/../log.csv")
    assert Path("log.csv").read_text() == LOG


@pytest.mark.parametrize("out", ["mine", "run"])
def test_watching_leaves_the_users_own_report(command, out):
    Path(out).mkdir(exist_ok=True)
    Path(out, "report.html").write_text("mine")
    assert command("watch", "run", "--out", out)[0] == 2
    assert Path(out, "report.html").read_text() == "mine"
    assert command("watch", "run", "--out", out, "--overwrite")[0] == 0
    assert command("watch", "run", "--out", out)[0] == 0


@pytest.mark.parametrize(
    "words",
    [
        ("analyze", "log.csv", "--overwrite"),
        ("watch", "run"),
        ("train", "kepler", "--overwrite"),
        ("sweep", "kepler"),
        ("reproduce", "linear"),
    ],
)
def test_a_folder_that_another_job_holds_is_refused(command, words):
    with Output("out"):
        status, _, said = command(*words, "--out", "out")
    assert (status, "another writer" in said) == (2, True)


def test_jobs_at_once_get_a_default_folder_each_and_leave_no_empty_one():
    held = []
    jobs = [Thread(target=lambda: held.append(Output.first_free(Path("results/a")))) for _ in "abc"]
    for act in (Thread.start, Thread.join):
        list(map(act, jobs))
    assert sorted(output.path.name for output in held) == ["a", "a-2", "a-3"]
    list(map(Output.close, held))
    assert not list(Path("results").glob("*"))


def test_a_run_can_be_reported_on_in_its_folder_while_it_is_recorded(command):
    with ps.Recorder("run", resume=True):
        assert command("analyze", "run", "--out", "run")[0] == 0


def test_results_that_are_kept_below_a_folder_of_inputs_can_be_replaced():
    with Output("run", inputs=["."], overwrite=True) as output:
        ps.Recorder(output, overwrite=True).close()
        Path("run/table.csv").write_text("mine")
        with pytest.raises(ps.InputError, match="would destroy"):
            output.write("table.csv", "ours")
    assert not ps.Run("run").steps


def test_saving_a_result_spares_the_log_that_was_found_in_a_folder(tmp_path):
    (folder := tmp_path / "logs").mkdir()
    log = folder / "curves.csv"
    log.write_text(text := "step,loss,remark\n0,3,mine\n1,2,mine\n2,1,mine\n")
    result = ps.analyze(folder)
    with pytest.raises(ps.InputError, match="is an input"):
        result.save_curves(log)
    assert log.read_text() == text
    assert result.save_curves(folder / "other.csv").exists()


def test_a_resume_clears_what_a_kill_left_half_written_and_nothing_else():
    names = (".notes.partial", ".step_1.safetensors.42.partial", ".tmp4esrNw")
    for name in names:
        Path("run/snapshots", name).touch()
    ps.Recorder("run", resume=True).close()
    assert [file.name for file in Path("run/snapshots").glob(".*")] == [".notes.partial"]
