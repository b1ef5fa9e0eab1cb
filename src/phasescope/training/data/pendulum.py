"""The double pendulum: point masses on rigid rods, with m = l = g = 1.

A state is (θ₁, ω₁, θ₂, ω₂), with both angles measured from the downward vertical.
"""

import numpy as np

from phasescope.core.arrays import Floats

ROOT_TWO = np.sqrt(2.0)
# The longer period of small swings. Chaotic motion has no period, so α is a share of this one.
SLOW_PERIOD = float(2 * np.pi / np.sqrt(2 - ROOT_TWO))
# Below this energy the motion is close to two independent modes; at rest the energy is −3.
LOW_ENERGY = -1.5
# The solver bounds the mean error over a batch, so this leaves room for its wildest member.
TOLERANCE = 1e-9
# The solver reports all pendulums at the same times, so a window's states are drawn from a grid.
_TIMES_IN_A_WINDOW = 256


def draw_starts(count: int, rng: np.random.Generator) -> Floats:
    """count×4 states with θ ~ U(−π, π) and ω ~ N(0, 0.5²)."""
    states = np.empty((count, 4))
    states[:, 0::2] = rng.uniform(-np.pi, np.pi, (count, 2))
    states[:, 1::2] = rng.normal(0, 0.5, (count, 2))
    return states


def windows(starts: Floats, states: int, alpha: float, rng: np.random.Generator) -> Floats:
    """N×states×4, uniform over α slow periods from a random moment of each pendulum's first one."""
    delays = rng.uniform(0, SLOW_PERIOD, len(starts))
    first = simulate(starts, delays, np.ones(1))[:, 0]
    grid = simulate(first, alpha * SLOW_PERIOD, np.linspace(0, 1, _TIMES_IN_A_WINDOW))
    times = rng.integers(_TIMES_IN_A_WINDOW, size=(len(starts), states, 1))
    return np.take_along_axis(grid, times, axis=1)


def simulate(starts: Floats, durations: Floats | float, shares: Floats) -> Floats:
    """N×S×4 states: pendulum i at the times `durations[i] * shares`, angles wrapped to ±π.

    `shares` increase within [0, 1]. Each pendulum's clock is scaled by its own duration, so one
    call of the solver moves them all.
    """
    from scipy.integrate import solve_ivp

    def rates(_: float, flat: Floats) -> Floats:
        return (durations * _rates(flat.reshape(4, -1))).ravel()

    solution = solve_ivp(
        rates, (0, 1), starts.T.ravel(), "DOP853", shares, rtol=TOLERANCE, atol=TOLERANCE
    )
    states = solution.y.reshape(4, len(starts), -1).transpose(1, 2, 0).copy()
    states[..., 0::2] = (states[..., 0::2] + np.pi) % (2 * np.pi) - np.pi
    return states


def _rates(state: Floats) -> Floats:
    """Lagrange's equations, solved for the accelerations. 4×N in and out."""
    theta1, omega1, theta2, omega2 = state
    sin, cos = np.sin(theta1 - theta2), np.cos(theta1 - theta2)
    torque1 = -(omega2**2) * sin - 2 * np.sin(theta1)
    torque2 = omega1**2 * sin - np.sin(theta2)
    determinant = 2 - cos**2  # of the mass matrix [[2, cos], [cos, 1]]
    acceleration1 = (torque1 - cos * torque2) / determinant
    acceleration2 = (2 * torque2 - cos * torque1) / determinant
    return np.stack([omega1, acceleration1, omega2, acceleration2])


def energy(states: Floats) -> Floats:
    """E = ω₁² + ω₂²/2 + ω₁ω₂·cos(θ₁ − θ₂) − 2·cos θ₁ − cos θ₂, over the last axis."""
    theta1, omega1, theta2, omega2 = np.moveaxis(states, -1, 0)
    kinetic = omega1**2 + omega2**2 / 2 + omega1 * omega2 * np.cos(theta1 - theta2)
    return kinetic - 2 * np.cos(theta1) - np.cos(theta2)


def mode_energies(states: Floats) -> tuple[Floats, Floats]:
    """E₊ and E₋, the energies of the slow and the fast mode. In small swings they sum to E + 3.

    E± = (√2·θ₁ ± θ₂)²/4 + (2 ± √2)·(√2·ω₁ ± ω₂)²/8
    """
    theta1, omega1, theta2, omega2 = np.moveaxis(states, -1, 0)

    def of_mode(sign: int) -> Floats:
        angle, speed = ROOT_TWO * theta1 + sign * theta2, ROOT_TWO * omega1 + sign * omega2
        return angle**2 / 4 + (2 + sign * ROOT_TWO) * speed**2 / 8

    return of_mode(+1), of_mode(-1)
