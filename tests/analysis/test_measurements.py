"""However a run reaches the analyzer, the answer is the same, and nothing is measured twice."""

import shutil
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import pytest

import phasescope as ps
from phasescope.analysis.curves import Quantity
from phasescope.analysis.measurements import Measurements
from phasescope.analysis.metrics import METRICS, Metric
from phasescope.analysis.sample import Snapshot
from phasescope.analysis.shapes import with_pairing_checked
from phasescope.api import analyze
from phasescope.core.errors import InputError
from phasescope.core.history import History
from phasescope.geometry import phase_map, spectrum
from phasescope.result import Result
from phasescope.result import analyze_layers as plain
from tests.analysis import planted
from tests.analysis.planted import CLASSES, STEPS


def record(path, snapshots, first=0, **options):
    with ps.Recorder(path, labels=CLASSES, watch=False, **options) as recorder:
        for step, z in enumerate(snapshots, start=first):
            recorder.record(step, z)
    return path


def uncached(path, **options):
    """The analysis of a copy of the run without its cache."""
    copy = Path(mkdtemp(dir=path.parent), path.name)
    shutil.copytree(path, copy, ignore=shutil.ignore_patterns("derived"))
    return ps.analyze(copy, **options).to_json()


@pytest.fixture
def opened(monkeypatch):
    """Counts the snapshots that are measured."""
    seen, original = [], Snapshot.__init__
    monkeypatch.setattr(Snapshot, "__init__", lambda *given: seen.append(original(*given)))
    return seen


def test_one_snapshot_at_a_time_gives_what_the_whole_run_does():
    whole = planted.history()
    analyzer = Measurements(replace(whole, scalars={}))
    for step, z, loss in zip(STEPS, whole.snapshots, whole.scalars["loss"].values, strict=True):
        analyzer.log(step, {"loss": loss})
        analyzer.update(step, z, z.view)
        if step in (150, 400):
            Result.of([analyzer])
    assert Result.of([analyzer]).to_json() == plain([whole]).to_json()


def test_the_map_is_that_of_the_plain_function():
    whole = planted.history()
    found = analyze(whole).measurements.shapes.phase_map
    np.testing.assert_allclose(found.distances, phase_map(whole.snapshots), atol=1e-6)


@pytest.mark.parametrize(("rows", "width"), [(30, 2), (200, 300), (2000, 16)])
def test_rows_correspond_under_heavy_noise_but_not_when_they_are_drawn_anew(rows, width):
    random = np.random.default_rng(0)
    drawn = random.normal(size=(10, rows, width))
    noisy = drawn + 2 * random.normal(size=(rows, width))
    assert with_pairing_checked(planted.run_of(noisy)).paired
    assert not with_pairing_checked(planted.run_of(drawn)).paired


def test_few_rows_and_a_collapsed_cloud_do_not_show_that_rows_change():
    drawn = np.random.default_rng(0).normal(size=(10, 100, 4))
    assert with_pairing_checked(planted.run_of(drawn[:, :15])).paired
    drawn[1:] *= 1e-3
    assert with_pairing_checked(planted.run_of(drawn)).paired


def test_a_snapshot_that_has_changed_in_a_single_value_is_refused():
    z = planted.classes(3)
    measured = analyze(planted.run_of(z)).measurements
    z[1, 7, 5] += 1
    with pytest.raises(InputError, match="other embeddings at step 10"):
        measured.history.snapshots[1]


def test_each_snapshot_is_decomposed_once(monkeypatch):
    calls, original = [], spectrum.smaller_gram
    counting = lambda z: calls.append(z.shape) or original(z)  # noqa: E731
    monkeypatch.setattr("phasescope.analysis.sample.smaller_gram", counting)
    analyze(planted.run_of(planted.classes(14), CLASSES))
    assert len(calls) == 14


def test_snapshots_are_measured_and_scored_in_one_pass(opened):
    analyze(planted.run_of(planted.classes(14), CLASSES))
    assert len(opened) == 14


def test_a_run_that_has_grown_costs_only_its_new_snapshots(tmp_path, opened):
    z = planted.overfitting(30)
    run = record(tmp_path / "run", z[:28])
    ps.analyze(run)
    record(run, z[28:], first=28, resume=True)
    opened.clear()
    grown = ps.analyze(run).to_json()
    assert len(opened) <= 6  # The two new ones twice, and the first and the last once more.
    assert grown == uncached(run)


@pytest.mark.parametrize("change", ["retrained", "resumed", "labels", "damaged", "emptied"])
def test_the_cache_never_speaks_for_something_else(tmp_path, change):
    run, options = record(tmp_path / "run", planted.classes(14)), {}
    before = ps.analyze(run).to_json()
    (cache,) = (run / "derived").rglob("*.npz")
    kept = cache.read_bytes()
    if change == "retrained":
        record(run, planted.classes(14, seed=1), overwrite=True)
        cache.parent.mkdir(parents=True, exist_ok=True)
        cache.write_bytes(kept)
    elif change == "resumed":
        record(run, planted.classes(7, seed=1), first=7, resume=True)
    elif change == "labels":
        options = {"labels": np.roll(CLASSES, 1) % 4}
    else:
        middle = len(kept) // 2
        cache.write_bytes(
            kept[:middle] + b"\xff" * 64 + kept[middle + 64 :] if change == "damaged" else b""
        )
    after = ps.analyze(run, **options).to_json()
    assert after == uncached(run, **options)
    assert (after == before) == (change in ("damaged", "emptied"))


def test_a_cache_that_cannot_be_written_does_no_harm(tmp_path):
    run = record(tmp_path / "run", planted.classes(3))
    (run / "derived").write_text("in the way")
    assert ps.analyze(run).to_json() == uncached(run)


def test_a_costly_metric_is_read_on_a_grid_that_only_thins_as_the_run_grows():
    read = []
    costly = Metric(
        name="costly",
        measure=lambda snapshot: read.append(snapshot.raw[0, 0]) or {"first": snapshot.raw[0, 0]},
        curves=lambda sample: {"first": Quantity("First", "")},
        most_readings=lambda sample: 10,
    )
    z = np.random.default_rng(0).normal(size=(70, 10, 2))
    analyzer = Measurements(History("run"), (*METRICS, costly))
    for count in (33, 70):
        analyzer.catch_up(History("run", steps=np.arange(count * 1.0), snapshots=z[:count]))
    steps, values = analyzer.curves["first"]
    assert steps.tolist() == [0, 1, 2, 4, *range(8, 70, 8), 69]
    np.testing.assert_array_equal(values, z[steps.astype(int), 0, 0])
    assert len(read) == len(set(read))


def test_a_very_long_run_keeps_no_square_map_of_all_its_snapshots():
    random, count = np.random.default_rng(0), 1_100
    shapes = random.normal(size=(2, 20, 4))
    z = shapes[(np.arange(count) >= 700) * 1] + 0.02 * random.normal(size=(count, 20, 4))
    history = History("long", steps=np.arange(count * 1.0), snapshots=z)
    analyzer = Measurements(history)
    analyzer.catch_up(history, thorough=False)
    seen = analyzer
    assert seen.shapes.phase_map.distances.shape == (1_000, 1_000)
    assert [(found.start, found.end) for found in seen.detection.transitions] == [(699, 700)]
