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


def clustered(count, seed, width=16):
    """T×200×width snapshots of 20 classes that settle under jitter, and the rows' classes."""
    rng, labels = np.random.default_rng(seed), np.arange(200) % 20
    cloud = rng.normal(size=(20, width))[labels] + 0.4 * rng.normal(size=(200, width))
    opening = np.multiply.outer(np.exp(-np.arange(count) / 6), rng.normal(size=cloud.shape))
    return cloud + opening + 0.05 * rng.normal(size=opening.shape), labels


def walk_of_weights(count, seed):
    """The outputs of a linear map whose weights take a random walk."""
    inputs = clustered(30, seed)[0][-1]
    walk = np.random.default_rng(seed).normal(0, 0.02, (count, 16, 16)).cumsum(axis=0)
    return inputs @ (np.eye(16) + walk)
