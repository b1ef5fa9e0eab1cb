"""What the risk and the classes may add to neighbour accuracy, and what they may not."""

import numpy as np
import pytest

import phasescope as ps
from phasescope.report.text.quality import outcome
from tests.analysis.simulated import series


def losing_a_class(seed):
    """Class 0 fades for good, and the others gain about as much."""
    strengths = [[0.2] * 5, *[[1.1, *[0.9] * 4]] * 3, *[[0.55, *[1.05] * 4]] * 3]
    labels, snapshots = series(strengths, rows=500, seed=seed, memory=0.999)
    return ps.analyze(np.array(snapshots), labels)


@pytest.mark.parametrize("seed", range(3))
def test_a_lost_class_counts_though_the_others_make_up_for_it(seed):
    keep = losing_a_class(seed).keep  # It has too few snapshots to show an event.
    assert keep.course.loss.effect == "unknown"
    assert (keep.trend, keep.tied[-1], keep.to_json()["blurring"]["class"]) == ("worse", 3, "0")
    assert outcome(keep).endswith("then worse at separating class “0”, from snapshot 4 on")


def test_a_merger_is_damage_though_the_other_classes_go_on_gaining():
    rng, labels = np.random.default_rng(0), np.arange(400) % 8
    apart, merged = np.eye(8)[labels], np.eye(8)[np.maximum(labels, 1)]
    centres = [apart, *[2.8 * apart] * 11, *(size * merged for size in np.linspace(2.8, 3.3, 12))]
    run = np.array(centres) + rng.normal(size=(400, 8)) + 0.01 * rng.normal(size=(24, 400, 8))
    result = ps.analyze(run, labels)
    assert result.measurements.judge.change(11, 23, broken=True).effect != "worse"
    assert (result.keep.step, result.keep.trend, result.keep.damaged_from) == (11, "worse", 12)


def test_a_lost_class_gives_way_to_a_sure_gain_of_the_whole():
    strengths = [[0.2] * 5, *[[1.1, *[0.5] * 4]] * 3, *[[0.55, *[1.3] * 4]] * 3]
    labels, snapshots = series(strengths, rows=500, memory=0.999)
    result = ps.analyze(np.array(snapshots), labels)
    assert result.classes[0].lost_at == 4
    assert (result.keep.trend, result.keep.step > 3) == ("better", True)


def test_the_risk_has_a_say_where_training_lowered_it():
    rows, noise = np.arange(240), np.random.default_rng(0).normal(size=(240, 8))
    whole, split = np.eye(8)[rows % 4], np.eye(8)[rows % 8]
    snapshots = [whole + noise, 30 * whole + noise, 30 * split + noise]
    keep = ps.analyze(np.array(snapshots), rows % 4).keep
    assert (keep.trend, keep.step) == ("worse", 1)


def test_the_risk_has_no_say_where_the_neighbours_gained_without_it():
    rng, labels = np.random.default_rng(0), np.arange(600) % 4
    parts, noise = rng.normal(size=(24, 16))[np.arange(600) % 24], rng.normal(size=(600, 16))
    loose = 2.5 * np.eye(16)[labels] + noise
    result = ps.analyze(np.array([t * parts + (1 - t) * loose for t in (0, 0.7, 0.8, 0.9)]), labels)
    assert np.diff(result.curves["risk"].values).min() > 0
    assert (result.keep.trend, result.keep.step) == ("better", 3)


def test_classes_that_are_lost_in_a_collapse_at_the_second_snapshot():
    labels, (z,) = series([1], rows=500)
    keep = ps.analyze(np.array([z, *[1 + 1e-9 * z[::-1]] * 2]), labels).keep
    assert (keep.step, keep.trend, keep.course.blurring) == (0, "worse", None)
