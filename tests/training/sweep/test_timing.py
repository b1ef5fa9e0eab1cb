import json
from fractions import Fraction
from math import comb

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from phasescope.core.history import Curve
from phasescope.papers.physics.sweeps import timing_claims
from phasescope.training.order_parameter import first_passage
from phasescope.training.sweep.sentences import describe_median
from phasescope.training.sweep.timing import MedianTime, RunTimes, kaplan_meier


def plain_median(times, ends):
    """The product-limit estimate in exact arithmetic."""
    left = Fraction(1)
    for moment in sorted({time for time in times if time is not None}):
        at_risk = sum(
            (end if t is None else t) >= moment for t, end in zip(times, ends, strict=True)
        )
        left *= 1 - Fraction(times.count(moment), at_risk)
        if left <= Fraction(1, 2):
            return moment
    return None


@given(st.lists(st.tuples(st.integers(1, 12), st.integers(1, 12)), min_size=1, max_size=20))
def test_the_median_is_the_product_limit_median(runs):
    times, ends = [time if time <= end else None for time, end in runs], [end for _, end in runs]
    timing = kaplan_meier(times, ends)
    enough = 2 * timing.transitioned >= len(runs)
    assert timing.median == (plain_median(times, ends) if enough else None)
    if timing.median is not None and len(runs) >= 6:
        assert timing.low <= timing.median <= (timing.high or np.inf)


def test_runs_without_a_transition_push_the_median_later():
    assert kaplan_meier([10, 20, 30], [100] * 3).median == 20
    assert kaplan_meier([10, 20, 30, None, None], [100] * 5).median == 30
    assert kaplan_meier([10, None, None], [100] * 3).median is None
    assert kaplan_meier([None, None], [100] * 2) == MedianTime(2, 0, None, None, None)


@pytest.mark.parametrize(("runs", "words"), [(2, "10"), (4, "20"), (5, "30"), (6, "30 (10 to 60)")])
def test_few_runs_give_only_the_bounds_that_they_can(runs, words):
    assert describe_median(kaplan_meier([10, 20, 30, 40, 50, 60][:runs], [100] * runs)) == words


@pytest.mark.parametrize("runs", [*range(1, 13), 16, 40])
def test_the_interval_is_right_95_times_in_100_for_any_few_runs(runs):
    """Without censoring the bounds are order statistics, so their coverage is a binomial sum."""
    timing = kaplan_meier(list(range(1, runs + 1)), [100] * runs)
    before_the_median = range(int(timing.low or 0), int(timing.high or runs + 1))
    assert sum(comb(runs, count) for count in before_the_median) / 2**runs >= 0.95


def test_the_interval_covers_the_true_median_with_16_censored_runs():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(300):
        times = [time if time < 2 else None for time in rng.lognormal(0, 1, 16)]
        timing = kaplan_meier(times, [2] * 16)
        covered += (timing.low or np.inf) <= 1 <= (timing.high or np.inf)
    assert 0.95 <= covered / 300 < 1


def test_the_r2_rule_ignores_a_single_spike():
    steps = np.arange(0, 80, 10)
    assert first_passage(Curve(steps, np.array([0, 1, 0, 0, 0.9, 0.9, 0.9, 0.9])), 0.8) == 60
    assert first_passage(Curve(steps, np.array([0, 1, 0, 0, 0, 0, 1, 1])), 0.8) is None
    assert first_passage(Curve(steps[:2], np.ones(2)), 0.8) is None


def test_times_that_were_stored_without_the_largest_transition_were_timed_by_it(tmp_path):
    stored = {"end": 60, "transition": 16, "passage": None, "order_parameter": None}
    (tmp_path / "derived").mkdir()
    file = tmp_path / "derived" / "outcome.json"
    file.write_text(json.dumps(stored | {"steps": [], "r2": [], "version": 4}))
    assert RunTimes.load(tmp_path).largest == 16
    groups = [{"median": median, "transitioned": 8} for median in (90, 40, 20)]
    _, by_detector = timing_claims("Figure 6", "")
    assert "90, 40, 20" in str(by_detector.judge({"groups": groups}))
