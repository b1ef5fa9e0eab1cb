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
# The paper's temperature for ImageNet. That for CIFAR-10 is 0.5.
_COLD = 0.2


def measure(context: Context) -> Data:
    return {
        "runs": [_measure_one(context, alpha, {}) for alpha in ALPHAS],
        "cold": [_measure_one(context, alpha, {"method.temperature": _COLD}) for alpha in ALPHAS],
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
    figure.set_figheight(5.6)
    *tops, bottom = figure.subfigures(3, 1, squeeze=False).flat
    left, right = bottom.subplots(1, 2)
    inverse = [1 / alpha for alpha in ALPHAS]
    left.plot(inverse, inverse, "--", color=GREY, label="1/α")
    series = {"τ = 0.5": data["runs"], f"τ = {_COLD}": data["cold"]}
    for top, (name, runs) in zip(tops, series.items(), strict=True):
        for axes, run in zip(top.subplots(1, len(runs)), runs, strict=True):
            draw_sphere(axes, run["z"], run["classes"])
            axes.set_title(f"α = {run['alpha']:g}, {name}", loc="center")
        left.plot(inverse, [run["clusters_per_class"] for run in runs], "o-", label=name)
    left.set(title="Clusters a class", xlabel="1/α")
    left.legend()
    for run in data["runs"]:
        right.plot(run["epochs"], run["buds"], label=f"α = {run['alpha']:g}")
    right.set(title="Buds, less mergers, at τ = 0.5", xlabel="epoch")
    right.legend(loc="upper left", bbox_to_anchor=(1, 1))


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
        "standard": Size(300, SMALL_CIFAR),
        "paper": Size(1e7, "CIFAR-10, ResNet-18, 500 epochs for 4 α and 2 τ; needs a GPU"),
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
            f"Our variant, added after the claim above failed: it does at τ = {_COLD}.",
            _RULE,
            lambda data: _judge_counts(data["cold"][:2]),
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
