"""Which steps of curves become events, and which make a headline."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import erfc

from phasescope import analyze
from phasescope.analysis.events.sudden import _is_fast
from phasescope.core.history import Curve
from phasescope.report.text import verdict
from phasescope.transitions import Transition
from tests.transitions.signals import noise


def test_a_risk_that_falls_smoothly_to_zero_has_no_step():
    rng, labels = np.random.default_rng(0), np.arange(300) % 6
    centres, spread = rng.normal(size=(6, 8))[labels], rng.normal(size=(300, 8))
    clouds = spread + np.multiply.outer(np.arange(40) / 6, centres)
    result = analyze(clouds + rng.normal(0, 0.02, clouds.shape), labels=labels)
    assert [(event.kind, event.effect) for event in result.events] == [("gradual", "better")]


def test_a_score_must_be_fast_in_its_own_units():
    steps, found = np.arange(40.0), Transition(18, 16, 20, 0.1, (16, 20), 9, direction=-1)
    assert not _is_fast(Curve(steps, erfc(steps / 12)), found)
    assert _is_fast(Curve(steps, erfc((steps - 18) / 2)), found)


@pytest.mark.parametrize(
    ("at", "height", "deviation", "headlined"),
    [
        (100, 0.5, 0.01, True),
        (100, 0.01, 0.0005, False),
        (60, 0.5, 0.135, False),
        (7, 0.5, 0.01, False),
    ],
    ids=["clear", "too small", "too unsure", "perhaps the opening"],
)
def test_a_slight_step_is_told_but_makes_no_headline(tmp_path, at, height, deviation, headlined):
    steps = np.arange(200)
    loss = 2 - height * (steps >= at) + noise(200, 0, deviation, memory=0)
    pd.DataFrame({"step": steps, "loss": loss}).to_csv(tmp_path / "log.csv", index=False)
    result = analyze(tmp_path / "log.csv")
    assert [round(event.at, -1) for event in result.events] == [round(at, -1)]
    assert verdict(result).headline.startswith("A sudden change") == headlined
