"""Appendix D.2: the clusters that α-SupCon makes of CIFAR-10's classes.

A few classes settle at the corners of a polyhedron (Figure 16). Clusters bud off larger ones, and
a low α splits each class into about 1/α of them (Figure 17).
"""

from functools import partial
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial import ConvexHull

from phasescope.geometry.clusters import (
    budding_curve,
    class_directions,
    class_polyhedron,
    cluster_metrics,
)
from phasescope.geometry.polyhedra import TOLERANCE_DEGREES
from phasescope.papers import GREY, Context, Data, Scale, Size
from phasescope.papers.vision import image_runs
from phasescope.papers.vision.drawing import draw_sphere, facing
from phasescope.papers.vision.image_runs import Tally, classes_of, each_seed, image_run, seed_claim

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CLASS_COUNTS = (4, 5, 6, 10)
_ISOLATED_ARI = 0.9
ALPHAS = (1.0, 0.5, 0.25, 0.1)
_TOLERANCE = 0.25
# The paper's temperature for ImageNet. That for CIFAR-10 is 0.5.
_COLD = 0.2


def _sizes(standard: float, gpu: float, paper: float) -> dict[Scale, Size]:
    small = (
        "1,000 CIFAR-10 images a class at 16 pixels, two convolutions and a projector, Adam, "
        "80 epochs, 3 seeds"
    )
    return {
        "standard": Size(standard, small),
        "gpu": Size(gpu, "CIFAR-10, ResNet-18, 30 epochs, 3 seeds"),
        "paper": Size(paper, "CIFAR-10, ResNet-18, 500 epochs, 3 seeds; needs a GPU"),
    }


def measure_polyhedra(context: Context, seed: int) -> Data:
    return {"runs": [_polyhedron(context, count, seed) for count in CLASS_COUNTS]}


def _polyhedron(context: Context, count: int, seed: int) -> Data:
    # With all ten classes the settings stay the preset's, so other experiments share the run.
    changes = {"data.classes": count} if count < CLASS_COUNTS[-1] else {}
    run = image_run(context, "cifar10", {**changes, "seed": seed})
    z, classes = run[-1], classes_of(run)
    polyhedron = class_polyhedron(z, classes)
    assert polyhedron is not None
    ari = np.nan_to_num(cluster_metrics(z, classes)["ari_singletons"])
    return {"count": count, "z": z, "classes": classes, "ari": ari, **polyhedron._asdict()}


def draw_polyhedra(data: Data, figure: "Figure") -> None:
    figure.set_figheight(2.2)
    runs = data["seeds"][0]["runs"]
    for axes, run in zip(figure.subplots(1, len(runs)), runs, strict=True):
        means = class_directions(run["z"], run["classes"])
        # From straight above a corner or an edge, corners would hide one another.
        view = facing(np.array([1.0, 0.55, 0.2]) @ means[:3])
        corners = means @ view
        faces = ConvexHull(corners, qhull_options="QJ").simplices
        for edge in {edge for face in faces for edge in combinations(sorted(face), 2)}:
            axes.plot(*corners[list(edge), :2].T, color=GREY, linewidth=0.5, zorder=0)
        draw_sphere(axes, run["z"] @ view, run["classes"], size=14)
        axes.set_title(f"{run['count']} classes", loc="center")
        axes.set_xlabel(f"{run['error']:.1f}° from the\n{run['name']}", fontsize=7)


def _are_regular(chosen: slice, seeds: list[Data]) -> Tally:
    by_seed = [seed["runs"][chosen] for seed in seeds]
    met = [
        all(run["error"] <= TOLERANCE_DEGREES and run["ari"] >= _ISOLATED_ARI for run in runs)
        for runs in by_seed
    ]
    return met, " ".join(map(_describe, zip(*by_seed, strict=True)))


def _describe(runs: tuple[Data, ...]) -> str:
    figures = " or ".join(dict.fromkeys(run["name"] for run in runs))
    errors, scores = ([run[key] for run in runs] for key in ("error", "ari"))
    return (
        f"{runs[0]['count']} classes: {each_seed(errors, '.1f')}° from the {figures}, "
        f"ARI {each_seed(scores, '.2f')}."
    )


_CORNER_RULE = (
    f"ARI is at least {_ISOLATED_ARI} with outliers as singletons, and the class means are within "
    f"{TOLERANCE_DEGREES:g}° (root mean square) of"
)
POLYHEDRA = image_runs.image_experiment(
    "vision-polyhedra",
    "Classes form polyhedra",
    _sizes(standard=640, gpu=350, paper=9e6),
    measure_polyhedra,
    figures={"figure-16": draw_polyhedra},
    claims=(
        seed_claim(
            "Figure 16",
            "Four classes become isolated clusters at the corners of a regular tetrahedron.",
            f"{_CORNER_RULE} one.",
            partial(_are_regular, slice(1)),
        ),
        seed_claim(
            "Figure 16",
            "Five, six and ten classes form regular polyhedra too.",
            f"{_CORNER_RULE} a figure in which equal charges come to rest.",
            partial(_are_regular, slice(1, None)),
        ),
    ),
    data_set="CIFAR-10",
)


def measure_subclusters(context: Context, seed: int) -> Data:
    cold = {"seed": seed, "method.temperature": _COLD}
    return {
        "runs": [_subclusters(context, alpha, {"seed": seed}) for alpha in ALPHAS],
        "cold": [_subclusters(context, alpha, cold) for alpha in ALPHAS[:2]],
    }


def _subclusters(context: Context, alpha: float, changes: Data) -> Data:
    run = image_run(context, "cifar10", {"alpha": alpha, **changes})
    classes, (epochs, snapshots) = classes_of(run), image_runs.readings(run)
    return {
        "alpha": alpha,
        "epochs": epochs,
        "buds": budding_curve(snapshots),
        "z": run[-1],
        "classes": classes,
        **cluster_metrics(run[-1], classes),
    }


def draw_subclusters(data: Data, figure: "Figure") -> None:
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


def _split_by_alpha(series: str, chosen: slice, seeds: list[Data]) -> Tally:
    alphas = list(ALPHAS)[chosen]
    counts = [_counts(seed[series][chosen]) for seed in seeds]
    met = (np.abs(np.multiply(counts, alphas) - 1) <= _TOLERANCE).all(axis=1)
    columns = zip(alphas, np.transpose(counts), strict=True)
    listed = "; ".join(f"α = {alpha:g}: {each_seed(column, '.1f')}" for alpha, column in columns)
    return met.tolist(), f"Clusters a class: {listed}."


def _bud(seeds: list[Data]) -> Tally:
    runs = [seed["runs"][0] for seed in seeds]
    buds, clusters = [run["buds"][-1] for run in runs], [run["clusters"] for run in runs]
    return (
        [bool(1 < last <= 2 * budded) for budded, last in zip(buds, clusters, strict=True)],
        f"{each_seed(buds, 'g')} more buds than mergers, and {each_seed(clusters, 'g')} clusters "
        "at the end.",
    )


_SPLIT_RULE = (
    f"the clusters that hold 5% of a class number 1/α within {_TOLERANCE:.0%}, on average."
)
SUBCLUSTERS = image_runs.image_experiment(
    "vision-subclusters",
    "Budding, and 1/α clusters a class",
    _sizes(standard=1250, gpu=700, paper=2e7),
    measure_subclusters,
    figures={"figure-17": draw_subclusters},
    claims=(
        seed_claim(
            "Figure 17",
            "At α = 0.5 each class splits in two, and at α = 1 it does not.",
            _SPLIT_RULE,
            partial(_split_by_alpha, "runs", slice(2)),
        ),
        seed_claim(
            "Figure 17",
            f"Added after the claim above failed: it does at τ = {_COLD}.",
            _SPLIT_RULE,
            partial(_split_by_alpha, "cold", slice(2)),
            ours=True,
        ),
        seed_claim(
            "Figure 17",
            "At lower α too, each class splits into about 1/α clusters.",
            _SPLIT_RULE,
            partial(_split_by_alpha, "runs", slice(2, None)),
        ),
        seed_claim(
            "Appendix D.2",
            "Large clusters form first, and smaller ones bud off them.",
            "buds less mergers account for half of the last clusters at α = 1.",
            _bud,
        ),
    ),
    data_set="CIFAR-10",
)
