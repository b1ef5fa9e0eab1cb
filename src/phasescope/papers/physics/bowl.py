"""Figures 12 and 13: how the bowl holds the three conserved quantities, and in which order."""

from collections import Counter
from typing import TYPE_CHECKING

import numpy as np

from phasescope.core.arrays import Floats
from phasescope.geometry.regression import on_circle, quadratic_r2
from phasescope.papers import Cause, Claim, Context, Data, Experiment, Finding, Paper, Size
from phasescope.papers.physics.clouds import (
    ABOVE,
    LABELS,
    OBLIQUE,
    SIDE,
    cloud_of,
    draw_cloud,
    project,
    r2_of,
    upright,
)
from phasescope.papers.physics.sweeps import KEPLER, group_at, sparing
from phasescope.recording import Run
from phasescope.training.config import load_config
from phasescope.training.data.kepler import Orbits

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LATENTS = ("H", "L", "phi0")
# The orbit at which the paper's slices cross, and how far each reaches.
_CENTRE = {"H": -0.375, "L": 0.5, "phi0": np.pi}
_RANGES = {"H": (-0.5, -0.25), "L": (0.02, 1.0), "phi0": (0.0, 2 * np.pi)}
_SLICE_ORBITS, _SLICE_STATES = 40, 12
_LEARNED, _EASY = 0.5, 0.8


def measure(context: Context) -> Data:
    epochs = context.pick(quick=40, standard=1500, paper=1500)
    run = context.train(sparing(load_config("kepler", {"alpha": 1.0, "epochs": epochs}), epochs))
    cloud = cloud_of(run)
    trials = group_at(KEPLER.run(context), 0.2).trials
    return {
        "cloud": cloud,
        "linear": {name: r2_of(cloud, name) for name in _LATENTS},
        "quadratic": _quadratic_fits(cloud),
        "slices": {name: _slice(run, name) for name in _LATENTS},
        "orders": [_order_of_learning(Run(trial.folder)) for trial in trials],
    }


def _quadratic_fits(cloud: Data) -> dict[str, float]:
    targets = cloud["latents"] | {"phi0": on_circle(cloud["latents"]["phi0"])}
    return {name: quadratic_r2(cloud["z"], targets[name]) for name in _LATENTS}


def _slice(run: Run, varied: str) -> Floats:
    """orbits×states×3 embeddings of orbits that differ in one conserved quantity."""
    from phasescope.training.state_encoder import StateEncoder

    values = {name: np.full(_SLICE_ORBITS, value) for name, value in _CENTRE.items()}
    values[varied] = np.linspace(*_RANGES[varied], _SLICE_ORBITS)
    phases = np.tile((np.arange(_SLICE_STATES) + 0.5) / _SLICE_STATES, (_SLICE_ORBITS, 1))
    states = Orbits(*values.values()).states(phases)
    return StateEncoder.of_run(run)(states.reshape(-1, 4)).reshape(_SLICE_ORBITS, -1, 3)


def _order_of_learning(run: Run) -> str:
    """The latents in the order in which their degree-2 R² comes to stay above one half."""
    steps = run.steps[::2]
    fits = [_quadratic_fits(cloud_of(run, step)) for step in steps]
    last_below = {
        name: max(
            (s for s, fit in zip(steps, fits, strict=True) if fit[name] < _LEARNED), default=-1
        )
        for name in _LATENTS
    }
    learned = [name for name in _LATENTS if last_below[name] < steps[-1]]
    return ", ".join(LABELS[name] for name in sorted(learned, key=last_below.__getitem__))


def draw_bowl(data: Data, figure: "Figure") -> None:
    figure.set_figheight(4.6)
    cloud, frame = data["cloud"], upright(data["cloud"], "L")
    for column, name in zip(figure.subplots(2, 3).T, _LATENTS, strict=True):
        for axes, elevation in zip(column, (ABOVE, SIDE), strict=True):
            points = draw_cloud(axes, cloud, name, frame=frame, elevation=elevation)
        figure.colorbar(points, ax=column, label=LABELS[name], location="bottom", shrink=0.7)


def draw_slices(data: Data, figure: "Figure") -> None:
    figure.set_figheight(2.9)
    frame = upright(data["cloud"], "L")
    for axes, (name, z) in zip(figure.subplots(1, 3), data["slices"].items(), strict=True):
        draw_cloud(axes, data["cloud"], None, frame=frame)
        seen = project(z, frame, OBLIQUE)[..., :2]
        colours = np.linspace(*_RANGES[name], len(z)).repeat(z.shape[1])
        palette = "twilight" if name == "phi0" else "viridis"
        points = axes.scatter(*seen.reshape(-1, 2).T, c=colours, s=6, cmap=palette, linewidths=0)
        axes.plot(*seen[len(z) // 2].T, "ok", markersize=2.5)
        figure.colorbar(points, ax=axes, label=LABELS[name], location="bottom", shrink=0.7)
    figure.suptitle("Only one quantity varies; one orbit in black", fontsize="medium")


def _judge_fit(scores: Data) -> Finding:
    listed = ", ".join(f"{LABELS[name]} {score:.2f}" for name, score in scores.items())
    return Finding(min(scores.values()) > _EASY, f"R²: {listed}.")


def judge_slices(data: Data) -> Finding:
    along = {}
    for name, z in data["slices"].items():
        along[LABELS[name]] = z.mean(axis=1).var(axis=0).sum() / z.var(axis=(0, 1)).sum()
    listed = ", ".join(f"{name} {share:.0%}" for name, share in along.items())
    return Finding(bool(min(along.values()) > _EASY), f"Variance between orbits: {listed}.")


def judge_order(data: Data) -> Finding:
    counts = Counter[str](data["orders"]).most_common()
    listed = "; ".join(f"{order or 'none'} in {count}" for order, count in counts)
    return Finding(counts[0][1] >= 0.75 * len(data["orders"]), f"At α = 0.2: {listed}.")


EXPERIMENT = Experiment(
    name="physics-bowl",
    title="The geometry of the bowl",
    paper=Paper.TRANSITIONS,
    sizes={
        "quick": Size(10, "one run of 40 epochs at α = 1, and the timing sweep"),
        "standard": Size(100, "one run of 1,500 epochs at α = 1, and the timing sweep"),
        "paper": Size(100, "one run of 1,500 epochs at α = 1, and the timing sweep"),
    },
    measure=measure,
    figures={"figure-12": draw_bowl, "figure-13": draw_slices},
    claims=(
        Claim(
            "Figure 12",
            "The bowl encodes φ₀ as a rotation, and H and L linearly.",
            f"A linear fit gives R² above {_EASY} for H, for L, and for φ₀'s sine and cosine.",
            lambda data: _judge_fit(data["linear"]),
            cause=Cause.PAPER,
            why="H, L and φ₀ cannot all be linear in three dimensions: a rotation takes two, which "
            "leaves one for two independent quantities. A degree-2 fit, which the paper itself "
            "suggests, is the fair test.",
        ),
        Claim(
            "Appendix C",
            "A polynomial of degree 2 reads all three from the bowl.",
            f"It gives R² above {_EASY} for each.",
            lambda data: _judge_fit(data["quadratic"]),
        ),
        Claim(
            "Figure 13",
            "With two quantities fixed, the third traces a line in the bowl.",
            f"In each slice, over {_EASY:.0%} of the variance lies between orbits.",
            judge_slices,
            why="The paper judges this by eye, and the limit is ours.",
        ),
        Claim(
            "Section 3.3",
            "The latents are learned in a stable order.",
            f"Their degree-2 R² comes to stay above {_LEARNED} in the same order in three quarters "
            "of the runs.",
            judge_order,
            cause=Cause.SCALE,
            why="These runs stop soon after the transition, before some have learnt H.",
        ),
    ),
)
