"""The paper's open question: do methods without negatives go through the Kepler transition?"""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from phasescope.core.errors import TrainingError
from phasescope.geometry.procrustes import phase_map
from phasescope.geometry.regression import linear_r2
from phasescope.papers import GREY, Cause, Claim, Context, Data, Experiment, Finding, Paper, Size
from phasescope.papers.physics.cloud_views import cloud_of, r2_of
from phasescope.papers.physics.sweeps import sparing
from phasescope.papers.vision.image_runs import readings
from phasescope.recording import Run
from phasescope.training.config import Config, load_config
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
# The search tries each rate with the method's own weights, and with this other choice of them.
_RATES = (0.01, 0.04, 0.16)
_OTHER_WEIGHTS: dict[str, Data] = {
    "byol": {"method.momentum": 0.9},
    "simsiam": {"method.hidden": 8},
    "vicreg": {"method.invariance": 10.0},
    "barlow-twins": {"method.redundancy": 0.03},
}
# The search has a seed of its own, so that the verdict is not on the run that was chosen.
_SEARCH_SEED = 100


def measure(context: Context) -> Data:
    seeds, epochs = context.pick(quick=(1, 12), standard=(3, 100), paper=(20, 1000))
    data = {}
    for kind in _NAMES:
        settings = _best_settings(context, kind) if kind in _OTHER_WEIGHTS else {}
        runs = [context.train(_config(kind, settings, seed, epochs)) for seed in range(seeds)]
        data[kind] = {"settings": settings, "runs": [_measure_one(run) for run in runs]}
    return data


def _config(kind: str, settings: Data, seed: int, epochs: int) -> Config:
    changes = {"method.kind": kind, "alpha": ALPHA, "seed": seed, "epochs": epochs}
    # Their published encoders have batch norm, and without it these two shrink to a point.
    changes["model.batch_norm"] = kind in ("byol", "simsiam")
    return sparing(load_config("kepler", changes | settings), every=1)


def _best_settings(context: Context, kind: str) -> Data:
    """The rate and weights with which a short run ends with the highest R² of L."""
    rates, epochs = context.pick(quick=(_RATES[:1], 3), standard=(_RATES, 40), paper=(_RATES, 400))

    def final_r2(settings: Data) -> float:
        try:
            run = context.train(_config(kind, settings, _SEARCH_SEED, epochs))
        except TrainingError:  # It diverged.
            return 0.0
        return float(np.mean([r2_of(cloud_of(run, step), "L") for step in run.steps[-3:]]))

    weights: tuple[Data, Data] = ({}, _OTHER_WEIGHTS[kind])
    return max(({"optimizer.lr": lr, **each} for each in weights for lr in rates), key=final_r2)


def _measure_one(run: Run) -> Data:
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
        for run in data[kind]["runs"]:
            (line,) = axes.plot(run["epochs"], run["r2"], linewidth=0.9)
            heights = np.interp(run["transitions"], run["epochs"], run["r2"])
            axes.plot(run["transitions"], heights, "o", color=line.get_color())
        axes.axhline(_LEARNT_R2, color=GREY, linestyle="--", linewidth=0.8)
        axes.set(title=name, xlabel="epoch", ylim=(-0.05, 1))
    panels[0].set_ylabel("R² of L (dots: transitions)")


def judge(kind: str, data: Data) -> Finding:
    runs, settings = data[kind]["runs"], data[kind]["settings"]
    chosen = ", ".join(f"{key} = {value}" for key, value in settings.items())
    ends = [run["r2"][-1] for run in runs]
    passed = sum(bool(run["to_bowl"]) and run["r2"][-1] >= _LEARNT_R2 for run in runs)
    return Finding(
        2 * passed > len(runs),
        f"{passed} of {len(runs)} seeds; {sum(bool(run['transitions']) for run in runs)} with a "
        f"transition of any kind. The R² of L ends at {min(ends):.2f} to {max(ends):.2f}."
        + (f" The search chose {chosen}." if chosen else ""),
    )


def _size(seconds: float, search: str, runs: str) -> Size:
    return Size(seconds, f"Kepler at α = {ALPHA}; the best of {search}, then {runs}")


NONCONTRASTIVE = Experiment(
    name="vision-noncontrastive",
    title="Methods without negatives on Kepler orbits",
    paper=Paper.NEITHER,
    sizes={
        "quick": _size(15, "2 settings by 3 epochs", "12 epochs and one seed"),
        "standard": _size(350, "6 settings by 40 epochs", "100 epochs and 3 seeds"),
        "paper": _size(15_000, "6 settings by 400 epochs", "1,000 epochs and 20 seeds"),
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
            ours=True,
            cause=Cause.UNKNOWN if kind == "infonce" else Cause.SCALE,
            why="The R² of L jumps, but the detector can miss so early a transition."
            if kind == "infonce"
            else "The search is small, and the runs are short.",
        )
        for kind, name in _NAMES.items()
    ),
)
