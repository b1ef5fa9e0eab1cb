"""Embeddings of a small tanh network whose weights relax as they would on a quadratic loss."""

import numpy as np

LABELS = np.arange(240) % 20
NOISES = (
    "jitter",
    "heavy tails",
    "weight walk",
    "dropout",
    "spikes",
    "sawtooth",
    "annealed momentum",
    "turning frame",
)
INPUTS, HIDDEN = 8, 48


def radius(cloud):
    return np.sqrt(cloud.var(axis=0).sum())


def wander(memory, shape, rng):
    """Return stationary noise of unit variance that is correlated along its first axis."""
    path = rng.normal(size=shape)
    for t in range(1, len(path)):
        path[t] = memory * path[t - 1] + np.sqrt(1 - memory**2) * path[t]
    return path


def learning(count, size, rng):
    """Return weights that fall quickly from their initialisation and then drift ever slower."""
    times = np.array([rng.uniform(0.6, 1.5), count * rng.uniform(0.1, 0.25), count])
    lengths = np.array([rng.uniform(0.6, 1), *rng.uniform(0.1, 0.35, 2)])
    remaining = lengths * np.exp(-np.arange(count)[:, None] / times)
    return rng.normal(size=size) + remaining @ rng.normal(size=(3, size))


def weight_noise(noise, count, size, rng):
    t = np.arange(count)[:, None]
    errors = wander(rng.uniform(0, 0.5), (count, size), rng)
    if noise == "heavy tails":
        errors /= np.sqrt(rng.chisquare(3, (count, 1)))
    elif noise == "weight walk":
        rank = rng.integers(3, 9)
        walk = rng.normal(size=(count, rank)).cumsum(axis=0)
        errors = 0.4 * errors + walk @ rng.normal(size=(rank, size)) / np.sqrt(rank)
    elif noise == "spikes":
        for start in rng.choice(np.arange(4, count - 5), 1 + count // 40, replace=False):
            recovery = rng.uniform(0.1, 0.4) ** t[: count - start]
            errors[start:] += rng.uniform(6, 15) * recovery * rng.normal(size=size)
    elif noise == "sawtooth":
        period = rng.integers(3, 4 + count // 12)
        tooth = (t + rng.integers(period)) % period / (period - 1)
        errors += rng.uniform(3, 6) * tooth * rng.normal(size=size)
    elif noise == "annealed momentum":
        errors = wander(0.8, (count, size), rng) * (1.2 + np.cos(np.pi * t / count))
    return rng.uniform(0.01, 0.03) * errors


def warp(cloud, rng):
    """Return a smooth bend of unit radius that no shift or linear map of the cloud explains."""
    width = cloud.shape[1]
    waves = np.sin(cloud @ rng.normal(size=(width, 4)) * 1.5 / radius(cloud) + rng.uniform(0, 6, 4))
    linear = np.column_stack([cloud, np.ones(len(cloud))])
    waves -= linear @ np.linalg.lstsq(linear, waves, rcond=None)[0]
    bend = waves @ rng.normal(size=(4, width))
    return bend / radius(bend)


def plain_length(clouds, at, share):
    """Return a share of the radius, raised towards four usual moves where the run is noisy."""
    moves = [radius(move) for move in np.diff(clouds[max(at - 4, 0) : at + 4], axis=0)]
    return min(max(share * radius(clouds[at]), 4 * np.median(moves)), 0.9 * radius(clouds[at]))


def snapshots(noise, count, rng, jumps=(), moved=(), moved_at=0):
    """Return clouds that bend at each of `jumps`, and whose rows `moved` leave at `moved_at`."""
    width, split = rng.choice([6, 12, 24]), INPUTS * HIDDEN
    inputs = rng.normal(size=(20, INPUTS))[LABELS]
    inputs += rng.uniform(0.2, 0.45) * rng.normal(size=inputs.shape)
    inputs *= np.arange(1, INPUTS + 1) ** -rng.uniform(0.2, 0.7)
    size = split + HIDDEN * width
    weights = learning(count, size, rng) + weight_noise(noise, count, size, rng)
    hidden = np.tanh(0.6 * inputs @ weights[:, :split].reshape(count, INPUTS, HIDDEN))
    if noise == "dropout":
        kept = rng.uniform(0.95, 0.99)
        hidden *= (rng.random(hidden.shape) < kept) / kept
    calm = hidden @ weights[:, split:].reshape(count, HIDDEN, width) / np.sqrt(HIDDEN)
    clouds = calm.copy()
    for at in jumps:
        clouds[at:] += plain_length(calm, at, rng.uniform(0.3, 0.5)) * warp(calm[at], rng)
    if len(moved):
        way = rng.normal(size=width)
        length = plain_length(calm, moved_at, rng.uniform(0.5, 0.8))
        clouds[moved_at:, moved] += length * way / np.linalg.norm(way)
    if noise == "turning frame":
        frames = rng.normal(size=(width, width)) + 0.2 * wander(0.9, (count, width, width), rng)
        clouds = clouds @ np.linalg.qr(frames)[0] + wander(0.9, (count, 1, width), rng)
    return clouds * np.linspace(1, rng.uniform(0.7, 3), count)[:, None, None]
