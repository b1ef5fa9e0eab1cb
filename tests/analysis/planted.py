"""A small run whose every answer is known: at step 300 the rim of a flat disk rises."""

from dataclasses import replace

import numpy as np
from scipy.stats import ortho_group

from phasescope.history import Curve, History
from phasescope.probe import Probe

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
        order_parameter=("h", 0.8),
        phase_names=("disk", "bowl"),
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
