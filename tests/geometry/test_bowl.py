from dataclasses import astuple

import numpy as np
import pytest
from scipy.stats import ortho_group

from phasescope.geometry.bowl import Shape, measure_bowl
from phasescope.training.data.kepler import Orbits

RNG = np.random.default_rng(0)
ORBITS = Orbits.sample(1000, RNG)
H, L, PHI = ORBITS.energy, ORBITS.momentum, ORBITS.orientation
STATES = ORBITS.states(RNG.uniform(size=(1000, 1)))[:, 0]
RADIUS = ORBITS.eccentricity / -H / 3
SHELL = np.sqrt(1 - L**2)

PLANTED = {
    Shape.DISK: np.column_stack([STATES[:, :2], np.tanh(STATES[:, 2])]),
    Shape.BOWL: np.column_stack([RADIUS * np.cos(PHI), RADIUS * np.sin(PHI), L]),
    Shape.FIGURE_EIGHT: np.column_stack([RADIUS * np.cos(PHI), RADIUS * np.sin(2 * PHI) / 2, L]),
    Shape.FLAT: np.column_stack([(1.2 - L) * np.cos(PHI), (1.2 - L) * np.sin(PHI), 0 * L]),
    Shape.THIN: np.column_stack([SHELL * np.cos(PHI), SHELL * np.sin(PHI), L]),
}


@pytest.mark.parametrize("shape", Shape)
def test_each_planted_shape_is_named_through_noise_and_any_similarity(shape):
    z = PLANTED[shape] + np.random.default_rng(1).normal(0, 0.03, (1000, 3))
    moved = 40 * z @ ortho_group.rvs(3, random_state=2) + 7
    measures = measure_bowl(z, H, L, PHI)
    assert measures.shape == shape
    np.testing.assert_allclose(
        astuple(measure_bowl(moved, H, L, PHI)), astuple(measures), atol=1e-6
    )


def test_a_collapsed_embedding_shows_nothing():
    assert measure_bowl(np.ones((1000, 3)), H, L, PHI).momentum_r2 == 0
