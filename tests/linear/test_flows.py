from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

from phasescope import InputError, linear
from tests.linear.reference import (
    COVARIANCE,
    MATRIX,
    TARGET,
    VECTOR,
    integrate,
    plain_cosine,
    random_problem,
)

TIMES = np.linspace(0, 3, 7)


def test_golden_flows():
    losses = linear.loss_curve(COVARIANCE, MATRIX, 0.5, [0, 1, 4])
    assert_allclose(losses, [-5.75, -32.01296642, -9705.768373], rtol=1e-9)
    matrix = linear.one_negative_flow(COVARIANCE, MATRIX, 0.5, 1)
    assert_allclose(matrix[0], [2.24019636, 3.87911090, 0.53968364], atol=1e-8)
    vector = linear.many_negatives_flow(COVARIANCE, VECTOR, 0.5, 1)
    assert_allclose(vector, [0.52457760, 1.30718199, -0.38388611], atol=1e-8)
    cosines = linear.supervised_cosine_curve(TARGET, -MATRIX, 0.5, [0, 1, 4])
    assert_allclose(cosines, [-0.38490018, 0.54957920, 0.99954425], atol=1e-8)


@pytest.mark.parametrize("outputs", [1, 2, None])
@pytest.mark.parametrize("seed", range(5))
def test_flows_match_integration(seed, outputs):
    covariance, w0 = random_problem(seed, outputs)
    problem = (covariance, w0, 0.3, TIMES)

    path = integrate(partial(linear.one_negative_gradient, covariance), w0, 0.3, TIMES)
    assert_allclose(linear.one_negative_flow(*problem), path, atol=1e-8)
    assert_allclose(
        linear.flow_direction(*problem), [w / np.linalg.norm(w) for w in path], atol=1e-8
    )
    losses = [linear.one_negative_loss(covariance, w) for w in path]
    assert_allclose(linear.loss_curve(*problem), losses, rtol=1e-8)

    path = integrate(partial(linear.many_negatives_gradient, covariance), w0, 0.3, TIMES)
    assert_allclose(linear.many_negatives_flow(*problem), path, atol=1e-8)


@pytest.mark.parametrize("seed", range(5))
def test_supervised_flow_matches_integration_and_its_cosine_rises(seed):
    target, w0 = np.random.default_rng(seed).normal(size=(2, 4, 4))
    path = integrate(lambda w: 2 * (w - target), w0, 0.3, TIMES)
    assert_allclose(linear.supervised_flow(target, w0, 0.3, TIMES), path, atol=1e-9)
    cosines = linear.supervised_cosine_curve(target, w0, 0.3, [*TIMES, np.inf])
    assert_allclose(cosines, [*(plain_cosine(w, target) for w in path), 1], atol=1e-9)
    assert (np.diff(cosines) > 0).all()


def test_supervised_cosine_jumps_from_an_opposite_start():
    jump = np.log(3)
    cosines = linear.supervised_cosine_curve(TARGET, -2 * TARGET, 0.5, [jump - 1e-6, jump + 1e-6])
    assert_allclose(cosines, [-1, 1])


def test_length_of_a_vector_under_many_negatives_has_three_fates():
    def squared_length(smallest):
        w = linear.many_negatives_flow(np.diag([4, smallest]), [1, 1], 0.5, 1e6)
        return w @ w

    assert squared_length(0) == pytest.approx(2 * 0.5 * 1e6, rel=1e-3)
    assert squared_length(0.75) == pytest.approx((1 + np.sqrt(1 + 4 * 0.75)) / (2 * 0.75) - 1)
    assert squared_length(2.5) == 0


@pytest.mark.parametrize("w0", [VECTOR, MATRIX])
def test_times_may_come_in_any_order_and_repeat(w0):
    ordered = linear.many_negatives_flow(COVARIANCE, w0, 0.5, [0, 1, 2])
    assert_allclose(
        linear.many_negatives_flow(COVARIANCE, w0, 0.5, [2, 0, 2, 1]), ordered[[2, 0, 2, 1]]
    )
    assert_allclose(linear.many_negatives_flow(COVARIANCE, w0, 0.5, 0), w0, atol=1e-14)


def test_late_times_give_limits_or_say_what_to_use():
    assert linear.loss_curve(COVARIANCE, MATRIX, 0.5, 1e9) == -np.inf
    assert linear.loss_curve(np.diag([3, 2]), [1, 1], 0.5, np.inf) == 0
    direction = linear.flow_direction(COVARIANCE, VECTOR, 0.5, np.inf)
    assert_allclose(direction, np.array([-1, 1, -1]) / np.sqrt(3))
    with pytest.raises(InputError, match="flow_direction"):
        linear.one_negative_flow(COVARIANCE, MATRIX, 0.5, 1e9)
    with pytest.raises(InputError, match="at most"):
        linear.many_negatives_flow(COVARIANCE, VECTOR, 0.5, np.inf)
