"""The fit's diagonalised likelihoods, against dense Gaussian ones."""

import numpy as np
import pytest
from scipy.fft import dct

from phasescope.transitions.model import AMPLITUDES, Fit, Series
from phasescope.transitions.shapes import Shape, columns
from tests.transitions.signals import learning_curve, rise

TIMES = np.arange(40.0)


def dense_residual(series, shapes, noise, amplitude):
    """What generalised least squares leaves, under the full T×T covariance of trend and noise."""
    whiten = series.weights[noise][:, None] * dct(np.diag(1 / series.scale), axis=0, norm="ortho")
    trend = AMPLITUDES[amplitude] * series.trend_curves
    precision = np.linalg.inv(np.linalg.inv(whiten.T @ whiten) + trend.T @ trend)
    design = np.vstack([columns(TIMES, shapes), np.ones(len(TIMES))]).T
    sizes = np.linalg.solve(design.T @ precision @ design, design.T @ precision @ series.points)
    left = series.points - design @ sizes
    return np.trace(left.T @ precision @ left)


@pytest.mark.parametrize("setting", [(0, 0), (2, 4), (9, 7)])
@pytest.mark.parametrize("known", [[], [Shape(10, 1.5, returns=True)]])
def test_the_gain_of_a_shape_is_the_likelihood_ratio(setting, known):
    points = [learning_curve(TIMES, seed) + 0.1 * seed * rise(TIMES, 25) for seed in range(3)]
    series = Series(TIMES, np.transpose(points), floor=1e-3)
    fit, candidates = Fit(series, known), [Shape(25, 1), Shape(14.5, 0.05)]
    without, *withs = (
        dense_residual(series, known + added, *setting) + series.least_residual
        for added in ([], candidates[:1], candidates[1:])
    )
    freedom = len(TIMES) - len(known) - 2
    expected = fit.directions * freedom / 2 * np.log(without / np.array(withs))
    np.testing.assert_allclose(fit.gains(series.shapes(candidates), setting), expected, rtol=1e-4)
