import numpy as np
import pytest

from phasescope.training.data import pendulum

SHARES = np.linspace(0, 1, 20)


def test_energy_drifts_less_than_one_part_in_ten_thousand():
    starts = pendulum.draw_starts(200, np.random.default_rng(0))
    states = pendulum.simulate(starts, 3 * pendulum.SLOW_PERIOD, SHARES)
    assert np.abs(pendulum.energy(states) - pendulum.energy(starts)[:, None]).max() < 1e-4
    assert np.abs(states[..., 0::2]).max() <= np.pi
    assert np.ptp(states, axis=1).min() > 1e-2


def test_each_pendulum_follows_its_own_clock():
    starts = pendulum.draw_starts(3, np.random.default_rng(1))
    durations = np.array([0.5, 1.0, 2.0])
    together = pendulum.simulate(starts, durations, SHARES)
    for start, duration, states in zip(starts, durations, together, strict=True):
        alone = pendulum.simulate(start[None], duration, SHARES)[0]
        np.testing.assert_allclose(states, alone, atol=1e-6)


def test_small_swings_conserve_both_mode_energies():
    starts = 1e-3 * pendulum.draw_starts(50, np.random.default_rng(2))
    states = pendulum.simulate(starts, 10.0, SHARES)
    slow, fast = pendulum.mode_energies(states)
    np.testing.assert_allclose(slow + fast, pendulum.energy(states) + 3, rtol=1e-3)
    assert (np.ptp(fast, axis=1) < 1e-2 * (slow + fast)[:, 0]).all()


def test_the_slow_mode_returns_after_the_slow_period():
    start = 1e-3 * np.array([[1, 0, np.sqrt(2), 0]])
    half, whole = pendulum.simulate(start, pendulum.SLOW_PERIOD, np.array([0.5, 1]))[0]
    np.testing.assert_allclose([-half, whole], [start[0]] * 2, atol=1e-7)
    assert pendulum.mode_energies(start)[1] == pytest.approx(0)
