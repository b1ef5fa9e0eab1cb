"""What other augmentations do to the disk: noise that only destroys, and a short strong push."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from phasescope.geometry.bowl import Shape
from phasescope.papers import GREY, Claim, Context, Data, Experiment, Finding, Paper, Size
from phasescope.papers.physics.cloud_views import BOWL_R2, bowl_of, cloud_of, r2_curve, r2_of
from phasescope.papers.physics.sweeps import sparing, train_seeds
from phasescope.training.config import load_config

# Standard deviations. A position's is about 1.2, and a momentum's 0.6.
_NOISES = (0.0, 0.03, 0.1, 0.3)
_ALPHA = 0.01
_STRONG, _BEGINS, _EVERY = 0.3, 30, 5


def measure_noise(context: Context) -> Data:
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


def draw_noise(data: Data, figure: Figure) -> None:
    labels = {"radius": "radius of the cloud", "r2": "R² of L"}
    for axes, (key, label) in zip(figure.subplots(1, 2), labels.items(), strict=True):
        axes.plot([f"{noise:g}" for noise in _NOISES], data[key].T, "o-C0")
        axes.set(xlabel="noise on each state", ylabel=label, ylim=(0, 1 if key == "r2" else None))


def judge_noise(data: Data) -> Finding:
    radii = ", ".join(f"{radius:.1f}" for radius in data["radius"].mean(axis=0))
    return Finding(
        bool((np.diff(data["radius"]) < 0).all() and data["disk"].all()),
        f"Radius {radii} at noise {', '.join(map(str, _NOISES))}; {data['disk'].sum()} of "
        f"{data['disk'].size} runs are still disks.",
    )


NOISE = Experiment(
    name="physics-noise",
    title="A destructive augmentation",
    paper=Paper.TRANSITIONS,
    sizes={
        "quick": Size(3, "4 levels of noise; one seed; 10 epochs"),
        "standard": Size(35, "4 levels of noise; 2 seeds; 100 epochs"),
        "paper": Size(500, "4 levels of noise; 8 seeds; 400 epochs"),
    },
    measure=measure_noise,
    figures={"noise": draw_noise},
    claims=(
        Claim(
            "Section 3.2",
            "A purely destructive augmentation only shrinks the representation.",
            f"With Gaussian noise on each view at α = {_ALPHA}, every step up in noise makes the "
            "cloud smaller in every seed, and it stays a disk.",
            judge_noise,
        ),
    ),
)


class Push(NamedTuple):
    """The α before and after, and the epochs of strong augmentation in between."""

    alpha: float
    length: int


_PUSHES = (Push(0.01, 40), Push(0.01, 120), Push(0.02, 40))


def measure_push(context: Context) -> Data:
    seeds, after = context.pick(quick=(1, 10), standard=(4, 150), paper=(16, 1000))
    pushes = context.pick(quick=_PUSHES[:1], standard=_PUSHES, paper=_PUSHES)
    return {"pushes": [_try_push(context, push, seeds, after) for push in pushes]}


def _try_push(context: Context, push: Push, seeds: int, after: int) -> Data:
    ends = _BEGINS + push.length
    schedule = [[_BEGINS, _STRONG], [ends, push.alpha]]
    changes = {"alpha": push.alpha, "epochs": ends + after, "data.alpha_schedule": schedule}
    runs = train_seeds(context, load_config("kepler", changes), seeds, _EVERY)
    r2 = np.array([r2_curve(run, "L") for run in runs])
    return {**push._asdict(), "steps": runs[0].steps, "r2": r2, "released": r2[:, ends // _EVERY]}


def draw_push(data: Data, figure: Figure) -> None:
    panels = figure.subplots(1, len(data["pushes"]), sharey=True, squeeze=False)[0]
    for axes, push in zip(panels, data["pushes"], strict=True):
        axes.axvspan(_BEGINS, _BEGINS + push["length"], color=GREY, alpha=0.2, linewidth=0)
        axes.plot(push["steps"], push["r2"].T, "C0", linewidth=0.9)
        axes.set(
            title=f"α = {push['alpha']:g}; {_STRONG} where shaded", xlabel="epoch", ylim=(0, 1)
        )
    panels[0].set_ylabel("R² of L")


def judge_escape(data: Data) -> Finding:
    released = np.concatenate([push["released"] for push in data["pushes"]])
    out = int(np.sum(released > BOWL_R2))
    return Finding(out >= 0.75 * len(released), f"{out} of {len(released)} runs had left the disk.")


def judge_lasting(data: Data) -> Finding:
    holds, parts = True, []
    for push in data["pushes"]:
        final = push["r2"][push["released"] > BOWL_R2, -1]
        stayed = int(np.sum(final > BOWL_R2))
        holds &= stayed >= 0.75 * len(final) > 0
        parts.append(f"{stayed} of {len(final)} at α = {push['alpha']:g} after {push['length']}")
    return Finding(holds, f"Still out, by α and the epochs of the push: {'; '.join(parts)}.")


PUSH = Experiment(
    name="physics-push",
    title="A push of strong augmentation",
    paper=Paper.NEITHER,
    sizes={
        "quick": Size(4, "one push; one seed; 10 epochs after it"),
        "standard": Size(200, "3 pushes; 4 seeds each; 150 epochs after each"),
        "paper": Size(2000, "3 pushes; 16 seeds each; 1,000 epochs after each"),
    },
    measure=measure_push,
    figures={"push": draw_push},
    claims=(
        Claim(
            "Push",
            f"A spell at α = {_STRONG} gets a run out of the disk.",
            f"When it ends, the R² of L is above {BOWL_R2} in three quarters of the runs.",
            judge_escape,
            ours=True,
        ),
        Claim(
            "Push",
            "The run stays out once α is weak again.",
            f"After each kind of push, three quarters of those runs end above {BOWL_R2}.",
            judge_lasting,
            ours=True,
            why="At α = 0.01, the bowl of a short push may fall back into the disk.",
        ),
    ),
)
