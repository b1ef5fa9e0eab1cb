"""Figure 16: a few classes settle at the corners of a polyhedron."""

from functools import partial
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial import ConvexHull

from phasescope.geometry.clusters import class_means, class_polyhedron, cluster_metrics
from phasescope.geometry.polyhedra import TOLERANCE_DEGREES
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
from phasescope.papers.vision.drawing import draw_sphere, facing
from phasescope.papers.vision.runs import QUICK, SMALL_CIFAR, TOO_SMALL, classes_of, image_run
from phasescope.papers.vision.seeds import IN_MOST_SEEDS, by_majority, each_seed, measure_seeds

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CLASS_COUNTS = (4, 5, 6, 10)
_ISOLATED_ARI = 0.9


def measure(context: Context, seed: int) -> Data:
    return {"runs": [_measure_one(context, count, seed) for count in CLASS_COUNTS]}


def _measure_one(context: Context, count: int, seed: int) -> Data:
    # With all ten classes the settings stay the preset's, so other experiments share the run.
    changes = {"data.classes": count} if count < CLASS_COUNTS[-1] else {}
    run = image_run(context, "cifar10", "cifar10", {**changes, "seed": seed})
    z, classes = run[-1], classes_of(run)
    polyhedron = class_polyhedron(z, classes)
    assert polyhedron is not None
    ari = np.nan_to_num(cluster_metrics(z, classes)["ari_singletons"])
    return {"count": count, "z": z, "classes": classes, "ari": ari, **polyhedron._asdict()}


def draw(data: Data, figure: "Figure") -> None:
    figure.set_figheight(2.2)
    runs = data["seeds"][0]["runs"]
    for axes, run in zip(figure.subplots(1, len(runs)), runs, strict=True):
        means = class_means(run["z"], run["classes"])
        # From straight above a corner or an edge, corners would hide one another.
        view = facing(np.array([1.0, 0.55, 0.2]) @ means[:3])
        corners = means @ view
        faces = ConvexHull(corners, qhull_options="QJ").simplices
        for edge in {edge for face in faces for edge in combinations(sorted(face), 2)}:
            axes.plot(*corners[list(edge), :2].T, color=GREY, linewidth=0.5, zorder=0)
        draw_sphere(axes, run["z"] @ view, run["classes"], size=14)
        axes.set_title(f"{run['count']} classes", loc="center")
        axes.set_xlabel(f"{run['error']:.1f}° from the\n{run['name']}", fontsize=7)


def _judge(chosen: slice, data: Data) -> Finding:
    seeds = [seed["runs"][chosen] for seed in data["seeds"]]
    met = [
        all(run["error"] <= TOLERANCE_DEGREES and run["ari"] >= _ISOLATED_ARI for run in runs)
        for runs in seeds
    ]
    return by_majority(met, " ".join(map(_describe, zip(*seeds, strict=True))))


def _describe(runs: tuple[Data, ...]) -> str:
    figures = " or ".join(dict.fromkeys(run["name"] for run in runs))
    errors, scores = ([run[key] for run in runs] for key in ("error", "ari"))
    return (
        f"{runs[0]['count']} classes: {each_seed(errors, '.1f')}° from the {figures}, "
        f"ARI {each_seed(scores, '.2f')}."
    )


_RULE = (
    f"{IN_MOST_SEEDS} ARI is at least {_ISOLATED_ARI} with outliers as singletons, and the class "
    f"means are within {TOLERANCE_DEGREES:g}° (root mean square) of"
)

EXPERIMENT = Experiment(
    name="vision-polyhedra",
    title="Classes form polyhedra",
    paper=Paper.TRANSITIONS,
    sizes={
        "quick": Size(8, QUICK),
        "standard": Size(220, SMALL_CIFAR),
        "paper": Size(
            9e6, "CIFAR-10, ResNet-18, 500 epochs, 4 numbers of classes, 3 seeds; needs a GPU"
        ),
    },
    measure=partial(measure_seeds, "polyhedra", measure),
    figures={"figure-16": draw},
    claims=(
        Claim(
            "Figure 16",
            "Four classes become isolated clusters at the corners of a regular tetrahedron.",
            f"{_RULE} one.",
            partial(_judge, slice(1)),
            cause=Cause.SCALE,
            why=TOO_SMALL,
        ),
        Claim(
            "Figure 16",
            "Five, six and ten classes form regular polyhedra too.",
            f"{_RULE} a figure in which equal charges come to rest.",
            partial(_judge, slice(1, None)),
            cause=Cause.SCALE,
            why=TOO_SMALL,
        ),
    ),
    data_set="CIFAR-10",
)
