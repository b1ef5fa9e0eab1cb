import numpy as np
import pytest

from phasescope import linear
from phasescope.papers.linear import plateaus
from tests.linear.reference import DIAGONAL, STAIRCASE

TIMES = np.arange(0.0, 3500, 20)


def figure_2(theory, trained):
    return {"times": TIMES, "theory": theory, "exact": trained, "sampled": trained}


def test_the_rule_for_figure_2_can_pass_and_fail():
    staircase = linear.cosine_curve(DIAGONAL, STAIRCASE, 0.01, TIMES)
    assert plateaus.plateau_levels(TIMES, staircase) == pytest.approx(
        [0.57, 0.16, 0.41, 0], abs=0.02
    )
    assert plateaus.judge_plateaus(figure_2(staircase, staircase)).holds
    assert not plateaus.judge_plateaus(figure_2(staircase, staircase + 0.05)).holds
    for monotonic in (linear.cosine_curve(DIAGONAL, np.diag(STAIRCASE), 0.01, TIMES), TIMES / 3500):
        assert not plateaus.judge_plateaus(figure_2(monotonic, monotonic)).holds
