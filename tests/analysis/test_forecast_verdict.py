import re

import numpy as np

import phasescope as ps
from phasescope.core.history import Curve, History
from phasescope.core.probe import Probe

EPOCHS = np.arange(0.0, 201.0, 5.0)


def verdict_of(jump, name="L", ordered=True, **scalars):
    """Of a run in which the odds of the R² of a latent grow exponentially, to reach 1 at `jump`."""
    rng = np.random.default_rng(0)
    latent, *axes = np.linalg.qr(rng.normal(size=(300, 4)))[0].T
    odds = 0.01 + np.exp((EPOCHS - jump) / 25)
    snapshots = [np.column_stack([axes[0] + np.sqrt(each) * latent, *axes[1:]]) for each in odds]
    probe = Probe(
        latents={name: latent}, extras={"order_parameter": [name, 0.8]} if ordered else {}
    )
    return str(ps.analyze(History("run", "epoch", EPOCHS, snapshots, probe, scalars)))


def test_the_verdict_on_an_unfinished_run_says_when_the_jump_is_likely():
    said = re.search(r"L is being learnt; .* between epochs (\d+) and (\d+)", verdict_of(250))
    assert EPOCHS[-1] < int(said[1]) < 250 < int(said[2])


def test_a_stuck_run_gets_no_forecast():
    assert "Forecast" not in verdict_of(2000)


def test_the_same_rise_gets_no_forecast_where_forecasts_are_not_known_to_hold():
    assert "Forecast" not in verdict_of(250, "E-")
    assert "Forecast" not in verdict_of(250, ordered=False)


def test_a_run_whose_rate_has_run_out_is_promised_nothing():
    assert "Forecast" not in verdict_of(250, lr=Curve(EPOCHS, 1 - EPOCHS / EPOCHS[-1]))
