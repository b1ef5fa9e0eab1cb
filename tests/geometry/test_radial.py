import numpy as np
from scipy.stats import ortho_group

from phasescope.geometry.regression import radial_fit

POINTS = np.random.default_rng(0).normal(size=(600, 3))
ROTATION = ortho_group.rvs(3, random_state=0)


def test_a_planted_axis_is_found():
    fit = radial_fit(POINTS @ ROTATION + 5, np.sum(POINTS[:, :2] ** 2, axis=1))
    assert fit.r2 > 0.98
    assert abs(fit.frame[:, 2] @ ROTATION[2]) > 0.99


def test_a_linear_quantity_is_not_radial():
    assert radial_fit(POINTS @ ROTATION, POINTS[:, 0]).r2 < 0.1
