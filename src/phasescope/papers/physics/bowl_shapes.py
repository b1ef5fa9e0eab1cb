"""Figures 12 to 14: how the bowl holds the conserved quantities, and its rare variants."""

from collections import Counter
from dataclasses import asdict
from functools import partial
from itertools import product

import numpy as np
from matplotlib.figure import Figure

from phasescope.core.arrays import Floats, to_numpy
from phasescope.geometry.bowl import Shape
from phasescope.geometry.regression import on_circle, quadratic_r2
from phasescope.papers import Cause, Claim, Context, Data, Experiment, Finding, Paper, Size
from phasescope.papers.physics.cloud_views import (
    ABOVE,
    LABELS,
    OBLIQUE,
    SIDE,
    bowl_of,
    cloud_of,
    draw_cloud,
    project,
    r2_of,
    upright,
)
from phasescope.papers.physics.sweeps import KEPLER, sparing, train_seeds
from phasescope.recording import Run
from phasescope.recording.tensor_file import write_tensors
from phasescope.training.config import load_config
from phasescope.training.data.kepler import Orbits

_LATENTS = ("H", "L", "phi0")
# The orbit at which the paper's slices cross, and how far each reaches.
_CENTRE = {"H": -0.375, "L": 0.5, "phi0": np.pi}
_RANGES = {"H": (-0.5, -0.25), "L": (0.02, 1.0), "phi0": (0.0, 2 * np.pi)}
_SLICE_ORBITS, _SLICE_STATES = 40, 12
_LEARNED, _EASY = 0.5, 0.8
_RARE_SHAPES = (Shape.FIGURE_EIGHT, Shape.FLAT, Shape.THIN)
_ALPHA, _ORDER_ALPHA = 0.1, 0.2
# About the radius of a trained bowl, and enough steps of regression to imitate one.
_RADIUS, _PLANTING_STEPS = 20.0, 600


def measure_geometry(context: Context) -> Data:
    epochs = context.pick(quick=40, standard=1500, paper=1500)
    run = context.train(sparing(load_config("kepler", {"alpha": 1.0, "epochs": epochs}), epochs))
    cloud = cloud_of(run)
    # The runs of the timing sweep would stop before some of them have learnt H.
    seeds, epochs = context.pick(quick=(2, 20), standard=(8, 300), paper=(16, 300))
    whole = load_config("kepler", {"alpha": _ORDER_ALPHA, "epochs": epochs})
    return {
        "cloud": cloud,
        "linear": {name: r2_of(cloud, name) for name in _LATENTS},
        "quadratic": _quadratic_fits(cloud),
        "slices": {name: _slice(run, name) for name in _LATENTS},
        "orders": [_order_of_learning(run) for run in train_seeds(context, whole, seeds, every=2)],
    }


def _quadratic_fits(cloud: Data) -> dict[str, float]:
    targets = cloud["latents"] | {"phi0": on_circle(cloud["latents"]["phi0"])}
    return {name: quadratic_r2(cloud["z"], targets[name]) for name in _LATENTS}


def _slice(run: Run, varied: str) -> Floats:
    """orbits×states×3 embeddings of orbits that differ in one conserved quantity."""
    from phasescope.training.new_data import StateEncoder

    values = {name: np.full(_SLICE_ORBITS, value) for name, value in _CENTRE.items()}
    values[varied] = np.linspace(*_RANGES[varied], _SLICE_ORBITS)
    phases = np.tile((np.arange(_SLICE_STATES) + 0.5) / _SLICE_STATES, (_SLICE_ORBITS, 1))
    states = Orbits(*values.values()).states(phases)
    return StateEncoder.of_run(run)(states.reshape(-1, 4)).reshape(_SLICE_ORBITS, -1, 3)


def _order_of_learning(run: Run) -> str:
    """The latents in the order in which their degree-2 R² comes to stay above one half."""
    steps = run.steps
    fits = [_quadratic_fits(cloud_of(run, step)) for step in steps]
    last_below = {
        name: max(
            (s for s, fit in zip(steps, fits, strict=True) if fit[name] < _LEARNED), default=-1
        )
        for name in _LATENTS
    }
    learned = [name for name in _LATENTS if last_below[name] < steps[-1]]
    return ", ".join(LABELS[name] for name in sorted(learned, key=last_below.__getitem__))


def draw_bowl(data: Data, figure: Figure) -> None:
    figure.set_figheight(4.6)
    for column, name in zip(figure.subplots(2, 3).T, _LATENTS, strict=True):
        for axes, elevation in zip(column, (ABOVE, SIDE), strict=True):
            points = draw_cloud(axes, data["cloud"], name, elevation=elevation)
        figure.colorbar(points, ax=column, label=LABELS[name], location="bottom", shrink=0.7)


def draw_slices(data: Data, figure: Figure) -> None:
    figure.set_figheight(2.9)
    frame = upright(data["cloud"], "L")
    for axes, (name, z) in zip(figure.subplots(1, 3), data["slices"].items(), strict=True):
        draw_cloud(axes, data["cloud"], None)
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
    return Finding(counts[0][1] >= 0.75 * len(data["orders"]), f"At α = {_ORDER_ALPHA}: {listed}.")


BOWL = Experiment(
    name="physics-bowl",
    title="The geometry of the bowl",
    paper=Paper.TRANSITIONS,
    sizes={
        "quick": Size(10, "one run of 40 epochs at α = 1, and 2 of 20 at α = 0.2"),
        "standard": Size(160, "one run of 1,500 epochs at α = 1, and 8 of 300 at α = 0.2"),
        "paper": Size(260, "one run of 1,500 epochs at α = 1, and 16 of 300 at α = 0.2"),
    },
    measure=measure_geometry,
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
        ),
    ),
)


def measure_variants(context: Context) -> Data:
    data_sets, starts, epochs = context.pick(quick=(2, 1, 5), standard=(4, 3, 30), paper=(8, 5, 30))
    workshop = load_config("kepler-workshop", {"alpha": _ALPHA, "epochs": epochs})
    on_each = (workshop.updated({"data.seed": data_set}) for data_set in range(data_sets))
    crossed = [[_shape(run) for run in train_seeds(context, on, starts, epochs)] for on in on_each]
    trials = [trial for group in KEPLER.run(context).groups for trial in group.trials]
    seeds, epochs = context.pick(quick=(1, 5), standard=(3, 80), paper=(3, 1500))
    planted = []
    for shape, seed in product((Shape.FIGURE_EIGHT, Shape.FLAT), range(seeds)):
        name = f"planted-{shape.name}-seed-{seed}-epochs-{epochs}"
        planted.append(context.cached(name, partial(_retrain, context, name, shape, seed, epochs)))
    swept = [_shape(Run(trial.folder)) for trial in trials]
    return {"swept": swept, "crossed": crossed, "planted": planted}


def _shape(run: Run) -> Data:
    measures = bowl_of(cloud_of(run))
    return {"shape": measures.shape, **asdict(measures)}


def _retrain(context: Context, name: str, shape: Shape, seed: int, epochs: int) -> Data:
    """Make a network that embeds orbits as `shape`, and train it as usual on fresh data."""
    from phasescope.training import train

    stem = context.shared(name)
    weights = stem.with_suffix(".safetensors").resolve()
    write_tensors(weights, _planted_weights(shape, seed))
    changes = {"alpha": _ALPHA, "seed": seed, "epochs": epochs, "initial_weights": str(weights)}
    run = train(sparing(load_config("kepler", changes), epochs), stem, resume=True)
    return {"clouds": [cloud_of(run, 0), cloud_of(run)]}


def _planted_weights(shape: Shape, seed: int) -> dict[str, Floats]:
    import torch

    from phasescope.training import generator
    from phasescope.training.kinds import build_method

    network = build_method(load_config("kepler", {"seed": seed}), (4,)).encoder
    optimizer, rng = torch.optim.Adam(network.parameters(), 1e-2), generator(seed, "planting")
    for _ in range(_PLANTING_STEPS):
        orbits = Orbits.sample(256, rng)
        states = torch.from_numpy(orbits.states(rng.uniform(size=(256, 1)))[:, 0]).float()
        targets = torch.from_numpy(_RADIUS * _ideal(shape, orbits)).float()
        optimizer.zero_grad()
        torch.nn.functional.smooth_l1_loss(network(states), targets).backward()
        optimizer.step()
    return {name: to_numpy(value) for name, value in network.state_dict().items()}


def _ideal(shape: Shape, orbits: Orbits) -> Floats:
    angle, momentum = orbits.orientation, orbits.momentum
    if shape is Shape.FLAT:
        return (1.2 - momentum)[:, None] * np.column_stack(
            [np.cos(angle), np.sin(angle), 0 * angle]
        )
    radius = orbits.eccentricity / (-3 * orbits.energy)
    return np.column_stack([radius * np.cos(angle), radius * np.sin(2 * angle) / 2, 1.5 * momentum])


def draw_variants(data: Data, figure: Figure) -> None:
    figure.set_figheight(2.3)
    first_of_each = data["planted"][:: len(data["planted"]) // 2]
    clouds = [cloud for planted in first_of_each for cloud in planted["clouds"]]
    for axes, cloud in zip(figure.subplots(1, 4), clouds, strict=True):
        shape = bowl_of(cloud).shape
        draw_cloud(axes, cloud, "phi0", elevation=ABOVE)
        axes.set_title(
            f"{cloud['epoch']:g} epochs on: {shape}" if cloud["epoch"] else f"Planted {shape}"
        )
    figure.supxlabel("Seen along L, coloured by φ₀", fontsize=8)


def _tally(shapes: list[str]) -> str:
    return ", ".join(f"{count} {shape}" for shape, count in Counter(shapes).most_common())


def judge_frequency(data: Data) -> Finding:
    swept = [run["shape"] for run in data["swept"]]
    crossed = [run["shape"] for row in data["crossed"] for run in row]
    return Finding(
        Shape.FIGURE_EIGHT in swept + crossed,
        f"The timing sweep ended in {_tally(swept)}; the workshop recipe in {_tally(crossed)}.",
    )


def judge_data_sets(data: Data) -> Finding:
    counts = [sum(run["shape"] in _RARE_SHAPES for run in row) for row in data["crossed"]]
    starts = len(data["crossed"][0])
    return Finding(
        max(counts) >= 0.2 * starts and min(counts) == 0,
        f"Variants among {starts} starts on each data set: {', '.join(map(str, counts))}.",
    )


def judge_retraining(data: Data) -> Finding:
    changes = [[bowl_of(cloud).shape for cloud in run["clouds"]] for run in data["planted"]]
    ends = [last for first, last in changes if first in _RARE_SHAPES]
    return Finding(
        ends.count(Shape.BOWL) >= 0.75 * len(ends) > 0,
        f"Planted variants: {_tally([f'{first} to {last}' for first, last in changes])}.",
    )


VARIANTS = Experiment(
    name="physics-variants",
    title="Variants of the bowl",
    paper=Paper.TRANSITIONS,
    sizes={
        "quick": Size(10, "the timing sweep; 2 workshop runs; 2 planted variants, 5 epochs"),
        "standard": Size(
            70,
            "the timing sweep; 4 data sets × 3 starts of the workshop recipe for 30 epochs; "
            "6 planted variants, 80 epochs",
        ),
        "paper": Size(
            460,
            "the timing sweep; 8 data sets × 5 starts of the workshop recipe for 30 epochs; "
            "6 planted variants, 1,500 epochs",
        ),
    },
    measure=measure_variants,
    figures={"figure-14": draw_variants},
    claims=(
        Claim(
            "Figure 14",
            "Short windows sometimes give a figure-eight in place of the bowl.",
            "In some run, the loop of φ₀ encloses under half of its hull.",
            judge_frequency,
            why="The paper calls figure-eights occasional, and does not give the settings under "
            "which they came.",
        ),
        Claim(
            "Appendix C.1",
            "The variants follow the data set.",
            "One data set gives a variant in a fifth or more of its runs, and another in none.",
            judge_data_sets,
            cause=Cause.SCALE,
            why="The paper says that only some data sets give variants, and we tried four.",
        ),
        Claim(
            "Appendix C.1",
            "A variant retrains into the bowl on fresh data.",
            f"Three quarters of the networks fitted to a variant end as bowls at α = {_ALPHA}.",
            judge_retraining,
            cause=Cause.SCALE,
            why="Our variants are planted, as they seldom arise, and retrain for only 80 epochs.",
        ),
    ),
)
