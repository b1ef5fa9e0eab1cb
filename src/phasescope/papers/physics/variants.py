"""Figure 14: the bowl's rare variants, whether they follow the data set, and whether they last."""

from collections import Counter
from dataclasses import asdict
from functools import partial
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from phasescope.core.arrays import Floats, to_numpy
from phasescope.geometry.bowl import Shape
from phasescope.papers import Cause, Claim, Context, Data, Experiment, Finding, Paper, Size
from phasescope.papers.physics.clouds import ABOVE, bowl_of, cloud_of, draw_cloud, upright
from phasescope.papers.physics.sweeps import KEPLER, sparing
from phasescope.recording import Run
from phasescope.recording.tensor_file import write_tensors
from phasescope.training.config import load_config
from phasescope.training.data.kepler import Orbits

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_VARIANTS = (Shape.FIGURE_EIGHT, Shape.FLAT, Shape.THIN)
_ALPHA = 0.1
# About the radius of a trained bowl, and enough steps of regression to imitate one.
_RADIUS, _PLANTING_STEPS = 20.0, 600


def measure(context: Context) -> Data:
    data_sets, starts, epochs = context.pick(
        quick=(2, 1, 5), standard=(4, 3, 30), paper=(16, 8, 100)
    )
    workshop = sparing(load_config("kepler-workshop", {"alpha": _ALPHA, "epochs": epochs}), epochs)
    crossed = [
        [
            _shape(context.train(workshop.updated({"data.seed": data_set, "seed": start})))
            for start in range(starts)
        ]
        for data_set in range(data_sets)
    ]
    trials = [trial for group in KEPLER.run(context).groups for trial in group.trials]
    seeds, epochs = context.pick(quick=(1, 5), standard=(3, 80), paper=(16, 1500))
    return {
        "swept": [_shape(Run(trial.folder)) for trial in trials],
        "crossed": crossed,
        "planted": [
            context.cached(
                f"planted-{shape.name}-seed-{seed}-epochs-{epochs}",
                partial(_retrain, context, shape, seed, epochs),
            )
            for shape, seed in product((Shape.FIGURE_EIGHT, Shape.FLAT), range(seeds))
        ],
    }


def _shape(run: Run) -> Data:
    measures = bowl_of(cloud_of(run))
    return {"shape": measures.shape, **asdict(measures)}


def _retrain(context: Context, shape: Shape, seed: int, epochs: int) -> Data:
    """Make a network that embeds orbits as `shape`, and train it as usual on fresh data."""
    from phasescope.training import train

    stem = context.shared(f"planted-{shape.name}-seed-{seed}-epochs-{epochs}")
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


def draw(data: Data, figure: "Figure") -> None:
    figure.set_figheight(2.3)
    first_of_each = data["planted"][:: len(data["planted"]) // 2]
    clouds = [cloud for planted in first_of_each for cloud in planted["clouds"]]
    for axes, cloud in zip(figure.subplots(1, 4), clouds, strict=True):
        shape = bowl_of(cloud).shape
        frame = upright(cloud, "L")
        draw_cloud(axes, cloud, "phi0", frame=frame, elevation=ABOVE)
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
    counts = [sum(run["shape"] in _VARIANTS for run in row) for row in data["crossed"]]
    starts = len(data["crossed"][0])
    return Finding(
        max(counts) >= 0.2 * starts and min(counts) == 0,
        f"Variants among {starts} starts on each data set: {', '.join(map(str, counts))}.",
    )


def judge_retraining(data: Data) -> Finding:
    changes = [[bowl_of(cloud).shape for cloud in run["clouds"]] for run in data["planted"]]
    ends = [last for first, last in changes if first in _VARIANTS]
    return Finding(
        ends.count(Shape.BOWL) >= 0.75 * len(ends) > 0,
        f"Planted variants: {_tally([f'{first} to {last}' for first, last in changes])}.",
    )


EXPERIMENT = Experiment(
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
            3000,
            "the timing sweep; 16 data sets × 8 starts of the workshop recipe; "
            "32 planted variants, 1,500 epochs",
        ),
    },
    measure=measure,
    figures={"figure-14": draw},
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
