import numpy as np
import pytest
from sklearn.cluster import DBSCAN

from phasescope.core.errors import InputError
from phasescope.geometry import dbscan as edges
from phasescope.geometry.clusters import directions
from phasescope.geometry.dbscan import dbscan_labels

RADII = [0.21, 0.013, 0.047, 0.11, 0.047]


def blobs(rng, width, spread, rows=300):
    centres = directions(rng.normal(size=(6, width)))[rng.integers(6, size=rows)]
    return centres + spread * rng.normal(size=(rows, width)) * rng.exponential(size=(rows, 1))


SPHERES = {
    "blobs": lambda rng: blobs(rng, 3, 0.05),
    "uniform": lambda rng: rng.normal(size=(300, 3)),
    "copies": lambda rng: blobs(rng, 3, 0.05, 90)[rng.integers(90, size=300)],
    "near copies": lambda rng: blobs(rng, 3, 1e-9),
    "great circle": lambda rng: rng.normal(size=(150, 3)) * [1, 1, 0],
    "one cap": lambda rng: rng.normal([0, 0, 5], size=(200, 3)),
    "one point": lambda rng: np.ones((20, 3)),
}


def assert_as_scikit_learn(points, radii, min_samples):
    expected = [DBSCAN(eps, min_samples=min_samples).fit_predict(points) for eps in radii]
    np.testing.assert_array_equal(dbscan_labels(points, radii, min_samples), expected)


@pytest.mark.parametrize("shape", SPHERES)
@pytest.mark.parametrize("min_samples", [1, 2, 5, 10])
def test_the_hull_suffices_on_the_sphere(shape, min_samples, monkeypatch):
    monkeypatch.setattr(edges, "HULL_COST", -np.inf)
    monkeypatch.delattr(edges, "_pairs_by_tree")
    points = directions(SPHERES[shape](np.random.default_rng(min_samples)))
    assert_as_scikit_learn(points.astype(np.float32), RADII, min_samples)


@pytest.mark.parametrize("width", [1, 2, 3, 8, 40])
@pytest.mark.parametrize("min_samples", [1, 5, 12])
def test_any_points_in_many_batches(width, min_samples, monkeypatch):
    monkeypatch.setattr(edges, "PAIRS_IN_A_BATCH", 3000)
    points = 100 + blobs(np.random.default_rng(width), width, 0.04 / np.sqrt(width))
    assert_as_scikit_learn(points, RADII, min_samples)


@pytest.mark.parametrize("width", [2, 20])
def test_a_lattice_has_distances_equal_to_the_radius_and_border_ties(width):
    points = np.pad(np.random.default_rng(0).integers(14, size=(130, 2)), [(0, 0), (0, width - 2)])
    assert_as_scikit_learn(points, [1, 2, 3], 4)


@pytest.mark.parametrize("rows", [1, 4, 5])
def test_very_few_points(rows):
    assert_as_scikit_learn(np.eye(rows), [0.5, 2.0], 5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[0.0, np.nan]], [1]), "row 0"),
        (([[0.0]], []), "positive radii"),
        (([[0.0]], [0.1, -1]), "-1"),
        (([[0.0]], ["wide"]), "wide"),
        (([[0.0]], [1], 0), "not 0"),
        (([[0.0]], [1], 2.5), "not 2.5"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        dbscan_labels(*arguments)
