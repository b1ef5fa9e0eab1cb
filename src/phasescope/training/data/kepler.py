"""Bound orbits about a star with GM = 1. A state is (x, y, pₓ, p_y)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from phasescope.core.arrays import Floats

_MAX_NEWTON_STEPS = 100  # From π it takes about 40 where the eccentricity is nearest 1.


@dataclass(frozen=True)
class Orbits:
    """n orbits, each given by its three conserved quantities.

    Attributes:
        energy: H = |p|²/2 − 1/|r|, negative.
        momentum: L = r × p, from 0 to that of the circle, 1/√(−2H).
        orientation: φ₀, the direction of the nearest approach.
    """

    energy: Floats
    momentum: Floats
    orientation: Floats

    @classmethod
    def sample(cls, count: int, rng: np.random.Generator) -> Self:
        """Draw H, L and φ₀ uniformly from (−0.5, −0.25), (0, 1) and (0, 2π)."""
        return cls(
            energy=rng.uniform(-0.5, -0.25, count),
            momentum=rng.uniform(0, 1, count),
            orientation=rng.uniform(0, 2 * np.pi, count),
        )

    @classmethod
    def through(cls, states: Floats) -> Self:
        """The orbit that passes through each of n×4 states."""
        x, y, px, py = states.T
        radius, momentum = np.hypot(x, y), x * py - y * px
        orientation = np.arctan2(-px * momentum - y / radius, py * momentum - x / radius)
        return cls((px**2 + py**2) / 2 - 1 / radius, momentum, orientation % (2 * np.pi))

    @property
    def eccentricity(self) -> Floats:
        return np.sqrt(np.maximum(1 + 2 * self.energy * self.momentum**2, 0))

    def states(self, phases: Floats) -> Floats:
        """n×s×4 states at n×s times, given in periods since the nearest approach."""
        return self.states_at(_eccentric_anomaly(phases, self.eccentricity[:, None]))

    def states_at(self, anomaly: Floats) -> Floats:
        """n×s×4 states at n×s eccentric anomalies."""
        major = -0.5 / self.energy[:, None]
        minor = np.sqrt(major) * self.momentum[:, None]  # a√(1 − e²), which would cancel.
        eccentricity, cos, sin = self.eccentricity[:, None], np.cos(anomaly), np.sin(anomaly)
        rate = major**-1.5 / (1 - eccentricity * cos)
        turn = np.exp(1j * self.orientation[:, None])
        position = turn * (major * (cos - eccentricity) + 1j * minor * sin)
        velocity = turn * rate * (-major * sin + 1j * minor * cos)
        return np.stack([position.real, position.imag, velocity.real, velocity.imag], axis=-1)


def window_phases(count: int, states: int, alpha: float, rng: np.random.Generator) -> Floats:
    """count×states times, in periods: uniform over a window of length α that starts at random."""
    return rng.uniform(size=(count, 1)) + alpha * rng.uniform(size=(count, states))


def _eccentric_anomaly(phases: Floats, eccentricity: Floats) -> Floats:
    """Solve Kepler's equation E − e·sin E = 2π·phase. Newton's method always converges from π."""
    mean = 2 * np.pi * (phases % 1)
    anomaly = np.full_like(mean, np.pi)
    for _ in range(_MAX_NEWTON_STEPS):
        residual = anomaly - eccentricity * np.sin(anomaly) - mean
        if np.abs(residual).max() < 1e-14:
            break
        anomaly -= residual / (1 - eccentricity * np.cos(anomaly))
    return anomaly
