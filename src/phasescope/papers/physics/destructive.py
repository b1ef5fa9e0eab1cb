"""What an augmentation does that only destroys information: noise on the states."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from phasescope.geometry.bowl import Shape
from phasescope.papers import Claim, Context, Data, Experiment, Finding, Paper, Size
from phasescope.papers.physics.clouds import bowl_of, cloud_of, r2_of
from phasescope.papers.physics.sweeps import sparing
from phasescope.training.config import load_config

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Standard deviations. A position's is about 1.2, and a momentum's 0.6.
_NOISES = (0.0, 0.03, 0.1, 0.3)
_ALPHA = 0.01


def measure(context: Context) -> Data:
    epochs, seeds = context.pick(quick=(10, 1), standard=(100, 2), paper=(400, 8))
    rows = []
    for seed in range(seeds):
        names = [f"noise-{noise}-seed-{seed}-epochs-{epochs}" for noise in _NOISES]
        clouds = [
            context.cached(name, partial(_train, context, name, noise, seed, epochs))
            for name, noise in zip(names, _NOISES, strict=True)
        ]
        rows.append([_describe(cloud) for cloud in clouds])
    return {key: np.array([[run[key] for run in row] for row in rows]) for key in rows[0][0]}


def _train(context: Context, name: str, noise: float, seed: int, epochs: int) -> Data:
    import torch

    from phasescope.training import Batch, Shard, generator, train
    from phasescope.training.config.sections import KeplerData
    from phasescope.training.tasks.simulated import KeplerTask

    class NoisyOrbits(KeplerTask):
        def batches(self, start: int, shard: Shard) -> Iterator[Batch]:
            for step, batch in enumerate(super().batches(start, shard), start):
                shape = (2, *batch.views[0].shape)
                draws = generator(seed, "noise", step).standard_normal(shape, np.float32)
                yield Batch(tuple(torch.stack(batch.views) + noise * torch.from_numpy(draws)))

    config = load_config("kepler", {"alpha": _ALPHA, "seed": seed, "epochs": epochs})
    assert isinstance(config.data, KeplerData)
    task = NoisyOrbits(config, config.data)
    return cloud_of(train(sparing(config, epochs), context.shared(name), resume=True, task=task))


def _describe(cloud: Data) -> Data:
    return {
        "radius": np.sqrt(cloud["z"].var(axis=0).sum()),
        "r2": r2_of(cloud, "L"),
        "disk": bowl_of(cloud).shape is Shape.DISK,
    }


def draw(data: Data, figure: "Figure") -> None:
    labels = {"radius": "radius of the cloud", "r2": "R² of L"}
    for axes, (key, label) in zip(figure.subplots(1, 2), labels.items(), strict=True):
        axes.plot([f"{noise:g}" for noise in _NOISES], data[key].T, "o-C0")
        axes.set(xlabel="noise on each state", ylabel=label, ylim=(0, 1 if key == "r2" else None))


def judge(data: Data) -> Finding:
    radii = ", ".join(f"{radius:.1f}" for radius in data["radius"].mean(axis=0))
    return Finding(
        bool((np.diff(data["radius"]) < 0).all() and data["disk"].all()),
        f"Radius {radii} at noise {', '.join(map(str, _NOISES))}; {data['disk'].sum()} of "
        f"{data['disk'].size} runs are still disks.",
    )


EXPERIMENT = Experiment(
    name="physics-noise",
    title="A destructive augmentation",
    paper=Paper.TRANSITIONS,
    sizes={
        "quick": Size(3, "4 levels of noise; one seed; 10 epochs"),
        "standard": Size(35, "4 levels of noise; 2 seeds; 100 epochs"),
        "paper": Size(500, "4 levels of noise; 8 seeds; 400 epochs"),
    },
    measure=measure,
    figures={"noise": draw},
    claims=(
        Claim(
            "Section 3.2",
            "A purely destructive augmentation only shrinks the representation.",
            f"With Gaussian noise on each view at α = {_ALPHA}, every step up in noise makes the "
            "cloud smaller in every seed, and it stays a disk.",
            judge,
        ),
    ),
)
