import numpy as np
import pytest
from numpy.testing import assert_allclose

from phasescope import InputError, linear
from tests.linear.reference import COVARIANCE, DIAGONAL, STAIRCASE


def test_golden_plateaus():
    heights = [plateau.height for plateau in linear.plateaus(DIAGONAL, STAIRCASE, 0.01)]
    assert_allclose(heights, [0.565685, 0.161658, 0.408248, 0], atol=1e-6)
    crossovers = linear.crossovers(DIAGONAL, STAIRCASE, 0.01)
    assert_allclose(crossovers, [(921.034, 100), (1842.068, 100), (2763.102, 100)], atol=1e-3)


def test_the_cosine_overshoots_its_plateaus():
    cosines = linear.cosine_curve(DIAGONAL, STAIRCASE, 0.01, np.arange(3500))
    assert_allclose([cosines[:1400].max(), cosines[1400:].max()], [0.5883, 0.4391], atol=1e-4)


@pytest.mark.parametrize("seed", range(20))
def test_a_plateau_is_where_its_mode_is_largest(seed):
    amplitudes = np.exp(-np.random.default_rng(seed).uniform(0, 12, 4) * [1, 2, 3, 4])
    found = linear.plateaus(DIAGONAL, amplitudes, 0.5)
    for time in np.linspace(0, 100, 200):
        (plateau,) = (each for each in found if each.start <= time < each.end)
        largest = np.argmax(linear.flow_direction(DIAGONAL, amplitudes, 0.5, time))
        assert plateau.eigenvalue == DIAGONAL[largest, largest]


def test_equal_amplitudes_have_one_plateau():
    assert linear.plateaus(DIAGONAL, np.eye(4), 0.01) == [(0, np.inf, 0, 0)]


@pytest.mark.parametrize(
    ("covariance", "heights", "times"),
    [
        (DIAGONAL, [0.1, -0.5, 0.4], [2000, 4000, 6000]),
        (np.diag([0, 1, 0, 2]), [np.sqrt(2 / 3), 0], [1500, 3000]),
        (COVARIANCE, [-0.3, 0.45], [1000, 3200]),
    ],
)
def test_designed_weights_give_the_plateaus_asked_for(covariance, heights, times):
    w0 = linear.design_weights(covariance, heights, 0.01, times)
    found = linear.plateaus(covariance, w0, 0.01)
    assert_allclose([plateau.height for plateau in found], [*heights, 0], atol=1e-6)
    assert_allclose([plateau.end for plateau in found[:-1]], times, rtol=1e-4)
    middles = [(plateau.start + plateau.end) / 2 for plateau in found[:-1]]
    assert_allclose(linear.cosine_curve(covariance, w0, 0.01, middles), heights, atol=0.01)


@pytest.mark.parametrize(
    ("covariance", "heights", "times", "message"),
    [
        (DIAGONAL, [0.1, 0.1, 0.5], [1, 2, 3], "limit is ±0.408"),
        (DIAGONAL, [0.1, 0.1], [1, 2, 3], "2 heights; give 3"),
        (DIAGONAL, [0.1, 0.1, 0.1], [1, 3, 2], "increase"),
        (np.eye(2), [0.1, 0.1], [1, 2], "at least one zero"),
        (np.diag([1, 1, 0]), [0.1, 0.1], [1, 2], "distinct"),
        (COVARIANCE, [0.1, 0.1], [3000, 9000], "rounding erases"),
        (DIAGONAL, [0.1, 0.1, 0.1], [1e5, 2e5, 3e5], "rounding erases"),
    ],
)
def test_impossible_designs(covariance, heights, times, message):
    with pytest.raises(InputError, match=message):
        linear.design_weights(covariance, heights, 0.01, times)
