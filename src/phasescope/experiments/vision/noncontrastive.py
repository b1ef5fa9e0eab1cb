"""The paper's open question: do methods without negatives go through the Kepler transition?"""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from phasescope.config import load_config
from phasescope.experiments import GREY, Claim, Context, Data, Experiment, Finding, Paper, Size
from phasescope.experiments.vision.runs import readings
from phasescope.geometry.procrustes import phase_map
from phasescope.geometry.regression import linear_r2
from phasescope.transitions import detect

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NAMES = {
    "infonce": "InfoNCE",
    "byol": "BYOL",
    "simsiam": "SimSiam",
    "vicreg": "VICReg",
    "barlow-twins": "Barlow Twins",
}
# Strong enough that InfoNCE, the control, leaves the twisted disk early in every seed.
ALPHA = 0.2
# Halfway from the disk, which does not hold L, to the bowl, which does.
_LEARNT_R2 = 0.5
_MIN_GAIN = 0.2


def measure(context: Context) -> Data:
    seeds, epochs = context.pick(quick=(1, 12), standard=(4, 100), paper=(20, 1000))
    return {
        kind: [_measure_one(context, kind, seed, epochs) for seed in range(seeds)]
        for kind in _NAMES
    }


def _measure_one(context: Context, kind: str, seed: int, epochs: int) -> Data:
    changes = {"method.kind": kind, "alpha": ALPHA, "seed": seed, "epochs": epochs}
    # Their published encoders have batch norm, and without it these two shrink to a point.
    changes["model.batch_norm"] = kind in ("byol", "simsiam")
    run = context.train(load_config("kepler", changes))
    steps, snapshots = readings(run)
    r2 = np.array([linear_r2(z, run.probe.latents["L"]) for z in snapshots])
    found = detect(np.asarray(run.steps, dtype=float), phase_map(run)).transitions
    gains = [np.diff(np.interp([jump.start, jump.end], steps, r2))[0] for jump in found]
    return {
        "epochs": steps,
        "r2": r2,
        "transitions": [jump.at for jump in found],
        "to_bowl": [jump.at for jump, gain in zip(found, gains, strict=True) if gain >= _MIN_GAIN],
    }


def draw(data: Data, figure: "Figure") -> None:
    figure.set_figheight(2.0)
    panels = figure.subplots(1, len(_NAMES), sharey=True)
    for axes, (kind, name) in zip(panels, _NAMES.items(), strict=True):
        for run in data[kind]:
            (line,) = axes.plot(run["epochs"], run["r2"], linewidth=0.9)
            heights = np.interp(run["transitions"], run["epochs"], run["r2"])
            axes.plot(run["transitions"], heights, "o", color=line.get_color())
        axes.axhline(_LEARNT_R2, color=GREY, linestyle="--", linewidth=0.8)
        axes.set(title=name, xlabel="epoch", ylim=(-0.05, 1))
    panels[0].set_ylabel("R² of L (dots: transitions)")


def judge(kind: str, data: Data) -> Finding:
    runs = data[kind]
    ends = [run["r2"][-1] for run in runs]
    passed = sum(bool(run["to_bowl"]) and run["r2"][-1] >= _LEARNT_R2 for run in runs)
    return Finding(
        2 * passed > len(runs),
        f"{passed} of {len(runs)} seeds; {sum(bool(run['transitions']) for run in runs)} with a "
        f"transition of any kind. The R² of L ends at {min(ends):.2f} to {max(ends):.2f}.",
    )


EXPERIMENT = Experiment(
    name="vision-noncontrastive",
    title="Methods without negatives on Kepler orbits",
    paper=Paper.NEITHER,
    sizes={
        "quick": Size(15, f"Kepler at α = {ALPHA}, 12 epochs, one seed"),
        "standard": Size(350, f"Kepler at α = {ALPHA}, 100 epochs, 4 seeds"),
        "paper": Size(15_000, f"Kepler at α = {ALPHA}, 1,000 epochs, 20 seeds"),
    },
    measure=measure,
    figures={"noncontrastive": draw},
    claims=tuple(
        Claim(
            "Section 6",
            f"{name} learns the angular momentum L in a phase transition.",
            f"In most seeds the detector finds a transition over which the R² of L gains "
            f"{_MIN_GAIN}, and that R² ends above {_LEARNT_R2}.",
            partial(judge, kind),
        )
        for kind, name in _NAMES.items()
    ),
)
