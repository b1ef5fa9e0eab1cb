import json
import re
from unittest.mock import patch
from urllib.parse import unquote

import numpy as np
import pytest

import phasescope as ps
from phasescope.core.probe import Probe
from phasescope.training import loop
from phasescope.training.sweep import runner
from phasescope.training.sweep.grid import plan
from phasescope.training.sweep.runner import carry_out, run_sweep
from phasescope.training.sweep.stopping import StopRule
from phasescope.training.sweep.timing import RunTimes
from tests.training.small import FLAGS, assert_identical, small

GRID = {"alpha": [0.1, 1.0]}


class InProcess:
    """An executor that spares a test the start of a worker."""

    def __init__(self):
        self.given = []

    def __call__(self, work, jobs, workers):
        for index, job in enumerate(jobs):
            self.given.append(job.folder.name)
            try:
                work(job)
            except ps.PhasescopeError as error:
                yield index, str(error)
            else:
                yield index, None


def swept(out, grid=GRID, seeds=2, config=None, executor=None, reports=False, **options):
    with patch.object(runner, "run_locally", executor or InProcess()):
        return run_sweep(
            config or small(), out, vary=grid, seeds=seeds, run_reports=reports, **options
        )


def test_every_combination_gets_every_seed_and_a_folder_of_its_own(tmp_path):
    grid = {"alpha": [0.1, 1], "model.hidden": [[1, 16], [11, 6]]}
    jobs = plan(small(seed=5), grid, 2, tmp_path)
    seen = {(job.config.alpha, job.config.model.hidden, job.config.seed) for job in jobs}
    assert seen == {(a, h, s) for a in (0.1, 1) for h in ((1, 16), (11, 6)) for s in (5, 6)}
    assert len({job.folder for job in jobs}) == 8


def test_a_restart_skips_finished_runs_and_resumes_the_rest(tmp_path, monkeypatch):
    whole = swept(tmp_path / "whole")
    pause, paused = loop.Loop._pause, []

    def interrupt(self, step, loss):
        paused.append(step)
        if len(paused) == 13:  # The second run is past its checkpoint at epoch 4.
            raise KeyboardInterrupt
        return pause(self, step, loss)

    monkeypatch.setattr(loop.Loop, "_pause", interrupt)
    with pytest.raises(KeyboardInterrupt):
        swept(tmp_path / "cut")
    executor = InProcess()
    swept(tmp_path / "cut", executor=executor)
    assert executor.given == ["alpha=1_seed=0", "alpha=0.1_seed=1", "alpha=1_seed=1"]
    assert paused[13] == paused[12] > 0
    for trial in (trial for group in whole.groups for trial in group.trials):
        assert_identical(trial.folder, tmp_path / "cut" / "runs" / trial.folder.name)


def test_a_failed_run_is_reported_and_left_out_of_the_figures(tmp_path):
    summary = swept(tmp_path, {"optimizer.lr": [1e12, 0.01]}, seeds=1)
    bad, good = json.loads((tmp_path / "summary.json").read_text())["groups"]
    assert (bad["runs"], bad["median"], good["runs"], good["failed"]) == (0, None, 1, [])
    assert "diverged" in summary.failures[0].reason == bad["failed"][0]["reason"]
    assert "diverged" in (tmp_path / "report.html").read_text()


def test_the_report_links_to_the_report_of_each_run(tmp_path):
    swept(tmp_path, seeds=1)
    swept(tmp_path, seeds=1, reports=True)
    page = (tmp_path / "report.html").read_text()
    links = re.findall(r'<a href="(runs/[^"]+)"', page)
    assert [(tmp_path / unquote(link)).is_file() for link in links] == [True, True]
    assert page.count("<img") == 3


def test_a_smaller_repeat_still_shows_every_run_on_disk(tmp_path):
    swept(tmp_path, {"alpha": [0.1, 1.0], "optimizer.lr": [0.01, 0.04]})
    executor = InProcess()
    summary = swept(tmp_path, {"alpha": [1.0]}, seeds=1, executor=executor)
    assert executor.given == ["alpha=1_seed=0"]
    assert summary.groups[0].settings == {"alpha": 1.0, "optimizer.lr": 0.04}
    assert [[trial.seed for trial in group.trials] for group in summary.groups] == [[0, 1]] * 4
    assert "None of 8 runs had a transition" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("grid", [{"optimizer.lr": [0.01, 0.04]}, {"model.hidden": [[8], [4, 4]]}])
def test_any_varied_setting_gets_a_chart(tmp_path, grid):
    swept(tmp_path, grid, seeds=1)
    assert f"Transition time against {next(iter(grid))}" in (tmp_path / "report.html").read_text()


def test_python_can_do_what_the_command_does(tmp_path, monkeypatch):
    monkeypatch.setattr("phasescope.training.sweep.runner.run_locally", InProcess())
    options = {"alpha": 0.5, "vary": {"model.output": [2, 4]}, "changes": {"seed": 7}, "epochs": 3}
    summary = run_sweep(small(), tmp_path, seeds=1, jobs=1, run_reports=False, **options)
    runs = [ps.Run(trial.folder) for group in summary.groups for trial in group.trials]
    assert [(run[0].shape[1], run.steps[-1], run.config["seed"]) for run in runs] == [
        (2, 3, 7),
        (4, 3, 7),
    ]
    assert {group.alpha for group in summary.groups} == {0.5}


def test_other_work_is_never_overwritten(tmp_path):
    swept(tmp_path / "sweep", seeds=1, grid={})
    with pytest.raises(ps.InputError, match="epochs is 6, not 7"):
        swept(tmp_path / "sweep", config=small(epochs=7))
    with pytest.raises(ps.InputError, match="holds other work"):
        swept(tmp_path)


def test_a_worker_on_another_disk_says_so(tmp_path):
    with pytest.raises(ps.TrainingError, match="shared disk"):
        carry_out(plan(small(), GRID, 1, tmp_path)[0])


@pytest.mark.parametrize("labelled", [True, False])
def test_a_run_stops_at_the_first_check_a_while_after_its_transition(tmp_path, labelled):
    rng = np.random.default_rng(0)
    before, after = rng.normal(size=(2, 200, 3))
    extras = {"order_parameter": ["L", 0.8]} if labelled else {}
    probe = Probe(latents={"L": after[:, 0]}, extras=extras)
    rule = StopRule(tmp_path, delay=25)
    with ps.Recorder(tmp_path, probe=probe) as recorder:
        for step in range(200):
            z = (before if step < 45 else after) + rng.normal(0, 0.02, (200, 3))
            recorder.record(step, z)
            if rule(step, z):
                break
    outcome = RunTimes.of(ps.Run(tmp_path))
    assert (outcome.end, outcome.passage) == (80, 47 if labelled else None)
    assert outcome.transition == pytest.approx(44.5, abs=1)
    page = ps.analyze(tmp_path)
    assert [transition.at for transition in page.transitions] == [outcome.transition]
    assert (page.to_json()["r2_rule"] or {}).get("at") == outcome.passage


@pytest.mark.parametrize("rises", [True, False])
def test_a_run_is_timed_by_the_change_in_which_its_order_parameter_rose(tmp_path, rises):
    rng = np.random.default_rng(0)
    first, second, unrelated = rng.normal(size=(3, 200, 3))
    third = np.column_stack([unrelated[:, 0], second[:, 1:]])
    latent = unrelated[:, 0 if rises else 1]
    probe = Probe(latents={"L": latent}, extras={"order_parameter": ["L", 0.8]})
    with ps.Recorder(tmp_path, probe=probe) as recorder:
        for step in range(60):
            z = (first, second, third)[step // 20]
            recorder.record(step, z + rng.normal(0, 0.02, z.shape))
    outcome = RunTimes.of(ps.Run(tmp_path))
    assert outcome.largest == pytest.approx(19.5, abs=1)
    assert outcome.transition == (pytest.approx(39.5, abs=1) if rises else None)


def test_a_run_that_stopped_early_is_not_trained_further(tmp_path, monkeypatch):
    monkeypatch.setattr("phasescope.training.tasks.simulated.BOWL_R2", 0.0)
    options = {"grid": {}, "seeds": 1, "config": small(epochs=70), "stop_after": 5}
    (trial,) = swept(tmp_path, **options).groups[0].trials
    (trial.folder / "derived" / "outcome.json").unlink()
    assert swept(tmp_path, **options).groups[0].trials == [trial]
    assert trial.end == 20


def test_times_from_an_earlier_detector_are_measured_again_without_training(tmp_path, monkeypatch):
    (trial,) = swept(tmp_path, grid={}, seeds=1).groups[0].trials
    file = trial.folder / "derived" / "outcome.json"
    earlier = json.loads(file.read_text()) | {"transition": 3.5}
    del earlier["version"]
    file.write_text(json.dumps(earlier))
    monkeypatch.delattr("phasescope.training.sweep.runner._train")
    assert swept(tmp_path, grid={}, seeds=1).groups[0].trials == [trial]


@pytest.mark.slow
def test_the_command_prints_its_groups_and_fails_if_a_run_did(command, tmp_path):
    flags = ["--alpha", 0.1, "--vary", "optimizer.lr", 0.01, 1e12, "--seeds", 2, "--jobs", 1]
    status, out, err = command("sweep", "kepler", *flags, "--out", tmp_path, "--json", *FLAGS)
    good, bad = json.loads(out)["groups"]
    expected = {"alpha": 0.1, "runs": 2, "transitioned": 0, "median": None}
    assert {key: good[key] for key in expected} == expected
    assert (status, len(bad["failed"])) == (1, 2)
    assert "2 runs failed" in err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--alpha", 0.1, 2], "alpha cannot be 2"),
        (["--alpha", 0.1, 0.1], "twice"),
        (["--jobs", 0], "jobs must be 1 or more, not 0"),
        (["--seeds", 0], "seeds must be 1 or more"),
        (["--seeds", 10**6], "up to 100,000"),
        (["--vary", "optimizer.lr"], "then its values"),
        (["--vary", "lr", 1], "did you mean optimizer.lr"),
        (["--stop-after", -1], "0 or more"),
        (["--jobs", 2, "--scheduler", "tcp://127.0.0.1:1"], "give one"),
    ],
)
def test_bad_flags_are_refused_before_anything_is_written(command, tmp_path, flags, message):
    status, _, err = command("sweep", "kepler", "--out", tmp_path / "out", *flags)
    assert (status, err.count("\n")) == (2, 1)
    assert message in err
    assert not (tmp_path / "out").exists()


def test_a_sweep_in_which_no_run_could_start_takes_other_settings(tmp_path):
    assert swept(tmp_path, seeds=1, config=small(initial_weights="typo")).failures
    assert not swept(tmp_path, seeds=1).failures
