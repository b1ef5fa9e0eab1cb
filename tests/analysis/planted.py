"""Small runs whose every answer is known. In the first, the rim of a disk rises at step 300."""

from dataclasses import replace

import numpy as np
from scipy.stats import ortho_group

from phasescope.core.history import Curve, History
from phasescope.core.probe import Probe
from phasescope.core.schedule import rate_jumps

STEPS = np.arange(0.0, 600, 10)
AT = 300
ROWS = 240

_random = np.random.default_rng(0)
DISTANCE, ANGLE = np.sqrt(_random.random(ROWS)), _random.uniform(0, 2 * np.pi, ROWS)
HEIGHT = np.maximum(DISTANCE - 0.5, 0) ** 2 * 6
ZONES = np.where(DISTANCE > 0.95, "rim", np.where(DISTANCE > 0.5, "wall", "floor"))


def rise(steps=STEPS, at=AT):
    return 1 / (1 + np.exp(-(steps - at) / 8))


def snapshots(at=AT, width=3, jitter=0.01):
    """Each is turned, scaled and shifted at random, which must never count as a change."""
    random = np.random.default_rng(1)
    flat = np.column_stack([1.3 * DISTANCE * np.cos(ANGLE), DISTANCE * np.sin(ANGLE)])
    made = []
    for done in rise(at=at):
        z = np.column_stack([flat, done * HEIGHT, np.zeros((ROWS, width - 3))])
        z += jitter * random.normal(size=z.shape)
        made.append(z @ ortho_group.rvs(width, random_state=random) * random.uniform(1, 2) + 0.1)
    return np.array(made)


def smooth_loss(steps=STEPS):
    return Curve(
        steps, 1 + np.exp(-steps / 200) + np.random.default_rng(2).normal(0, 0.01, len(steps))
    )


def stepping_loss(steps=STEPS):
    return Curve(steps, smooth_loss(steps).values - 0.6 * rise(steps))


def history(**changes):
    probe = replace(
        Probe.of(latents={"angle": ANGLE, "h": HEIGHT}, angles=("angle",)),
        extras={"order_parameter": ["h", 0.8], "phase_names": ["disk", "bowl"]},
        meanings={"h": "height"},
    )
    whole = History(
        name="planted",
        steps=STEPS,
        snapshots=snapshots(),
        probe=probe,
        scalars={"loss": smooth_loss()},
        weight_steps=(0, 200, 400, 590),
    )
    return replace(whole, **changes)


CLASSES = np.arange(300) % 6


def classes(count=40, width=12, noise=0.03, seed=0):
    """Snapshots of six classes that stand still, each a little blurred into the others."""
    random = np.random.default_rng(seed)
    cloud = 1.5 * random.normal(size=(6, width))[CLASSES] + random.normal(size=(300, width))
    return cloud + noise * random.normal(size=(count, 300, width))


def overfitting(count=40):
    """The classes tighten until snapshot 10, and then slowly fall apart."""
    z, times = classes(count), np.arange(count)
    blur = np.random.default_rng(5).normal(size=z.shape[1:])
    return z + (2 * np.exp(-times / 2.5) + 2.5 * (times / count) ** 2)[:, None, None] * blur


def run_of(snapshots, labels=None, **more):
    steps = 10.0 * np.arange(len(snapshots))
    return History("run", steps=steps, snapshots=snapshots, probe=Probe.of(labels=labels), **more)


def log_of(**curves):
    scalars = {
        name: Curve(10.0 * np.arange(len(values)), np.asarray(values, float))
        for name, values in curves.items()
    }
    return History("log", scalars=scalars, rate_changes=rate_jumps(scalars))


def falling_loss(count=120, seed=0, noise=0.02):
    wobble = np.random.default_rng(seed).normal(0, noise, count)
    return 1 + np.exp(-3 * np.arange(count) / count) + wobble
