"""The fit's diagonalised likelihoods, against dense Gaussian ones."""

import numpy as np
import pytest
from scipy.fft import dst

from phasescope.transitions.model import AMPLITUDES, Fit, NullModel
from phasescope.transitions.path import bin_edges, pooled_medians
from phasescope.transitions.templates import Kind, Template, evaluate, trend_curves
from tests.transitions.signals import learning_curve, rise

TIMES = np.arange(40.0)


def dense_misfit(model, templates, setting):
    """What generalised least squares leaves of the moves, under their full covariance."""
    kind, amplitude = divmod(setting, len(AMPLITUDES))
    noise = model.scale[:, None] * dst(
        np.diag(model.weights[kind] ** -0.5), 1, axis=0, norm="ortho"
    )
    trend = AMPLITUDES[amplitude] * np.diff(trend_curves(TIMES))
    precision = np.linalg.inv(noise @ noise.T + trend.T @ trend)
    design = np.diff(evaluate(TIMES, templates)).T
    moves = np.diff(model.points, axis=0) / model.unit
    sizes = np.linalg.solve(design.T @ precision @ design, design.T @ precision @ moves)
    left = moves - design @ sizes
    return np.diag(left.T @ precision @ left) + model.least_misfit[setting]


@pytest.mark.parametrize("setting", [0, 15, 40])
@pytest.mark.parametrize("known", [[], [Template(Kind.SPIKE, 10.5, 1.5)]])
def test_the_gain_of_a_template_is_the_likelihood_ratio(setting, known):
    points = [learning_curve(TIMES, seed) + 0.1 * seed * rise(TIMES, 25) for seed in range(3)]
    model = NullModel(TIMES, np.transpose(points), np.full(40, 1e-3))
    candidates = [Template(Kind.STEP, 25, 1), Template(Kind.STEP, 14.5, 0.05)]
    without = dense_misfit(model, known, setting)
    withs = np.array([dense_misfit(model, [*known, added], setting) for added in candidates])
    freedom = len(TIMES) - len(known) - 2
    gains = Fit(model, known).scan(model.coefficients(candidates), np.full(3, setting))
    np.testing.assert_allclose(gains, freedom / 2 * np.log(without / withs).sum(axis=1), rtol=1e-4)


@pytest.mark.parametrize("count", [12, 257, 5000])
def test_bins_cover_the_run_and_hold_its_medians(count):
    edges, values = bin_edges(count), np.random.default_rng(0).normal(size=(count, 2))
    assert (edges[0], edges[1], edges[-1]) == (0, 1, count)
    plain = [np.median(block, axis=0) for block in np.split(values, edges[1:-1])]
    np.testing.assert_allclose(pooled_medians(values, edges), plain)
