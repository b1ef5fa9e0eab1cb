"""Figure 2: a cosine that falls, rises and falls again, in theory and in training."""

from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

from phasescope import linear
from phasescope.core.arrays import Floats
from phasescope.papers import GREY, Claim, Context, Data, Experiment, Finding, Paper, Size
from phasescope.papers.linear.problems import at_every_scale
from phasescope.training.config import Config, load_config
from phasescope.training.config.sections import LinearData, LinearModel

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# A plateau: for this long, the cosine changes by less than this slope.
_SHORTEST_PLATEAU = 200
_FLAT_SLOPE = 2e-4


def flow_of(config: Config) -> tuple[Floats, Floats, float]:
    """The covariance, W₀ and β of the flow that training with `config` approximates."""
    assert isinstance(config.data, LinearData)
    assert isinstance(config.model, LinearModel)
    beta = config.optimizer.lr * config.data.steps_per_epoch
    return np.array(config.data.covariance), np.array(config.model.weights), beta


def measure(context: Context) -> Data:
    config = load_config("linear")
    times, exact = context.train(config).scalars["cosine"]
    epochs = context.pick(quick=400, standard=config.epochs, paper=config.epochs)
    noisy = context.train(config.updated({"data.sampling": "normal", "epochs": epochs}))
    return {
        "times": times,
        "theory": linear.cosine_curve(*flow_of(config), times),
        "exact": exact,
        "sampled": noisy.scalars["cosine"].values,
        "crossovers": [crossover.at for crossover in linear.crossovers(*flow_of(config))],
    }


def plateau_levels(times: Floats, values: Floats) -> list[float]:
    """The level of each long, flat stretch of a measured curve."""
    is_flat = np.abs(np.diff(values)) < _FLAT_SLOPE * np.diff(times)
    stretches = (list(rows) for flat, rows in groupby(range(len(is_flat)), is_flat.item) if flat)
    return [
        float(np.median(values[rows]))
        for rows in stretches
        if times[rows[-1] + 1] - times[rows[0]] >= _SHORTEST_PLATEAU
    ]


def draw(data: Data, figure: "Figure") -> None:
    panels = figure.subplots(1, 2, sharey=True)
    titles = {"exact": "Batches with exact moments", "sampled": "Sampled batches of 64"}
    for axes, (name, title) in zip(panels, titles.items(), strict=True):
        axes.vlines(data["crossovers"], -0.02, 0.64, GREY, ":", label="crossovers", linewidth=0.8)
        axes.plot(data["times"], data["theory"], "C0", label="gradient flow")
        times = data["times"][: len(data[name])]
        axes.plot(times[::3], data[name][::3], "oC1", markersize=2.4, label="training")
        axes.set(title=title, xlabel="time (β = 0.01)")
    panels[0].set_ylabel("cos(W, B)")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper right", ncols=3)


def judge(data: Data) -> Finding:
    levels = plateau_levels(data["times"], data["exact"])
    erased = data["times"][: len(data["sampled"])][np.abs(data["sampled"]) < 0.05]
    rises_and_falls = np.diff(levels).max(initial=0) > 0.1 and np.diff(levels).min() < -0.1
    gap = np.abs(data["exact"] - data["theory"]).max()
    return Finding(
        len(levels) >= 3 and bool(rises_and_falls) and gap < 0.02,
        f"Plateaus at {', '.join(f'{level:.2f}' for level in levels)}; training within {gap:.3f} "
        f"of theory. With sampled batches it is under 0.05 by t = {erased.min(initial=np.inf):g}.",
    )


EXPERIMENT = Experiment(
    name="linear-plateaus",
    title="Plateaus of the cosine, in any order",
    paper=Paper.TRANSITIONS,
    sizes=at_every_scale(55, "4 dimensions; two runs of 17,500 steps")
    | {"quick": Size(30, "4 dimensions; runs of 17,500 and 2,000 steps")},
    measure=measure,
    figures={"figure-2": draw},
    claims=(
        Claim(
            "Figure 2",
            "From suitable weights, the cosine passes through plateaus and is not monotonic.",
            f"Training on exact moments shows three or more flat stretches ({_SHORTEST_PLATEAU} "
            f"time units at a slope under {_FLAT_SLOPE}), with a rise and a fall of over 0.1 "
            "between them, and stays within 0.02 of theory.",
            judge,
            needs="quick",
        ),
    ),
)
