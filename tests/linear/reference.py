"""Problems with known answers, and flows found the slow way."""

import numpy as np
from scipy.integrate import solve_ivp

# d is uniform on (1, 1, 0) and (0, 1, 1).
COVARIANCE = np.array([[1, 1, 0], [1, 2, 1], [0, 1, 1]]) / 2
MATRIX = np.array([[1.0, 2, 0], [0, 1, -1], [1, 0, 1]])
VECTOR = np.array([1.0, 2, 0])
TARGET = np.array([[1.0, 0, 0], [-1, 0, 0], [1, 0, 0]])

# Four plateaus at β = 0.01.
DIAGONAL = np.diag([3.0, 2, 1, 0])
STAIRCASE = np.array([[0.8, 0, 0, 0.6], [0, 2.8e-5, 0, 9.6e-5], [0, 0, 1e-12, 0], [0, 0, 0, 1e-24]])


def random_problem(seed, outputs=None):
    """A singular covariance and weights: n×n, n×outputs, or a vector where outputs is 1."""
    rng = np.random.default_rng(seed)
    size = rng.integers(3, 7)
    shifts = rng.normal(size=(rng.integers(1, size), size))
    weights = rng.normal(size=size if outputs == 1 else (size, outputs or size))
    return shifts.T @ shifts / len(shifts), weights


def integrate(gradient, w0, beta, times):
    def velocity(_, flat):
        return -beta * gradient(flat.reshape(w0.shape)).ravel()

    solution = solve_ivp(
        velocity, (0, times[-1]), w0.ravel(), "DOP853", times, rtol=1e-11, atol=1e-13
    )
    return solution.y.T.reshape(len(times), *w0.shape)


def plain_cosine(a, b):
    return np.sum(a * b) / np.sqrt(np.sum(a * a) * np.sum(b * b))
