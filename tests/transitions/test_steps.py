"""Which steps of measured curves become events."""

import numpy as np

from phasescope import analyze


def test_a_risk_that_falls_smoothly_to_zero_has_no_step():
    rng, labels = np.random.default_rng(0), np.arange(300) % 6
    centres, spread = rng.normal(size=(6, 8))[labels], rng.normal(size=(300, 8))
    clouds = spread + np.multiply.outer(np.arange(40) / 6, centres)
    result = analyze(clouds + rng.normal(0, 0.02, clouds.shape), labels=labels)
    assert [(event.kind, event.effect) for event in result.events] == [("gradual", "better")]
