"""Each metric against its definition, written out slowly, or against scikit-learn."""

from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from scipy.linalg import eigh, orthogonal_procrustes
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist
from scipy.stats import entropy, ortho_group
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from sklearn.preprocessing import PolynomialFeatures

from phasescope import geometry
from phasescope.geometry.regression import SHRINKAGE
from phasescope.geometry.spectrum import (
    centre,
    components_from_gram,
    effective_rank_from_gram,
    smaller_gram,
)
from phasescope.geometry.sphere import unit_rows
from phasescope.geometry.views import RIDGE

SHAPES = [(60, 1), (200, 3), (90, 20), (30, 50)]


@pytest.fixture(params=SHAPES, ids=str)
def z(request):
    rows, width = request.param
    random = np.random.default_rng(rows)
    return random.normal(size=(rows, width)) * random.uniform(0.2, 3, width) + 1


@pytest.fixture
def groups(z):
    """Codes with gaps, and groups of unequal sizes down to one."""
    return 3 * np.random.default_rng(1).integers(len(z) // 3, size=len(z))


def unit(z):
    return z / np.linalg.norm(z, axis=1, keepdims=True)


def test_principal_components_are_those_of_the_svd(z):
    scores, values = components_from_gram(centre(z), smaller_gram(centre(z)))
    expected = np.linalg.svd(z - z.mean(axis=0), compute_uv=False)[: len(z) - 1]
    np.testing.assert_allclose(values, expected, rtol=1e-8)
    np.testing.assert_allclose(cdist(scores, scores), cdist(z, z), atol=1e-8)


def test_effective_rank_is_the_perplexity_of_the_singular_values(z):
    expected = np.exp(entropy(np.linalg.svd(z, compute_uv=False)))
    assert effective_rank(z) == pytest.approx(expected)


def test_effective_rank_counts_the_directions_in_use():
    assert effective_rank(np.eye(40, dtype=np.float32)[:7]) == pytest.approx(7)
    assert effective_rank(np.ones((50, 40), dtype=np.float32)) == pytest.approx(1)
    assert effective_rank(np.zeros((5, 4))) == 0


@pytest.mark.parametrize("width", [1, 3, 8])
@pytest.mark.parametrize(("degree", "r2"), [(1, geometry.linear_r2), (2, geometry.quadratic_r2)])
def test_r2_equals_scikit_learns(width, degree, r2):
    random = np.random.default_rng(width)
    z = random.normal(size=(300, width)) + 2
    features = PolynomialFeatures(degree).fit_transform(z)
    for y in (z[:, 0] ** 2 + random.normal(size=300), geometry.on_circle(z[:, -1])):
        fitted = LinearRegression().fit(features, y).predict(features)
        assert r2(z, y) == pytest.approx(r2_score(y, fitted, multioutput="variance_weighted"))


def test_r2_ignores_repeated_constant_and_tiny_columns():
    z = np.random.default_rng(0).normal(size=(100, 2))
    y = z[:, 0] ** 3 + z[:, 1]
    padded = np.column_stack([z * [1, 1e-9], z[:, 0], np.ones(100)])
    assert geometry.linear_r2(padded, y) == pytest.approx(geometry.linear_r2(z, y))
    assert geometry.linear_r2(np.ones((100, 3)), y) == 0
    assert np.isnan(geometry.linear_r2(z, np.full(100, 0.1)))


def test_alignment_is_the_mean_over_listed_pairs(z, groups):
    u = unit(z)
    pairs = [(i, j) for i, j in combinations(range(len(z)), 2) if groups[i] == groups[j]]
    expected = np.mean([np.sum((u[i] - u[j]) ** 2) for i, j in pairs])
    assert geometry.alignment(z, groups) == pytest.approx(expected)


def test_uniformity_is_the_log_mean_over_listed_pairs(z):
    u = np.vstack([unit(z), np.zeros(z.shape[1])])
    kernel = [np.exp(-2 * np.sum((a - b) ** 2)) for a, b in combinations(u, 2)]
    with_zero_row = np.vstack([z, np.zeros(z.shape[1])])
    assert geometry.uniformity(with_zero_row) == pytest.approx(np.log(np.mean(kernel)))


def test_lidar_follows_the_generalised_eigenvalues(z, groups):
    means = {group: z[groups == group].mean(axis=0) for group in set(groups)}
    between = np.atleast_2d(np.cov(np.array(list(means.values())).T))
    residuals = [row - means[group] for row, group in zip(z, groups, strict=True)]
    within = np.mean([np.outer(residual, residual) for residual in residuals], axis=0)
    within += RIDGE * z.var(axis=0).mean() * np.eye(z.shape[1])
    expected = np.exp(entropy(eigh(between, within, eigvals_only=True).clip(0)))
    assert geometry.lidar(z, groups) == pytest.approx(expected)


@pytest.mark.parametrize("offset", [0, 1e6])
def test_nearest_equals_a_full_sort(z, groups, offset):
    queries = np.arange(len(z))[::-1]
    distances = cdist(z[queries], z)
    distances[groups[queries, None] == groups] = np.inf
    found = geometry.nearest(z + offset, queries, 5, groups)
    np.testing.assert_array_equal(found.rows, np.argsort(distances, axis=1)[:, :5])
    np.testing.assert_allclose(found.distances, np.sort(distances, axis=1)[:, :5], atol=1e-8)


def test_intrinsic_dimension_follows_its_formula(z):
    radii = np.sort(cdist(z, z), axis=1)[:, 1:7]
    expected = 1 / np.mean([np.log(r[-1] / r[j]) for r in radii for j in range(5)])
    found = geometry.nearest(z, np.arange(len(z)), 6)
    assert geometry.intrinsic_dimension(found.distances) == pytest.approx(expected)


@pytest.mark.parametrize("dimension", [1, 2, 4])
def test_intrinsic_dimension_finds_a_sphere_in_a_wide_space(dimension):
    sphere = unit(np.random.default_rng(0).normal(size=(2000, dimension + 1)))
    z = sphere @ ortho_group.rvs(32, random_state=0)[: dimension + 1]
    found = geometry.nearest(z, np.arange(500), 10)
    assert geometry.intrinsic_dimension(found.distances) == pytest.approx(dimension, rel=0.08)


def test_knn_accuracy_equals_counted_votes():
    random = np.random.default_rng(0)
    votes, truth = random.integers(4, size=(300, 6)), random.integers(5, size=300)
    elected = [Counter(row).most_common(1)[0][0] for row in votes.tolist()]
    assert geometry.knn_accuracy(votes, truth) == np.mean(elected == truth)


def test_neighbour_overlap_equals_set_intersections():
    random = np.random.default_rng(0)
    first, second = np.argsort(random.random((2, 40, 20)), axis=2)[:, :, :8]
    shared = [len(set(a) & set(b)) / 8 for a, b in zip(first, second, strict=True)]
    assert geometry.neighbour_overlap(first, second) == pytest.approx(np.mean(shared))


def test_cka_equals_the_ratio_of_hsics(z):
    other = np.tanh(z @ np.random.default_rng(0).normal(size=(z.shape[1], 4)))
    centring = np.eye(len(z)) - 1 / len(z)

    def hsic(a, b):
        return np.trace(a @ a.T @ centring @ b @ b.T @ centring)

    expected = hsic(z, other) / np.sqrt(hsic(z, z) * hsic(other, other))
    assert geometry.cka(z, other) == pytest.approx(expected)


def test_displacements_are_the_residuals_of_procrustes(z):
    other = 5 * np.tanh(z)[:, ::-1]
    a, b = ((x - x.mean(axis=0)) / np.sqrt(x.var(axis=0).sum()) for x in (z, other))
    expected = np.linalg.norm(a @ orthogonal_procrustes(a, b)[0] - b, axis=1)
    np.testing.assert_allclose(geometry.displacements(z, other), expected, atol=1e-7)


def test_linear_probe_equals_scikit_learns_discriminant():
    random = np.random.default_rng(0)
    codes = random.choice([0, 2, 3, 7], size=600, p=[0.5, 0.3, 0.15, 0.05])
    z = random.normal(size=(600, 6)) + random.normal(size=(8, 6))[codes] / 2 + 10
    fold = np.arange(600) % 2 == 0
    model = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=SHRINKAGE)
    scores = [model.fit(z[f], codes[f]).score(z[~f], codes[~f]) for f in (fold, ~fold)]
    assert 0.6 < np.mean(scores) < 0.9
    assert geometry.linear_probe_accuracy(z, codes, fold) == pytest.approx(np.mean(scores))


def test_the_widest_gap_is_the_longest_edge_of_the_spanning_tree(z):
    tree = minimum_spanning_tree(cdist(z, z) / geometry.radius(z))
    assert geometry.persistence(z).gap == pytest.approx(tree.max(), rel=1e-5)


def test_a_polygons_loop_lives_from_its_side_to_its_inscribed_triangle():
    polygon = 7 * geometry.on_circle(np.arange(30) * 2 * np.pi / 30)
    expected = np.sqrt(3) - 2 * np.sin(np.pi / 30)
    assert geometry.persistence(polygon).loop == pytest.approx(expected, rel=1e-5)
    assert geometry.persistence(np.arange(30.0)[:, None]).loop == 0


def effective_rank(z):
    return effective_rank_from_gram(smaller_gram(z))


@pytest.mark.parametrize(("dtype", "extreme"), [(np.float32, 1e30), (np.float64, 1e200)])
def test_rows_of_any_size_come_to_length_one_side_by_side(z, dtype, extreme):
    sizes = np.resize([1, extreme, 1 / extreme, 0], (len(z), 1))
    given = (z * sizes).astype(dtype)
    kept, found = given.copy(), unit_rows(given)
    assert found.dtype == dtype
    assert found == pytest.approx(unit(z) * (sizes > 0), abs=1e-6)
    np.testing.assert_array_equal(found[::4], unit_rows(given[::4]))
    np.testing.assert_array_equal(given, kept)
    unit_rows(given, out=given)
    np.testing.assert_array_equal(given, found)
