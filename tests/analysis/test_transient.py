"""How long the transient of a run from scratch lasts."""

import numpy as np
import pytest

import phasescope as ps
from phasescope.core.history import Curve
from phasescope.recording.spacing import is_snapshot_step
from tests.analysis.simulated import over_time, scored, series

_, (UNTRAINED, TRAINED), SCORER = scored([0.1, 1])


@pytest.mark.parametrize(
    ("rates", "end"),
    [
        ([1, 2, 3, 4, 4, 4, 4, 4, 4], 106),
        ([0, 0, 1, 2, 3, 2, 1], 108),
        ([1, 2, 3], 104),
        ([1, 2, 2, 2, 2, 2, 600, 600], 102),  # A later rise is no warm-up.
        ([1, 1, 1, 300], -np.inf),
        ([3, 2, 1], -np.inf),
        ([1], -np.inf),
        ([0, np.nan], -np.inf),
    ],
)
def test_it_lasts_twice_as_long_as_the_warm_up(rates, end):
    curve = Curve(100.0 + np.arange(len(rates)), np.array(rates, dtype=float))
    for first, expected in ((UNTRAINED, end), (TRAINED, -np.inf)):
        run = over_time(np.array([100.0]), [first], SCORER, scalars={"lr": curve})
        assert run.transient_end() == expected


def stops(tmp_path, blurs, nuisance, every=50):
    """After which snapshots a run is surely worse. A nuisance spares only near neighbours."""
    rng, labels, found = np.random.default_rng(0), np.arange(400) % 5, []
    styles, noise = nuisance * np.eye(4)[np.arange(400) % 4], rng.normal(size=(400, 5))
    with ps.Recorder(tmp_path, labels=labels) as recorder:
        for step, blur in enumerate(blurs):
            recorder.record(every * step, np.c_[np.eye(5)[labels] + blur * noise, styles])
            found += [step] * recorder.surely_worse
    return found


@pytest.mark.parametrize(
    ("blurs", "nuisance", "expected"),
    [
        ([0.25, 0.4, 0.4, 0.35, 0.22, 0.2], 3, []),
        ([0.25, 0.4, 0.45, 0.5, 0.55], 3, [4]),
        ([0.25, 0.6, 0.6, 0.6, 0.45, 0.4, 0.4], 3, []),
        ([0.25, 0.4, 0.45], 0, [2]),
    ],
    ids=["untrained, turns", "untrained, sinks", "untrained, turns slowly", "trained"],
)
def test_random_weights_get_time_to_turn_without_a_logged_rate(tmp_path, blurs, nuisance, expected):
    assert stops(tmp_path, blurs, nuisance) == expected


def test_more_snapshots_give_random_weights_no_less_time(tmp_path):
    assert stops(tmp_path, [0.25] + [0.5] * 12, nuisance=3, every=10) == [10, 11, 12]


@pytest.mark.parametrize(
    ("steps", "first"),
    [([s for s in range(130) if is_snapshot_step(s, 50)], 100), (range(30), 17)],
    ids=["a callback's", "epochs"],
)
def test_the_first_steps_from_scratch_may_gain_and_then_overshoot(tmp_path, steps, first):
    labels, snapshots = series([0.1, 0.4, 0.6] + [0.2] * (len(steps) - 3), memory=1)
    with ps.Recorder(tmp_path, labels=labels) as recorder:
        for step, z in zip(steps, snapshots, strict=True):
            recorder.record(step, z)
            assert recorder.surely_worse == (step >= first)
