"""Can a short push of strong augmentation get a stuck run out of the disk, and does it stay out?"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from phasescope.papers import GREY, Claim, Context, Data, Experiment, Finding, Paper, Size
from phasescope.papers.physics.clouds import cloud_of, r2_of
from phasescope.papers.physics.sweeps import sparing
from phasescope.training.config import load_config

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_STRONG, _BEGINS, _EVERY = 0.3, 30, 5
_BOWL_R2 = 0.5


class Push(NamedTuple):
    """The α before and after, and the epochs of strong augmentation in between."""

    alpha: float
    length: int


_PUSHES = (Push(0.01, 40), Push(0.01, 120), Push(0.02, 40))


def measure(context: Context) -> Data:
    seeds, after = context.pick(quick=(1, 10), standard=(4, 150), paper=(16, 1000))
    pushes = context.pick(quick=_PUSHES[:1], standard=_PUSHES, paper=_PUSHES)
    return {"pushes": [_measure_push(context, push, seeds, after) for push in pushes]}


def _measure_push(context: Context, push: Push, seeds: int, after: int) -> Data:
    ends = _BEGINS + push.length
    schedule = [[_BEGINS, _STRONG], [ends, push.alpha]]
    changes = {"alpha": push.alpha, "epochs": ends + after, "data.alpha_schedule": schedule}
    config = sparing(load_config("kepler", changes), _EVERY)
    runs = [context.train(config.updated({"seed": seed})) for seed in range(seeds)]
    r2 = np.array([[r2_of(cloud_of(run, step), "L") for step in run.steps] for run in runs])
    return {**push._asdict(), "steps": runs[0].steps, "r2": r2, "released": r2[:, ends // _EVERY]}


def draw(data: Data, figure: "Figure") -> None:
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
    out = int(np.sum(released > _BOWL_R2))
    return Finding(out >= 0.75 * len(released), f"{out} of {len(released)} runs had left the disk.")


def judge_lasting(data: Data) -> Finding:
    holds, parts = True, []
    for push in data["pushes"]:
        final = push["r2"][push["released"] > _BOWL_R2, -1]
        stayed = int(np.sum(final > _BOWL_R2))
        holds &= stayed >= 0.75 * len(final) > 0
        parts.append(f"{stayed} of {len(final)} at α = {push['alpha']:g} after {push['length']}")
    return Finding(holds, f"Still out, by α and the epochs of the push: {'; '.join(parts)}.")


EXPERIMENT = Experiment(
    name="physics-push",
    title="A push of strong augmentation",
    paper=Paper.NEITHER,
    sizes={
        "quick": Size(4, "one push; one seed; 10 epochs after it"),
        "standard": Size(200, "3 pushes; 4 seeds each; 150 epochs after each"),
        "paper": Size(2000, "3 pushes; 16 seeds each; 1,000 epochs after each"),
    },
    measure=measure,
    figures={"push": draw},
    claims=(
        Claim(
            "Push",
            f"A spell at α = {_STRONG} gets a run out of the disk.",
            f"When it ends, the R² of L is above {_BOWL_R2} in three quarters of the runs.",
            judge_escape,
            ours=True,
        ),
        Claim(
            "Push",
            "The run stays out once α is weak again.",
            f"After each kind of push, three quarters of those runs end above {_BOWL_R2}.",
            judge_lasting,
            ours=True,
            why="At α = 0.01, the bowl of a short push may fall back into the disk.",
        ),
    ),
)
