import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist

from phasescope import linear
from tests.linear.reference import COVARIANCE, MATRIX, VECTOR, random_problem


def test_golden_losses():
    assert linear.one_negative_loss(COVARIANCE, MATRIX) == pytest.approx(-5.75)
    assert linear.many_negatives_loss(COVARIANCE, MATRIX) == pytest.approx(0.73876588, abs=1e-8)
    assert linear.many_negatives_loss(COVARIANCE, VECTOR) == pytest.approx(1.93745360, abs=1e-8)


@pytest.mark.parametrize("outputs", [1, 2, None])
@pytest.mark.parametrize(
    ("loss", "gradient"),
    [
        (linear.one_negative_loss, linear.one_negative_gradient),
        (linear.many_negatives_loss, linear.many_negatives_gradient),
    ],
)
def test_gradients_match_finite_differences(loss, gradient, outputs):
    covariance, weights = random_problem(1, outputs)
    numeric = approx_fprime(weights.ravel(), lambda w: loss(covariance, w.reshape(weights.shape)))
    assert_allclose(gradient(covariance, weights), numeric.reshape(weights.shape), atol=1e-5)


def test_losses_are_the_means_of_sampled_ones():
    rng = np.random.default_rng(0)
    weights = MATRIX / 3
    anchors, negatives = rng.normal(size=(2, 3000, 3)) @ weights
    attraction = np.mean(np.sum((np.array([[1, 1, 0], [0, 1, 1]]) @ weights) ** 2, axis=1)) / 2
    logits = -cdist(anchors, negatives, "sqeuclidean") / 2
    one = attraction + logits.mean()
    many = attraction + np.log(np.exp(logits).mean(axis=1)).mean()
    assert linear.one_negative_loss(COVARIANCE, weights) == pytest.approx(one, abs=0.04)
    assert linear.many_negatives_loss(COVARIANCE, weights) == pytest.approx(many, abs=0.02)
