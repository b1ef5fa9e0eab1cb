"""Figure 17: clusters bud off larger ones, and a low α splits each class into about 1/α."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from phasescope.geometry.clusters import budding_curve, cluster_metrics
from phasescope.papers import (
    GREY,
    Cause,
    Claim,
    Context,
    Data,
    Experiment,
    Finding,
    Paper,
    Size,
)
from phasescope.papers.vision.drawing import draw_sphere
from phasescope.papers.vision.runs import (
    QUICK,
    SMALL_CIFAR,
    TOO_SMALL,
    classes_of,
    image_run,
    readings,
)
from phasescope.papers.vision.seeds import IN_MOST_SEEDS, by_majority, each_seed, measure_seeds

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ALPHAS = (1.0, 0.5, 0.25, 0.1)
_TOLERANCE = 0.25
# The paper's temperature for ImageNet. That for CIFAR-10 is 0.5.
_COLD = 0.2


def measure(context: Context, seed: int) -> Data:
    cold = {"seed": seed, "method.temperature": _COLD}
    return {
        "runs": [_measure_one(context, alpha, {"seed": seed}) for alpha in ALPHAS],
        "cold": [_measure_one(context, alpha, cold) for alpha in ALPHAS[:2]],
    }


def _measure_one(context: Context, alpha: float, changes: Data) -> Data:
    run = image_run(context, "cifar10", "cifar10", {"alpha": alpha, **changes})
    classes, (epochs, snapshots) = classes_of(run), readings(run)
    return {
        "alpha": alpha,
        "epochs": epochs,
        "buds": budding_curve(snapshots),
        "z": run[-1],
        "classes": classes,
        **cluster_metrics(run[-1], classes),
    }


def draw(data: Data, figure: "Figure") -> None:
    figure.set_figheight(3.6)
    top, bottom = figure.subfigures(2, 1, squeeze=False, height_ratios=(2, 3)).flat
    series, first = {"runs": "τ = 0.5", "cold": f"τ = {_COLD}"}, data["seeds"][0]
    shown = [(run, name) for key, name in series.items() for run in first[key]]
    for axes, (run, name) in zip(top.subplots(1, len(shown)), shown, strict=True):
        draw_sphere(axes, run["z"], run["classes"], size=3)
        axes.set_title(f"α = {run['alpha']:g}, {name}", loc="center", fontsize=8)
    left, right = bottom.subplots(1, 2)
    inverse = [1 / alpha for alpha in ALPHAS]
    left.plot(inverse, inverse, "--", color=GREY, label="1/α")
    for index, (key, name) in enumerate(series.items()):
        counts = np.transpose([_counts(seed[key]) for seed in data["seeds"]])
        left.plot(inverse[: len(counts)], counts, f"o-C{index}", linewidth=0.9)[0].set_label(name)
    left.set(title="Clusters a class, in each seed", xlabel="1/α")
    left.legend()
    for run in first["runs"]:
        right.plot(run["epochs"], run["buds"], label=f"α = {run['alpha']:g}")
    right.set(title="Buds, less mergers, at τ = 0.5", xlabel="epoch")
    right.legend(loc="upper left", bbox_to_anchor=(1, 1))


def _counts(runs: list[Data]) -> list[float]:
    return [run["clusters_per_class"] for run in runs]


def _judge_counts(series: str, chosen: slice, data: Data) -> Finding:
    alphas = list(ALPHAS)[chosen]
    counts = [_counts(seed[series][chosen]) for seed in data["seeds"]]
    met = (np.abs(np.multiply(counts, alphas) - 1) <= _TOLERANCE).all(axis=1)
    columns = zip(alphas, np.transpose(counts), strict=True)
    listed = "; ".join(f"α = {alpha:g}: {each_seed(column, '.1f')}" for alpha, column in columns)
    return by_majority(met.tolist(), f"Clusters a class: {listed}.")


def judge_budding(data: Data) -> Finding:
    runs = [seed["runs"][0] for seed in data["seeds"]]
    buds, clusters = [run["buds"][-1] for run in runs], [run["clusters"] for run in runs]
    return by_majority(
        [bool(1 < last <= 2 * budded) for budded, last in zip(buds, clusters, strict=True)],
        f"{each_seed(buds, 'g')} more buds than mergers, and {each_seed(clusters, 'g')} clusters "
        "at the end.",
    )


_RULE = (
    f"{IN_MOST_SEEDS} the clusters that hold 5% of a class number 1/α within {_TOLERANCE:.0%}, on "
    "average."
)

EXPERIMENT = Experiment(
    name="vision-subclusters",
    title="Budding, and 1/α clusters a class",
    paper=Paper.TRANSITIONS,
    sizes={
        "quick": Size(8, QUICK),
        "standard": Size(350, SMALL_CIFAR),
        "paper": Size(2e7, "CIFAR-10, ResNet-18, 500 epochs, 6 settings, 3 seeds; needs a GPU"),
    },
    measure=partial(measure_seeds, "subclusters", measure),
    figures={"figure-17": draw},
    claims=(
        Claim(
            "Figure 17",
            "At α = 0.5 each class splits in two, and at α = 1 it does not.",
            _RULE,
            partial(_judge_counts, "runs", slice(2)),
            cause=Cause.SCALE,
            why=TOO_SMALL,
        ),
        Claim(
            "Figure 17",
            f"Added after the claim above failed: it does at τ = {_COLD}.",
            _RULE,
            partial(_judge_counts, "cold", slice(2)),
            ours=True,
            cause=Cause.SCALE,
            why=TOO_SMALL,
        ),
        Claim(
            "Figure 17",
            "At lower α too, each class splits into about 1/α clusters.",
            _RULE,
            partial(_judge_counts, "runs", slice(2, None)),
            cause=Cause.SCALE,
            why=TOO_SMALL,
        ),
        Claim(
            "Appendix D.2",
            "Large clusters form first, and smaller ones bud off them.",
            f"{IN_MOST_SEEDS} buds less mergers account for half of the last clusters at α = 1.",
            judge_budding,
            cause=Cause.SCALE,
            why=TOO_SMALL,
        ),
    ),
    data_set="CIFAR-10",
)
