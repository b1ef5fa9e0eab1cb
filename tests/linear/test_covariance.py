import numpy as np
import pytest
from numpy.testing import assert_allclose

from phasescope import InputError, linear
from tests.linear.reference import COVARIANCE, random_problem


def test_golden_factor():
    expected = np.sqrt(1.5) * np.array([[1, 0, 0], [1, 1, 0], [0, 1, 0]])
    assert_allclose(linear.factor(COVARIANCE), expected, atol=1e-14)


@pytest.mark.parametrize("seed", range(20))
def test_factor_of_a_singular_covariance(seed):
    covariance, _ = random_problem(seed)
    b = linear.factor(covariance)
    assert_allclose(b @ b.T, len(b) * covariance, atol=1e-12)
    assert not np.triu(b, 1).any()
    assert np.array_equal(np.diag(b) > 0, b.any(axis=0))
    assert b.any(axis=0).sum() == np.linalg.matrix_rank(covariance)


def test_a_zero_pivot_in_the_middle_leaves_its_column_empty():
    b = linear.factor([[1, 1, 0], [1, 1, 0], [0, 0, 4]])
    assert_allclose(b, np.sqrt(3) * np.array([[1, 0, 0], [1, 0, 0], [0, 0, 2]]), atol=1e-14)


def test_full_rank_gives_cholesky():
    covariance = COVARIANCE + np.eye(3)
    assert_allclose(linear.factor(covariance), np.linalg.cholesky(3 * covariance), atol=1e-14)


@pytest.mark.parametrize("seed", range(5))
def test_single_precision_rounding_is_not_taken_for_an_eigenvalue(seed):
    covariance, _ = random_problem(seed)
    rounded = linear.factor(covariance.astype(np.float32))
    assert_allclose(rounded, linear.factor(covariance), atol=1e-4)


@pytest.mark.parametrize(
    ("covariance", "message"),
    [
        ([[1, 0, 0], [0, 1, 0]], "square"),
        ([[1, 1], [0, 1]], "symmetric"),
        ([[1, 2], [2, 1]], "eigenvalue -1"),
        ([[1, 0], [0, np.nan]], "nan in row 1"),
        ([1, 2], "shape"),
    ],
)
def test_refuses_what_is_no_covariance(covariance, message):
    with pytest.raises(InputError, match=message):
        linear.factor(covariance)
