"""What the recorder's hooks and `phasescope watch` announce, and when."""

import json
import logging

import numpy as np
import pytest

import phasescope as ps
from phasescope.analysis.monitor import Monitor
from tests.analysis import planted
from tests.analysis.planted import CLASSES, classes, falling_loss
from tests.analysis.simulated import series


def heard(path, snapshots, losses=None, every=1, **options):
    """Record a run, and return each announced event with the step at which it came."""
    events, now = [], [0]
    with ps.Recorder(path, on_event=lambda event: events.append((now[0], event)), **options) as rec:
        for now[0] in range(len(snapshots) * every):
            values = {} if losses is None else {"loss": losses[now[0]]}
            if now[0] % every:
                rec.log(now[0], **values)
            else:
                rec.record(now[0], snapshots[now[0] // every], **values)
        now[0] = "closing"
    return events


@pytest.mark.parametrize(("value", "delay"), [(np.nan, 0), (2.5, 4), (0, 5)])
def test_a_fault_in_the_loss_is_announced_within_a_few_steps(tmp_path, caplog, value, delay):
    losses = falling_loss(300)
    losses[170:] = value
    ((when, event),) = heard(tmp_path / "run", classes(3), losses, every=100)
    assert (event.kind, event.at, event.effect) == ("diverged", 170, "worse")
    assert when <= 170 + delay
    assert [r.getMessage() for r in caplog.records] == [f"run: {event.words}"]


def test_a_fault_in_quality_is_announced_once_and_within_three_snapshots(tmp_path):
    z = classes(30)
    z[15:] += 2 * np.random.default_rng(1).normal(size=z.shape[1:])
    ((when, event),) = heard(tmp_path / "run", z, labels=CLASSES)
    assert (when <= 17, event.effect) == (True, "worse")


def test_one_loss_of_nan_neither_stops_the_run_nor_silences_later_alarms(tmp_path):
    z, losses, events = classes(8), falling_loss(80), []
    z[6:], losses[20] = 1, np.nan
    with ps.Recorder(tmp_path / "run", on_event=events.append) as recorder:
        for step, loss in enumerate(losses):
            recorder.log(step, loss=loss)
            if step % 10 == 0:
                recorder.record(step, z[step // 10])
            assert recorder.surely_worse == (step >= 60)
    assert [(event.kind, event.at) for event in events] == [("diverged", 20), ("collapse", 60)]


def test_a_slow_decline_is_announced_once(tmp_path):
    events = heard(tmp_path / "run", planted.overfitting(), labels=CLASSES)
    assert [event.effect for _, event in events] == ["worse", "better"]


def warmed_up(path, strengths, warm_up):
    """The snapshots of a run's live bad news, and the bad events of its analysis afterwards."""
    labels, snapshots = series(strengths, memory=1)
    news = []
    with ps.Recorder(path, labels, on_event=lambda event: news.append((now, event))) as recorder:
        for now, z in enumerate(snapshots):
            recorder.record(50 * now, z, lr=min(now / warm_up, 1))
    bad = [event for event in ps.analyze(path).events if event.effect == "worse"]
    return [when for when, event in news if event.effect == "worse"], bad


def test_the_upheaval_of_an_untrained_model_in_its_warm_up_is_no_bad_news(tmp_path):
    strengths = [0.3, 0.4, 0.4, 0.4, 0.1, 0.1, 0.1, 0.1, 0.5, 0.7, 0.8, 0.9, 0.9, 0.9]
    assert warmed_up(tmp_path / "warming", strengths, warm_up=6) == ([], [])
    assert warmed_up(tmp_path / "constant", strengths, warm_up=1)[0] == [6]


def test_a_warm_up_excuses_neither_a_trained_model_nor_a_loss_that_outlasts_it(tmp_path):
    assert warmed_up(tmp_path / "trained", [1] * 4 + [0.5] * 10, warm_up=6)[0] == [5]
    when, bad = warmed_up(tmp_path / "lasting", [0.4] * 4 + [0.1] * 10, warm_up=6)
    assert (when, len(bad)) == ([13], 1)


def restarted(path, strengths, peaks):
    """When a run would be stopped, if its rate decays from each of `peaks` over ten snapshots."""
    labels, snapshots = series(strengths, memory=1)
    rates = np.outer(peaks, 1 + np.cos(np.pi * np.arange(10) / 10)).ravel()
    with ps.Recorder(path, labels) as recorder:
        for now, z in enumerate(snapshots):
            recorder.record(50 * now, z, lr=rates[now])
            if recorder.surely_worse:
                return now
    return None


FIRST_CYCLE = [0.3, 0.5, 0.65, 0.75, 0.8, 0.83, 0.85, 0.86, 0.87, 0.88]


def test_the_setback_of_a_warm_restart_stops_no_run_but_that_of_a_new_peak_does(tmp_path):
    strengths = [*FIRST_CYCLE, 0.5, 0.5, 0.55, 0.6, 0.7, 0.8, 0.88, 0.9, 0.91, 0.92]
    assert restarted(tmp_path / "restart", strengths, [1, 1]) is None
    assert restarted(tmp_path / "peak", strengths, [1, 5]) == 11


def test_a_run_that_does_not_recover_from_a_restart_is_stopped_as_the_cycle_ends(tmp_path):
    assert restarted(tmp_path / "run", FIRST_CYCLE + [0.5] * 20, [1, 1, 1]) == 19


def test_live_and_offline_find_the_same_transition(tmp_path):
    transitions = []
    ((when, event),) = heard(
        tmp_path / "run", planted.snapshots(), on_transition=transitions.append
    )
    (offline,) = ps.analyze(tmp_path / "run").events
    assert (event.kind, [event.transition]) == (offline.kind, transitions)
    assert event.at == pytest.approx(offline.at, abs=1)
    assert when <= offline.end + 6


def test_a_healthy_run_brings_no_bad_news(tmp_path, caplog):
    events = heard(
        tmp_path / "run", planted.overfitting()[:9], falling_loss(90), 10, labels=CLASSES
    )
    assert [(when, event.effect) for when, event in events] == [("closing", "better")]
    assert not caplog.records


def test_bad_news_is_logged_without_a_hook_and_not_again_after_a_resume(tmp_path, caplog):
    z = classes(12)
    z[5:] = 0
    for first, options in ((0, {}), (8, {"resume": True})):
        with ps.Recorder(tmp_path / "run", **options) as recorder:
            for step in range(first, first + 4 + 4 * (not first)):
                recorder.record(step, z[step])
            assert recorder.surely_worse
    assert [(r.levelno, "collapse" in r.getMessage()) for r in caplog.records] == [
        (logging.WARNING, True)
    ]


def test_neither_our_failure_nor_the_hooks_reaches_the_loop(tmp_path, caplog, monkeypatch):
    with ps.Recorder(tmp_path / "hook", on_event=lambda event: 1 / 0) as recorder:
        recorder.log(0, loss=1.0)
        recorder.log(1, loss=np.nan)
    assert "on_event failed" in caplog.text
    monkeypatch.setattr(Monitor, "record", lambda *arguments: 1 / 0)
    heard(tmp_path / "ours", classes(3))
    assert (len(ps.Run(tmp_path / "ours")), caplog.text.count("may miss events")) == (3, 1)


def test_watch_follows_a_run_until_its_writer_is_done(tmp_path, command, monkeypatch):
    z, run = classes(9), tmp_path / "run"
    z[6:] = 0
    recorder, reports = ps.Recorder(run, watch=False), []
    batches = iter([range(4), range(4, 9), ()])

    def train_on(seconds):
        reports.append((run / "report.html").exists())
        for step in (batch := next(batches)):
            recorder.record(step, z[step])
        if not batch:
            recorder.close()

    monkeypatch.setattr("phasescope.cli.watch.sleep", train_on)
    status, printed, notes = command("watch", run, "--json")
    assert (status, json.loads(printed)["collapsed_at"], reports) == (0, 6, [False, True, True])
    assert notes.count("all embeddings became equal") == 1
    assert "At step 3:" in notes
    assert command("watch", tmp_path / "missing")[0] == 2


def test_a_spike_that_passes_is_never_heard_as_a_transition(tmp_path):
    z, transitions = planted.snapshots(at=5000), []
    z[30:33] = planted.snapshots()[-3:]
    heard(tmp_path / "run", z, on_transition=transitions.append)
    assert transitions == []


@pytest.mark.parametrize("seed", range(3))
def test_a_monitor_that_follows_the_folder_warns_as_the_recorder_does(tmp_path, seed):
    wavering = 1 + 0.15 * np.random.default_rng(seed).normal(size=24)
    labels, snapshots = series(wavering * (np.arange(24) < 20 + 2 * seed) + 0.1, memory=1)
    monitor, recorded, followed = Monitor(ps.History("run")), [], []
    with ps.Recorder(tmp_path / "run", labels, on_event=recorded.append) as recorder:
        for step, z in enumerate(snapshots):
            recorder.record(step, z)
            followed += monitor.follow([ps.Run(tmp_path / "run").history()])
    first, second = (
        [(event.kind, event.at, event.effect) for event in events]
        for events in (recorded, followed + monitor.finish())
    )
    assert first == second
    assert seed or any(effect == "worse" for *_, effect in first)


def test_a_monitor_follows_a_folder_that_another_run_has_replaced(tmp_path):
    monitor, path, collapsing = Monitor(ps.History("run")), tmp_path / "run", classes(6)[:, :90]
    collapsing[4:] = 1
    for z, labels in ((classes(3), CLASSES), (collapsing, CLASSES[:90])):
        with ps.Recorder(path, labels, watch=False, overwrite=True) as recorder:
            for step, snapshot in enumerate(z):
                recorder.record(step, snapshot)
        events = monitor.follow([ps.Run(path).history()])
    assert [(event.kind, event.at) for event in events] == [("collapse", 4)]
