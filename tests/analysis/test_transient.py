"""How long the transient of a run from scratch lasts."""

import numpy as np
import pytest

from phasescope.core.history import Curve
from tests.analysis.simulated import over_time, scored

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
