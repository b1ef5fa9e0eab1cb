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
from tests.transitions.signals import noise, rise

STEPS = np.arange(200)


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
    ("at", "level", "deviation", "headlined"),
    [
        (100, 2 - 0.5 * (STEPS >= 100), 0.01, True),
        (100, 2 - 0.5 * rise(STEPS, 100, 3), 0.01, True),
        (100, 2 - 0.01 * (STEPS >= 100), 0.0005, False),
        (60, 2 - 0.5 * (STEPS >= 60), 0.135, False),
        (7, 2 - 0.5 * (STEPS >= 7), 0.01, False),
        (7, 2 - 0.5 * (STEPS[:30] >= 7), 0.01, False),
        (100, 2 - 0.5 * (STEPS >= 100) - 0.55 * np.isin(STEPS, [90, 93]), 0.01, False),
        (190, 2 - 0.5 * rise(STEPS, 190, 3), 0.01, False),
        (60, 2 - 0.5 * (STEPS >= 60) + np.maximum(STEPS - 100, 0) / 150, 0.01, False),
        (150, 0.5 + 3 * np.exp(-STEPS / 30) - 0.2 * rise(STEPS, 150, 2), 0.002, False),
    ],
    ids=[
        "sharp",
        "broad",
        "too small",
        "too unsure",
        "perhaps the opening",
        "perhaps the opening of a short log",
        "a flicker",
        "not seen to last",
        "undone later",
        "a fit of a long fall",
    ],
)
def test_a_slight_step_is_told_but_makes_no_headline(tmp_path, at, level, deviation, headlined):
    loss = level + noise(len(level), 0, deviation, memory=0)
    pd.DataFrame({"step": range(len(loss)), "loss": loss}).to_csv(tmp_path / "log.csv", index=False)
    result = analyze(tmp_path / "log.csv")
    steps = [event.at for event in result.events if event.kind == "transition"]
    assert steps == pytest.approx([at], abs=3)
    assert verdict(result).headline.startswith("A sudden change") == headlined
