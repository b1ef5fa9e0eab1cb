"""Which steps of measured curves become events."""

import numpy as np
from scipy.special import erfc

from phasescope import analyze
from phasescope.analysis.events.sudden import _is_fast
from phasescope.core.history import Curve
from phasescope.transitions import Transition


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
