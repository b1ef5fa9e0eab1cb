"""Problems to test a formula on, and the two things that it is tested against.

Integration checks it to rounding. Training on sampled data, in the product's own loop, also checks
the gradient that the integration takes on trust.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.integrate import solve_ivp

from phasescope.core.arrays import Floats
from phasescope.linear import one_negative_gradient
from phasescope.papers import COMMON_SCALES, GREY, Context, Scale, Size
from phasescope.training.config import load_config

# The training example: d has the moments of a choice between (1, 1, 0) and (0, 1, 1).
COVARIANCE = np.array([[1, 1, 0], [1, 2, 1], [0, 1, 1]]) / 2
WEIGHTS = np.array([[1.0, 2, 0], [0, 1, -1], [1, 0, 1]])
BETA = 0.05
TIMES = np.arange(0.0, 41, 2)
_STEPS_PER_EPOCH = 25

PROBLEMS = 20
SIZE = f"{PROBLEMS} random singular problems; training for 1,000 steps at batch 512"


def at_every_scale(seconds: float, description: str) -> dict[Scale, Size]:
    """The paper gives these claims no size, and a small one settles them."""
    return dict.fromkeys(COMMON_SCALES, Size(seconds, description))


def random_problems() -> Iterator[tuple[Floats, Floats]]:
    """A singular covariance of trace n, and n×n weights, for n from 3 to 6."""
    rng = np.random.default_rng(0)
    for _ in range(PROBLEMS):
        size = rng.integers(3, 7)
        shifts = rng.normal(size=(rng.integers(1, size), size))
        yield size * shifts.T @ shifts / np.sum(shifts**2), rng.normal(size=(size, size))


def integrate(
    covariance: Floats, w0: Floats, gradient: Callable[..., Floats] = one_negative_gradient
) -> Floats:
    """The weights at `TIMES` under dW/dt = −β gradient(C, W)."""

    def velocity(_: float, flat: Floats) -> Floats:
        return -BETA * gradient(covariance, flat.reshape(w0.shape)).ravel()

    span = (0, TIMES[-1])
    solution = solve_ivp(velocity, span, w0.ravel(), "DOP853", TIMES, rtol=1e-11, atol=1e-13)
    return solution.y.T.reshape(len(TIMES), *w0.shape)


def train(context: Context, w0: Floats, changes: dict[str, Any] | None = None) -> Floats:
    """The weights at `TIMES` under plain SGD on sampled batches of the training example."""
    settings = {
        "epochs": int(TIMES[-1]),
        "batch_size": 512,
        "data.covariance": COVARIANCE.tolist(),
        "data.sampling": "normal",
        "data.steps_per_epoch": _STEPS_PER_EPOCH,
        "model.weights": w0.tolist(),
        "optimizer.lr": BETA / _STEPS_PER_EPOCH,
        "record.every": float(TIMES[1]),
        "record.weights_every": 1,
    }
    run = context.train(load_config("linear", settings | (changes or {})))
    return np.stack([run.weights(time)["weights"] for time in TIMES])


def gap(path: Floats, truth: Floats) -> float:
    """The largest ‖W − W_true‖/‖W_true‖ over time."""
    errors, sizes = (np.linalg.norm(each, axis=(1, 2)) for each in (path - truth, truth))
    return float(np.max(errors / sizes))


def cosines(path: Floats, other: Floats) -> Floats:
    """⟨W_t, other⟩/(‖W_t‖‖other‖), straight from the definition."""
    return np.tensordot(path, other) / np.linalg.norm(path, axis=(1, 2)) / np.linalg.norm(other)


def compare(axes: Axes, title: str, *, trained: Floats, theory: Floats, printed: Floats) -> None:
    """One quantity over `TIMES`: as trained, by the corrected formula, and by the printed one."""
    axes.plot(TIMES, theory, "C0", label="corrected")
    axes.plot(TIMES, printed, "--", color=GREY, label="as printed")
    axes.plot(TIMES, trained, "oC1", label="training")
    axes.set(title=title, xlabel=f"time (β = {BETA})")
    axes.legend()
