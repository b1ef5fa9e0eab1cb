"""Losses and scores of smooth training, with several kinds of noise and an optional step."""

import numpy as np

LENGTHS = (24, 60, 150, 400, 1000)
NOISES = (
    "white",
    "correlated",
    "heavy tails",
    "changing size",
    "random walk",
    "spikes",
    "sawtooth",
    "rounded",
)


def remaining(progress, rng):
    """Return the share of the reducible error that is left, which starts at one and decays."""
    clock = progress
    if rng.random() < 0.4:  # A cosine schedule slows learning to a halt.
        clock = progress + np.sin(np.pi * progress) / np.pi
    if rng.random() < 0.5:  # The error follows a scaling law.
        return (1 + clock / 10 ** rng.uniform(-2, -0.8)) ** -rng.uniform(0.3, 1.2)
    # Gradient flow on least squares removes each mode of the error at its own rate.
    rates = rng.uniform(15, 80) * np.arange(1, 13) ** -rng.uniform(1, 2)
    return np.exp(-np.outer(clock, rates)) @ rng.dirichlet(np.ones(12))


def errors_of(noise, count, rng):
    """Return noise, and its deviation at each reading.

    The deviation leaves out spikes and teeth. For a random walk it is that of one increment.
    """
    t, errors, deviation = np.arange(count), rng.normal(size=count), np.ones(count)
    if noise == "correlated":
        memory = rng.uniform(0.4, 0.9)
        for i in t[1:]:
            errors[i] = memory * errors[i - 1] + np.sqrt(1 - memory**2) * errors[i]
    elif noise == "heavy tails":
        errors = rng.standard_t(3, count) / np.sqrt(3)
    elif noise == "changing size":
        deviation = rng.uniform(3, 8) ** (rng.choice([-0.5, 0.5]) * np.cos(np.pi * t / count))
    elif noise == "random walk":
        errors = errors.cumsum()
    elif noise == "spikes":
        for start in rng.choice(t[3:-5], 1 + rng.poisson(count / 200), replace=False):
            errors[start:] += rng.uniform(6, 25) * rng.uniform(0.05, 0.5) ** t[: count - start]
    elif noise == "sawtooth":
        period = rng.integers(max(4, count // 30), count // 5 + 1)
        errors += rng.uniform(3, 8) * ((t + rng.integers(period)) % period / (period - 1) - 0.5)
    return errors * deviation, deviation


def curve(noise, size, rng):
    """Return a curve with a step of `size` deviations, and the first reading after the step."""
    count = rng.choice(LENGTHS)
    at = rng.integers(count // 4, count - count // 6)
    progress = np.linspace(0, 1, count)
    left = remaining(progress, rng)
    errors, deviation = errors_of(noise, count, rng)
    errors[at:] += rng.choice([-1, 1], p=[0.7, 0.3]) * size * deviation[at]
    scale = 10 ** rng.uniform(-2.5, -1.8)
    if noise == "random walk":
        scale *= min(1, np.sqrt(24 / count))
    kind = rng.choice(["training loss", "validation loss", "score"])
    if kind == "training loss":  # Its noise is proportional to it, and it may span decades.
        values = rng.uniform(1, 8) * (left + 10 ** rng.uniform(-3, -0.5)) * np.exp(scale * errors)
        unit = scale * values[at - 1]
    elif kind == "validation loss":  # Overfitting slowly turns it upwards.
        values = 1 + 1.5 * left + rng.uniform(0, 0.4) * progress**2 + scale * errors
        unit = scale
    else:
        unit = scale / 2
        values = rng.uniform(0.7, 0.8) - 0.5 * left - unit * errors
    if noise == "rounded":  # The last decimal is worth between 0.3 and 3 deviations.
        values = values.round(round(-np.log10(unit)))
    return values, int(at)
