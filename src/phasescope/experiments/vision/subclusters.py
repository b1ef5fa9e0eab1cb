"""Figure 17: clusters bud off larger ones, and a low α splits each class into about 1/α."""

from typing import TYPE_CHECKING

import numpy as np

from phasescope.experiments import GREY, Claim, Context, Data, Experiment, Finding, Paper, Size
from phasescope.experiments.vision.drawing import draw_sphere
from phasescope.experiments.vision.runs import QUICK, SMALL_CIFAR, classes_of, image_run, readings
from phasescope.geometry.budding import budding_curve
from phasescope.geometry.clusters import cluster_metrics

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ALPHAS = (1.0, 0.5, 0.25, 0.1)
_TOLERANCE = 0.25


def measure(context: Context) -> Data:
    return {"runs": [_measure_one(context, alpha) for alpha in ALPHAS]}


def _measure_one(context: Context, alpha: float) -> Data:
    run = image_run(context, "cifar10", "cifar10", {"alpha": alpha})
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
    runs = data["runs"]
    figure.set_figheight(4.0)
    top, bottom = figure.subfigures(2, 1, squeeze=False).flat
    for axes, run in zip(top.subplots(1, len(runs)), runs, strict=True):
        draw_sphere(axes, run["z"], run["classes"])
        axes.set_title(f"α = {run['alpha']:g}", loc="center")
    left, right = bottom.subplots(1, 2)
    inverse = [1 / run["alpha"] for run in runs]
    left.plot(inverse, inverse, "--", color=GREY, label="1/α")
    left.plot(inverse, [run["clusters_per_class"] for run in runs], "o-", label="measured")
    left.set(title="Clusters a class", xlabel="1/α")
    left.legend()
    for run in runs:
        right.plot(run["epochs"], run["buds"], label=f"α = {run['alpha']:g}")
    right.set(title="Buds, less mergers", xlabel="epoch")
    right.legend()


def _judge_counts(runs: list[Data]) -> Finding:
    ratios = np.array([run["clusters_per_class"] * run["alpha"] for run in runs])
    counts = "; ".join(f"α = {run['alpha']:g}: {run['clusters_per_class']:.1f}" for run in runs)
    return Finding(bool((np.abs(ratios - 1) <= _TOLERANCE).all()), f"Clusters a class. {counts}.")


def judge_budding(data: Data) -> Finding:
    run = data["runs"][0]
    buds, clusters = run["buds"][-1], run["clusters"]
    return Finding(
        clusters > 1 and 2 * buds >= clusters,
        f"{buds:g} more buds than mergers, and {clusters:g} clusters at the end.",
    )


_RULE = f"The clusters that hold 5% of a class number 1/α within {_TOLERANCE:.0%}, on average."

EXPERIMENT = Experiment(
    name="vision-subclusters",
    title="Budding, and 1/α clusters a class",
    paper=Paper.TRANSITIONS,
    sizes={
        "quick": Size(8, QUICK),
        "standard": Size(240, SMALL_CIFAR),
        "paper": Size(5e6, "CIFAR-10, ResNet-18, 500 epochs for each of 4 α; needs a GPU"),
    },
    measure=measure,
    figures={"figure-17": draw},
    claims=(
        Claim(
            "Figure 17",
            "At α = 0.5 each class splits in two, and at α = 1 it does not.",
            _RULE,
            lambda data: _judge_counts(data["runs"][:2]),
        ),
        Claim(
            "Figure 17",
            "At lower α too, each class splits into about 1/α clusters.",
            _RULE,
            lambda data: _judge_counts(data["runs"][2:]),
        ),
        Claim(
            "Appendix D.2",
            "Large clusters form first, and smaller ones bud off them.",
            "At α = 1, buds less mergers account for at least half of the last clusters.",
            judge_budding,
        ),
    ),
    data_set="CIFAR-10",
)
