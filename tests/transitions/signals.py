"""Curves and runs whose transitions are known."""

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit


def noise(count, seed, size=0.01, memory=0.5):
    shocks = np.random.default_rng(seed).normal(size=count) * np.sqrt(1 - memory**2)
    return size * lfilter([1], [1, -memory], shocks)


def learning_curve(steps, seed=0):
    """A loss that falls fast and then slowly, with correlated noise."""
    return 2 + np.exp(-8 * (steps - steps[0]) / np.ptp(steps)) + noise(len(steps), seed)


def rise(steps, at, width=1.0):
    return expit((steps - at) / width)


def run_of(*courses, width=3, seed=0, jitter=0.03):
    """T×80×width snapshots that move along a random direction for each course."""
    rng = np.random.default_rng(seed)
    start, *directions = rng.normal(size=(1 + len(courses), 80, width))
    moved = start + np.tensordot(np.transpose(courses), directions, 1)
    return moved + jitter * rng.normal(size=moved.shape)
