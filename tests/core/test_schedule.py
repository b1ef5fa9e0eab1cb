"""Warm restarts, among the ways in which a learning rate can rise."""

import numpy as np
import pytest

from phasescope.core.history import Curve
from phasescope.core.schedule import is_restart_setback, rate_rise

STEPS = np.arange(300.0)
COSINE = 1 + np.cos(np.pi * (STEPS % 100) / 100)
TRIANGLE = 0.01 + 50 - np.abs(STEPS % 100 - 50)


def test_a_restart_is_known_though_the_log_misses_the_first_peak():
    seldom = Curve(STEPS[10::15], COSINE[10::15])
    assert seldom.values[6] > seldom.values[0]
    assert rate_rise(seldom, 80, 120).is_restart


def test_a_warm_up_is_a_rise_but_no_restart():
    assert not rate_rise(Curve(STEPS, TRIANGLE), 5, 40).is_restart
    assert rate_rise(Curve(STEPS, COSINE), 5, 90) is None


@pytest.mark.parametrize("rates", [COSINE, TRIANGLE], ids=["cosine", "triangle"])
@pytest.mark.parametrize(
    ("best", "since", "now", "expected"),
    [
        (95, 120, 150, True),
        (95, 220, 250, True),
        (95, 120, 196, False),  # The rate is back where it was.
        (95, 120, 220, False),  # A whole cycle did not make up for it.
        (50, 120, 150, False),  # The best came at a high rate, so the rate explains nothing.
        (5, 20, 40, False),
    ],
)
def test_a_setback_is_put_down_to_the_present_cycle_only(rates, best, since, now, expected):
    assert is_restart_setback(Curve(STEPS, rates), best, since, now) == expected
