"""Snapshots of a small network whose weights move.

The probe has 20 classes of 8 rows. The weights relax from a random start to a random target, under
one kind of noise. A change is planted in the weights, or in the inputs of one class.
"""

import numpy as np
from scipy.signal import lfilter

INPUTS, HIDDEN = 12, 24
LABELS = np.arange(160) % 20
NOISES = ("jitter", "heavy tails", "weight walk", "slowing walk", "dropout", "spikes", "sawtooth")


def weight_noise(noise, count, rng):
    """T×INPUTS×HIDDEN offsets of the first layer, whose weights have unit size."""
    shocks = rng.normal(size=(count, INPUTS, HIDDEN)) * rng.uniform(0.02, 0.06)
    index = np.arange(count)[:, None, None]
    if noise == "weight walk":
        return shocks.cumsum(axis=0)
    if noise == "slowing walk":
        return (shocks * (1 + np.cos(np.pi * index / count)) / 2).cumsum(axis=0)
    if noise == "heavy tails":
        shocks *= rng.lognormal(0, 0.6, index.shape)
    if noise == "spikes":
        shocks[rng.integers(count, size=2)] *= rng.uniform(5, 20)
    jitter = lfilter([1], [1, -rng.uniform(0, 0.8)], shocks, axis=0)
    if noise == "sawtooth":
        period = max(count // rng.integers(4, 11), 3)
        return jitter + 4 * shocks[0] * (index % period) / period
    return jitter


def snapshots(noise, count, rng, jumps=(), moved=(), moved_at=0):
    """T×160×width embeddings. All rows change at each of `jumps`, and `moved` at `moved_at`."""
    index = np.arange(count)[:, None, None]
    inputs = rng.normal(size=(20, INPUTS))[LABELS] + 0.3 * rng.normal(size=(len(LABELS), INPUTS))
    shift = np.isin(np.arange(len(LABELS)), moved)[:, None] * rng.normal(size=INPUTS)
    start, target = rng.normal(size=(2, INPUTS, HIDDEN))
    left = (1 + index / rng.uniform(1, 4)) ** -rng.uniform(1, 2)
    weights = target + left * (start - target) + weight_noise(noise, count, rng)
    for at in jumps:
        weights += 0.6 * rng.normal(size=target.shape) * (index >= at)
    hidden = np.tanh((inputs + shift * (index >= moved_at)) @ weights / INPUTS**0.5)
    if noise == "dropout":
        hidden *= rng.random(hidden.shape) > 0.1
    return hidden @ rng.normal(size=(HIDDEN, rng.choice([3, 8])))
