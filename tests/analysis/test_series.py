"""Which classes were lost, and when a run is surely worse than its best."""

import numpy as np
import pytest

from benchmarks.run_noise import stopped
from phasescope.analysis.class_courses import class_courses
from phasescope.analysis.decline import DeclineTest
from phasescope.core.history import Curve
from tests.analysis.simulated import scored


def courses_of(steps, scores, scorer):
    return class_courses(dict(zip(steps, map(vars, scores), strict=True)), scorer)


def alarms(steps, scores, basis, loss=None):
    test = DeclineTest(basis)
    looks = (test.update(*look, loss) for look in zip(steps, scores, strict=True))
    return [found for found in looks if found]


def test_one_class_is_learnt_late_and_another_lost():
    strengths = np.full((10, 5), 2.0)
    strengths[0], strengths[:4, 1], strengths[7:, 3] = 0, 0, 0.2
    courses = courses_of(*scored(strengths, rows=300))
    assert [one.learnt_at for one in courses] == [10, 40, 10, 10, 10]
    assert courses[3].lost_at == 70
    assert courses[3].loss.estimate == max(one.loss.estimate for one in courses)


def test_no_class_is_lost_by_luck_or_on_a_few_rows():
    runs = [courses_of(*scored([0.7] * 8, rows=100, seed=seed)) for seed in range(40)]
    assert sum(any(one.lost_at for one in courses) for courses in runs) <= 2
    assert not any(one.lost_at for one in courses_of(*scored([5, 0], rows=20)))


def test_a_fault_is_flagged_at_its_second_snapshot_and_a_spike_never():
    steps, scores, basis = scored([0.5, 1, 0.3, 1, 1, 0.5, 0.5, 0.5, 1], memory=0.99)
    found = alarms(steps, scores, basis)
    assert [(one.end, one.at) for one in found] == [(60, 50), (70, 50)]


def test_a_slow_decline_is_flagged_soon_after_the_probe_can_resolve_it():
    strengths, delays = np.r_[0.3, 0.6, 0.8 - 0.012 * np.arange(28)], []
    for seed in range(8):
        steps, scores, basis = scored(strengths, seed=seed, memory=0.999)
        resolved = [
            (score.value - scores[2].value)
            > 2.8 * np.linalg.norm(score.influence - scores[2].influence)
            and score.value - scores[2].value > 0.005
            for score in scores[3:]
        ]
        delays.append((alarms(steps, scores, basis)[0].end - steps[3 + np.argmax(resolved)]) / 10)
    assert max(delays) <= 3


def test_a_long_run_that_wavers_is_seldom_flagged_but_its_fault_is():
    rng, flagged = np.random.default_rng(0), 0
    for _ in range(10):
        setbacks = rng.exponential(0.03, 120)
        strengths = np.r_[0.8 - 0.5 * np.exp(-np.arange(120) / 8) - setbacks, 0.3, 0.3, 0.3]
        found = alarms(*scored(strengths, rows=100, memory=1))
        flagged += found[0].end < 1200
        assert found[-1].end == 1220
    assert flagged <= 1


def test_repeated_looks_at_a_level_run_raise_no_alarm():
    runs = [scored([0.7] * 40, rows=100, seed=seed, memory=0.8) for seed in range(20)]
    assert sum(bool(alarms(*run)) for run in runs) <= 1


def test_a_run_that_wavers_slowly_on_its_plateau_is_seldom_flagged():
    rng = np.random.default_rng(0)
    flagged = np.mean([stopped(20, 0.8, rng) for _ in range(200)], axis=0)
    assert flagged.max() <= 0.05


# It learns in fits, and is behind its best from step 90 on, by little more than it wavered before.
UNEVEN = [0.3, 0.55, 0.7, 0.64, 0.8, 0.7, 0.82, 0.74, 0.82, 0.7, 0.73, 0.69, 0.72]
BATCHES = np.arange(1.0, 121)
JITTER = 0.05 * np.random.default_rng(0).normal(size=len(BATCHES))
FALLING = 4 - (BATCHES / 100) ** 2 + JITTER


@pytest.mark.parametrize(
    ("loss", "first"),
    [
        (Curve(BATCHES, FALLING), 110),
        (Curve(BATCHES[::25], FALLING[::25]), None),
        (Curve(np.array([45.0, 90]), np.array([4.0, 2])), None),
        (Curve(BATCHES, np.where(BATCHES % 2, np.nan, FALLING)), 110),
        (Curve(BATCHES, FALLING - 9), 110),
        (Curve(BATCHES, 4 - BATCHES / 100 + JITTER), None),
        (Curve(BATCHES, 1 + 3 / BATCHES**0.5), None),
        (Curve(BATCHES, 3 + JITTER), None),
        (Curve(BATCHES, FALLING[::-1]), None),
        (Curve(BATCHES, np.nan * FALLING), None),
        (None, None),
    ],
    ids=[
        "falls",
        "seldom",
        "before",
        "gaps",
        "below 0",
        "steady",
        "settled",
        "flat",
        "rises",
        "nan",
        "none",
    ],
)
def test_a_small_decline_is_news_if_the_training_loss_fell_far_meanwhile(loss, first):
    found = alarms(*scored(UNEVEN, rows=400, memory=1), loss)
    assert next((one.end for one in found), None) == first


def test_a_falling_loss_is_no_sign_against_a_run_that_never_beat_its_start():
    run = scored([0.85, 0.72, 0.84, 0.72, 0.83, *UNEVEN[5:]], rows=400, memory=1)
    assert alarms(*run, Curve(BATCHES, FALLING)) == alarms(*run)
