import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

from phasescope.geometry.clusters import directions
from phasescope.geometry.polyhedra import corners_of, nearest_polyhedron

AT_REST = {
    3: "triangle",
    4: "tetrahedron",
    5: "triangular bipyramid",
    6: "octahedron",
    7: "pentagonal bipyramid",
    8: "square antiprism",
    9: "triaugmented triangular prism",
    10: "gyroelongated square bipyramid",
    12: "icosahedron",
}


@pytest.mark.parametrize("count", AT_REST)
def test_charges_come_to_rest_in_the_named_figure(count):
    def energy(flat):
        return (1 / pdist(directions(flat.reshape(-1, 3)))).sum()

    rest = minimize(energy, np.random.default_rng(0).normal(size=3 * count)).x
    match = nearest_polyhedron(directions(rest.reshape(-1, 3)))
    assert match.name == AT_REST[count]
    assert match.error < 0.5


@pytest.mark.parametrize("name", [*AT_REST.values(), "square pyramid", "cube"])
def test_a_shaken_figure_is_found_in_any_order_and_orientation(name):
    rng = np.random.default_rng(1)
    corners = corners_of(name)
    shaken = directions(corners + 0.05 * rng.normal(size=corners.shape))
    shake = np.degrees(np.sqrt(np.mean(np.arccos((corners * shaken).sum(axis=1)) ** 2)))
    match = nearest_polyhedron(Rotation.from_rotvec([1, 2, 3]).apply(rng.permutation(-shaken)))
    assert match.name == name
    assert shake / 3 < match.error <= shake


@pytest.mark.parametrize("count", [4, 5, 6, 10])
def test_random_directions_get_no_name(count):
    draws = np.random.default_rng(2).normal(size=(50, count, 3))
    assert sum(nearest_polyhedron(directions(points)).fits for points in draws) <= 1


def test_coinciding_means_fit_nothing_and_eleven_have_no_figure():
    assert not nearest_polyhedron(directions(np.ones((4, 3)))).fits
    assert nearest_polyhedron(directions(np.ones((11, 3)))) is None
