"""Random training curves, with and without a step."""

import numpy as np
from scipy.signal import lfilter

LENGTHS = (20, 50, 100, 300, 1000)


def trend(count, rng):
    """The loss of gradient descent on a quadratic with a random spectrum, and its rate."""
    elapsed = np.linspace(0, 1, count)
    schedules = (np.ones(count), 1 - elapsed, (1 + np.cos(np.pi * elapsed)) / 2)
    rate = schedules[rng.integers(3)] * np.minimum((elapsed + 0.01) / rng.uniform(0.01, 0.05), 1)
    speeds = 10 ** rng.uniform(-0.5, 2, 6)
    return 1 + np.exp(-np.outer(np.cumsum(rate) / count, speeds)) @ rng.dirichlet([1] * 6), rate


def smoothed(rate, rng):
    """What a logger's running mean makes of white noise."""
    window = rng.integers(2, 11)
    return np.convolve(rng.normal(size=len(rate) + window - 1), [window**-0.5] * window, "valid")


def skewed(rate, rng):
    return (rng.lognormal(0, 0.8, len(rate)) - 1.38) / 1.3


def with_the_rate(rate, rng):
    return rng.normal(size=len(rate)) * (0.2 + 1.3 * rate)


def walk(rate, rng):
    return rng.normal(size=len(rate)) * 0.7 + np.cumsum(rng.normal(size=len(rate))) * 0.5


def spikes(rate, rng):
    """Two upward jumps of 10 to 100 deviations, each of which halves within 0.4 to 3 readings."""
    jumps = np.zeros(len(rate))
    jumps[rng.integers(len(rate), size=2)] = 10 ** rng.uniform(1, 2, 2)
    return rng.normal(size=len(rate)) + lfilter([1], [1, -rng.uniform(0.2, 0.8)], jumps)


def sawtooth(rate, rng):
    """Between 4 and 10 epochs, over each of which the loss climbs by 3 to 10 deviations."""
    period = max(len(rate) // rng.integers(4, 11), 3)
    return (
        rng.normal(size=len(rate)) + rng.uniform(3, 10) * (np.arange(len(rate)) % period) / period
    )


# Each maps the rate at each reading, and a generator, to noise with a deviation of about 1.
NOISES = {
    "white": lambda rate, rng: rng.normal(size=len(rate)),
    "running mean": smoothed,
    "heavy tails": skewed,
    "changing size": with_the_rate,
    "random walk": walk,
    "spikes": spikes,
    "sawtooth": sawtooth,
    "rounded": lambda rate, rng: rng.normal(0, 0.3, len(rate)),
}


def curve(noise, size, rng):
    """Values with a step of `size` deviations, and the number of the first reading after it."""
    count, deviation = rng.choice(LENGTHS), 10 ** rng.uniform(-2.5, -1.7)
    smooth, rate = trend(count, rng)
    at = rng.integers(count * 0.3, count * 0.8)
    step = size * rng.choice([-1, 1]) * (np.arange(count) >= at)
    values = smooth + deviation * (NOISES[noise](rate, rng) + step)
    return (deviation * np.round(values / deviation) if noise == "rounded" else values), at
