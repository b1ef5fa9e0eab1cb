"""Random smooth runs, with and without a planted step, for simulated.py."""

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit

# Each maps time in [0, 1] and a generator to a curve that moves by about 1.
TRENDS = {
    "flat": lambda u, rng: 0 * u,
    "linear": lambda u, rng: u,
    "exponential": lambda u, rng: np.exp(-u * rng.uniform(2, 30)),
    "power law": lambda u, rng: (1 + u * rng.uniform(10, 300)) ** -rng.uniform(0.2, 1),
    "logarithm": lambda u, rng: np.log1p(u * rng.uniform(10, 300)) / 5,
    "cosine": lambda u, rng: np.cos(np.pi * u) / 2,
    "stretched": lambda u, rng: np.exp(-((u * rng.uniform(3, 10)) ** rng.uniform(0.5, 1.5))),
    "overfitting": lambda u, rng: np.exp(-10 * u) + rng.uniform(0.1, 0.6) * u**2,
}


def autoregressive(shocks, memory):
    """AR(1) noise of unit variance along the first axis, from shocks of unit variance."""
    shocks = shocks.copy()
    shocks[1:] *= np.sqrt(1 - memory**2)
    return lfilter([1], [1, -memory], shocks, axis=0)


def _changing(shape, rng):
    size = rng.choice([0.2, 5]) ** np.linspace(-0.5, 0.5, shape[0])
    return (autoregressive(rng.normal(size=shape), 0.5).T * size).T


def _spiky(shape, rng):
    noise = autoregressive(rng.normal(size=shape), 0.5)
    for start in rng.integers(0, shape[0] * 0.9, 3):
        age = np.arange(shape[0] - start)
        outline = (
            age < rng.integers(1, 4) if rng.random() < 0.5 else np.exp(-age / rng.uniform(1, 4))
        )
        noise[start:] += np.multiply.outer(outline, 20 * rng.normal(size=shape[1:]))
    return noise


# Each maps a shape, time first, and a generator to noise of size about 1.
NOISES = {
    "white": lambda shape, rng: rng.normal(size=shape),
    "AR 0.5": lambda shape, rng: autoregressive(rng.normal(size=shape), 0.5),
    "AR 0.9": lambda shape, rng: autoregressive(rng.normal(size=shape), 0.9),
    "heavy tails": lambda shape, rng: autoregressive(
        rng.standard_t(3, shape) / np.sqrt(3), rng.uniform(0, 0.9)
    ),
    "changing size": _changing,
    "spikes": _spiky,
    "none": lambda shape, rng: np.zeros(shape),
}


def times(count, rng):
    """Even, uneven or logarithmic steps."""
    spacing = rng.choice(["even", "uneven", "log"], p=[0.6, 0.2, 0.2])
    if spacing == "log":
        return np.geomspace(1, 1000, count)
    return np.cumsum(np.ones(count) if spacing == "even" else rng.integers(1, 6, count))


def planted(steps, rng):
    """A jump or a logistic that takes up to a tenth of the readings, and the step of its centre."""
    index = np.arange(len(steps))
    centre = rng.uniform(0.2, 0.8) * len(steps)
    width = rng.choice([1e-6, rng.uniform(0.002, 0.022) * len(steps)])
    return expit((index - centre) / width), np.interp(centre, index, steps)


def outruns(step, drift):
    """Whether a step moves four times as far as the drift does meanwhile, so is a transition."""
    first, last = np.searchsorted(step / step[-1], [0.1, 0.9])
    return step[-1] >= 4 * np.linalg.norm(drift[last] - drift[first - 1])


def curve(noise, count, size, rng):
    """Steps, values, and the time of a planted step of `size` standard deviations."""
    steps = times(count, rng)
    trend = TRENDS[rng.choice(list(TRENDS))]((steps - steps[0]) / np.ptp(steps), rng)
    deviation = rng.choice([0.005, 0.01, 0.03])
    step, at = planted(steps, rng)
    if size and not outruns(size * deviation * step, trend):
        return curve(noise, count, size, rng)
    wiggle = NOISES[noise]((count,), rng) + size * rng.choice([-1, 1]) * step
    return steps, 2 + trend + deviation * wiggle, at


def embeddings(noise, count, size, rng):
    """Steps, snapshots under random rotations and scales, and the time of a planted step.

    The shape drifts along three random directions, each on a trend of its own. The noise is
    partly in every coordinate and partly along one direction, and the step is `size` times as
    long as the noise.
    """
    steps = times(count, rng)
    shape = (64, rng.choice([2, 3, 4, 32]))
    elapsed = (steps - steps[0]) / np.ptp(steps)
    step, at = planted(steps, rng)
    deviation, shared = rng.choice([0.02, 0.05, 0.1]), rng.choice([0, 0.7])
    courses = [0.5 * TRENDS[name](elapsed, rng) for name in rng.choice(list(TRENDS), 3)]
    if size and not outruns(size * deviation * step, np.transpose(courses)):
        return embeddings(noise, count, size, rng)
    courses += [np.ones(count), deviation * size * step]
    courses += [deviation * shared * NOISES[noise]((count,), rng)]
    snapshots = np.tensordot(np.transpose(courses), rng.normal(size=(len(courses), *shape)), 1)
    snapshots += deviation * np.sqrt(1 - shared**2) * NOISES[noise]((count, *shape), rng)
    rotations = np.linalg.qr(rng.normal(size=(count, shape[1], shape[1]))).Q
    return steps, snapshots @ rotations * rng.uniform(0.5, 2, (count, 1, 1)), at
