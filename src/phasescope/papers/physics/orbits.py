"""Figure 3: how the Kepler data is made."""

from typing import TYPE_CHECKING

import numpy as np

from phasescope.papers import (
    GREY,
    SCALES,
    Claim,
    Context,
    Data,
    Experiment,
    Finding,
    Paper,
    Size,
)
from phasescope.training.data.kepler import Orbits, window_phases

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ORBITS, _STATES, _SHOWN = 10_240, 10, 5
_ALPHAS = (1.0, 0.2, 0.04)


def measure(context: Context) -> Data:
    rng = np.random.default_rng(0)
    orbits = Orbits.sample(_ORBITS, rng)
    windows = [orbits.states(window_phases(_ORBITS, _STATES, alpha, rng)) for alpha in _ALPHAS]
    back = Orbits.through(windows[0].reshape(-1, 4))
    turned = np.exp(1j * back.orientation) - np.exp(1j * orbits.orientation).repeat(_STATES)
    return {
        "paths": orbits.states_at(np.linspace(0, 2 * np.pi, 200)[None])[:_SHOWN, :, :2],
        "windows": [states[:_SHOWN, :, :2] for states in windows],
        "errors": {
            "H": np.abs(back.energy - orbits.energy.repeat(_STATES)).max(),
            "L": np.abs(back.momentum - orbits.momentum.repeat(_STATES)).max(),
            "φ₀": np.abs(turned).max(),
        },
    }


def draw(data: Data, figure: "Figure") -> None:
    panels = figure.subplots(1, len(_ALPHAS), sharex=True, sharey=True)
    for axes, alpha, windows in zip(panels, _ALPHAS, data["windows"], strict=True):
        for index, (path, states) in enumerate(zip(data["paths"], windows, strict=True)):
            axes.plot(*path.T, color=f"C{index}", linewidth=0.6, alpha=0.6)
            axes.plot(*states.T, "o", color=f"C{index}")
        axes.plot(0, 0, "*", color=GREY, markersize=9)
        axes.set(title=f"α = {alpha:g}: ten states of each orbit", xlabel="x", aspect=1)
    panels[0].set_ylabel("y")


def judge(data: Data) -> Finding:
    errors = ", ".join(f"{name} {error:.0e}" for name, error in data["errors"].items())
    return Finding(max(data["errors"].values()) < 1e-6, f"Largest errors: {errors}.")


EXPERIMENT = Experiment(
    name="physics-orbits",
    title="The Kepler data",
    paper=Paper.TRANSITIONS,
    sizes=dict.fromkeys(SCALES, Size(1, f"{_ORBITS:,} orbits of {_STATES} states")),
    measure=measure,
    figures={"figure-3": draw},
    claims=(
        Claim(
            "Figure 3",
            "All states of an orbit share its energy, angular momentum and orientation.",
            "H, L and φ₀, computed from each state, are within 1e-6 of those of its orbit.",
            judge,
            needs="quick",
        ),
    ),
)
