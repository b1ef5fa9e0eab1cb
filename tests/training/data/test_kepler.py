import numpy as np
from scipy.integrate import solve_ivp

from phasescope.training.data.kepler import Orbits, window_phases


def test_the_conserved_quantities_come_back_from_the_states():
    rng = np.random.default_rng(0)
    orbits = Orbits.sample(5000, rng)
    orbits.momentum[:3] = [1e-4, 1e-3, 0.999]  # The first has an eccentricity within 1e-8 of 1.
    for states in orbits.states(window_phases(5000, 4, 1.0, rng)).swapaxes(0, 1):
        found = Orbits.through(states)
        np.testing.assert_allclose(found.energy, orbits.energy, atol=1e-8)
        np.testing.assert_allclose(found.momentum, orbits.momentum, atol=1e-10)
        np.testing.assert_allclose(
            np.exp(1j * (found.orientation - orbits.orientation)), 1, atol=1e-8
        )


def test_states_follow_newtons_law_in_time():
    orbit = Orbits(np.array([-0.3]), np.array([0.6]), np.array([2.0]))
    phases = np.linspace(0.3, 1.6, 9)
    times = phases * 2 * np.pi * (0.5 / 0.3) ** 1.5
    states = orbit.states(phases[None])[0]

    def gravity(_, s):
        return [*s[2:], *(-s[:2] / np.hypot(*s[:2]) ** 3)]

    path = solve_ivp(gravity, times[[0, -1]], states[0], t_eval=times, rtol=1e-11, atol=1e-11)
    np.testing.assert_allclose(states, path.y.T, atol=1e-6)


def test_a_window_spans_alpha_and_starts_anywhere():
    phases = window_phases(2000, 10, 0.07, np.random.default_rng(0))
    assert 0.069 < np.ptp(phases, axis=1).max() <= 0.07
    assert np.histogram(phases[:, 0] % 1, bins=4)[0].min() > 400
