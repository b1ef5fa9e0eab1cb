"""Harmonic oscillators, whose one conserved quantity is known."""

import numpy as np
import pandas as pd


def oscillators(count=24, states=12, seed=0):
    """count×states×2 positions and velocities at uneven times, the times, and the amplitudes."""
    rng = np.random.default_rng(seed)
    amplitudes = rng.uniform(0.5, 2, count)
    times = np.sort(rng.uniform(0, 20, (count, states)), axis=1)
    phases = times + rng.uniform(0, 2 * np.pi, (count, 1))
    circle = np.stack([np.cos(phases), -np.sin(phases)], axis=-1)
    return amplitudes[:, None, None] * circle, times, amplitudes


def oscillator_table(count=24, states=12, seed=0):
    values, times, _ = oscillators(count, states, seed)
    return pd.DataFrame(
        {
            "trajectory": np.repeat(np.arange(count), states),
            "time": times.ravel(),
            "x": values[..., 0].ravel(),
            "v": values[..., 1].ravel(),
        }
    )
