from functools import partial

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.stats import ortho_group

from phasescope import InputError, linear
from tests.linear.reference import (
    COVARIANCE,
    DIAGONAL,
    MATRIX,
    STAIRCASE,
    VECTOR,
    integrate,
    plain_cosine,
    random_problem,
)

TIMES = np.linspace(0, 3, 7)


def test_golden_cosines():
    matrix = linear.cosine_curve(COVARIANCE, MATRIX, 0.5, [0, 1, 4])
    assert_allclose(matrix, [0.33333333, 0.13866521, -0.05972126], atol=1e-8)
    vector = linear.cosine_curve(COVARIANCE, VECTOR, 0.5, [0, 1, 4])
    assert_allclose(vector, [0.80622577, 0.70255246, 0.24486591], atol=1e-8)
    staircase = linear.cosine_curve(DIAGONAL, STAIRCASE, 0.01, [0, 450, 1400, 2300, 3500, 1e9])
    assert_allclose(staircase, [0.565702, 0.567118, 0.171253, 0.409866, 0.000257, 0], atol=1e-6)


@pytest.mark.parametrize("seed", range(10))
def test_matrix_cosine_matches_integration(seed):
    covariance, w0 = random_problem(seed)
    path = integrate(partial(linear.one_negative_gradient, covariance), w0, 0.3, TIMES)
    expected = [plain_cosine(w, linear.factor(covariance)) for w in path]
    assert_allclose(linear.cosine_curve(covariance, w0, 0.3, TIMES), expected, atol=1e-9)


@pytest.mark.parametrize("gradient", [linear.one_negative_gradient, linear.many_negatives_gradient])
@pytest.mark.parametrize("seed", range(5))
def test_vector_cosine_matches_integration_of_either_loss_and_never_rises(seed, gradient):
    covariance, w0 = random_problem(seed, outputs=1)
    path = integrate(partial(gradient, covariance), w0, 0.3, TIMES)
    expected = [np.sqrt(w @ covariance @ w / (w @ w) / np.trace(covariance)) for w in path]
    cosines = linear.cosine_curve(covariance, w0, 0.3, TIMES)
    assert_allclose(cosines, expected, atol=1e-8)
    assert (np.diff(cosines) <= 0).all()


@pytest.mark.parametrize("scale", [1e-250, 1, 1e250])
def test_no_overflow_at_any_time_or_size(scale):
    cosines = linear.cosine_curve(DIAGONAL, scale * STAIRCASE, 10.0, [1.4, 1e9, 1e308, np.inf])
    assert_allclose(cosines, [0.171253, 0, 0, 0], atol=1e-6)


def test_without_a_part_in_the_null_space_the_limit_is_not_zero():
    w0 = STAIRCASE * [[1], [1], [1], [0]]
    assert linear.cosine_curve(DIAGONAL, w0, 0.01, 1e9) == pytest.approx(0.408248, abs=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_rounding_neither_makes_a_mode_nor_splits_one(seed):
    rotation = ortho_group.rvs(4, random_state=seed)
    covariance = rotation @ np.diag([3, 1, 1, 0]) @ rotation.T
    w0 = rotation[:, :3] @ np.random.default_rng(seed).normal(size=(3, 4))
    slowest = rotation[:, 1:3] @ rotation[:, 1:3].T @ w0
    limit = plain_cosine(slowest, linear.factor(covariance))
    assert linear.cosine_curve(covariance, w0, 1, 1e30) == pytest.approx(limit)


def test_takes_lists_tensors_and_columns():
    expected = linear.cosine_curve(COVARIANCE, VECTOR, 0.5, [0, 1])
    column = torch.tensor(VECTOR[:, None], requires_grad=True)
    assert_allclose(linear.cosine_curve(COVARIANCE.tolist(), column, 0.5, range(2)), expected)
    assert linear.cosine(COVARIANCE, VECTOR) == pytest.approx(expected[0])
    assert linear.cosine_curve(COVARIANCE, VECTOR, 0.5, []).shape == (0,)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"w0": np.zeros(3)}, "all zero"),
        ({"w0": np.ones(4)}, "4 rows; give 3"),
        ({"w0": np.ones((3, 2))}, "1 or 3 columns"),
        ({"covariance": np.zeros((3, 3))}, "no augmentation"),
        ({"beta": -1}, "not -1"),
        ({"beta": "fast"}, "not 'fast'"),
        ({"times": [0, -2]}, "not -2"),
        ({"times": np.nan}, "not nan"),
    ],
)
def test_bad_input(change, message):
    arguments = {"covariance": COVARIANCE, "w0": MATRIX, "beta": 0.5, "times": [1]} | change
    with pytest.raises(InputError, match=message):
        linear.cosine_curve(**arguments)
