"""Figure 15: the stages of SimCLR in three dimensions, with Euclidean distance."""

from typing import TYPE_CHECKING

import numpy as np

from phasescope.core.arrays import Floats, Ints
from phasescope.geometry.clusters import MIN_SAMPLES, clusters_per_class
from phasescope.geometry.dbscan import NOISE, dbscan_labels, nearest_points
from phasescope.papers import GREY, Context, Data, Size
from phasescope.papers.vision import image_runs
from phasescope.papers.vision.drawing import scatter_classes
from phasescope.papers.vision.image_runs import Tally, classes_of, each_seed, readings, seed_claim

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NEIGHBOURS = 10
# Islands are DBSCAN's clusters at the radius that makes this share of the points cores.
_CORE_SHARE = 0.9
_MIN_ISLAND_SHARE = 0.02
_SHOWN_AT = (0.02, 0.1, 0.3, 1.0)


def measure(context: Context, seed: int) -> Data:
    run = image_runs.image_run(context, "cifar10-simclr", {"seed": seed})
    classes, (epochs, snapshots) = classes_of(run), readings(run)
    purity, islands, per_class = np.transpose([_structure(z, classes) for z in snapshots])
    shown = [int(np.ceil(share * (len(epochs) - 1))) for share in _SHOWN_AT]
    return {
        "epochs": epochs,
        "purity": purity,
        "islands": islands,
        "islands_per_class": per_class,
        "chance": np.sum((np.bincount(classes) / len(classes)) ** 2),
        "classes": classes,
        "shown_epochs": epochs[shown],
        "shown": np.stack([snapshots[index] for index in shown]),
    }


def _structure(z: Floats, classes: Ints) -> tuple[float, int, float]:
    """The share of neighbours that are classmates, the large islands, and islands a class."""
    gaps, rows = nearest_points(z, 1 + _NEIGHBOURS)
    radius = np.quantile(gaps[:, MIN_SAMPLES - 1], _CORE_SHARE) + np.finfo(np.float32).tiny
    islands = dbscan_labels(z, [radius], MIN_SAMPLES)[0]
    large = np.bincount(islands[islands != NOISE]) >= _MIN_ISLAND_SHARE * len(z)
    purity = np.mean(classes[rows[:, 1:]] == classes[:, None])
    return float(purity), int(large.sum()), clusters_per_class(islands, classes)


def draw(data: Data, figure: "Figure") -> None:
    runs = data["seeds"]
    figure.set_figheight(1.7 * len(runs))
    panels = figure.subplots(len(runs), len(_SHOWN_AT) + 1, squeeze=False)
    for seed, ((*clouds, curve), run) in enumerate(zip(panels, runs, strict=True)):
        for axes, epoch, z in zip(clouds, run["shown_epochs"], run["shown"], strict=True):
            centred = z - z.mean(axis=0)
            principal = centred @ np.linalg.svd(centred, full_matrices=False)[2].T
            scatter_classes(axes, principal, run["classes"], size=1.5)
            axes.set_adjustable("datalim")
            axes.set_title(f"epoch {epoch:g}", loc="center")
        clouds[0].set_ylabel(f"seed {seed}")
        curve.plot(run["epochs"], run["purity"])
        curve.axhline(run["chance"], color=GREY, linestyle="--", linewidth=0.8)
        curve.set(title="Neighbours in class", xlabel="epoch", ylim=(0, None))


def _draw_apart(runs: list[Data]) -> Tally:
    first, last = ([run["purity"][index] for run in runs] for index in (0, -1))
    return (
        [bool(run["purity"][0] < 2 * run["chance"] <= run["purity"][-1]) for run in runs],
        f"From {each_seed(first, '.0%')} to {each_seed(last, '.0%')}, with "
        f"{runs[0]['chance']:.0%} by chance.",
    )


def _has_three_stages(run: Data) -> bool:
    apart, fine = run["islands"] >= 2, run["islands_per_class"] >= 2
    return bool(apart[-1] and fine[-1] and apart.argmax() < fine.argmax())


def _form_islands(runs: list[Data]) -> Tally:
    islands, each = ([run[key][-1] for run in runs] for key in ("islands", "islands_per_class"))
    return (
        [_has_three_stages(run) for run in runs],
        f"Large islands at the end: {each_seed(islands, 'g')}; {each_seed(each, '.1f')} a class.",
    )


STAGES = image_runs.image_experiment(
    "vision-stages",
    "The stages of SimCLR in three dimensions",
    {
        "standard": Size(
            100, "5,000 CIFAR-10 images, a ResNet-18 at 1/8 width, Adam, 40 epochs, one seed"
        ),
        "gpu": Size(750, "CIFAR-10, ResNet-18, 80 epochs, 3 seeds"),
        "paper": Size(8e6, "CIFAR-10, ResNet-18, 500 epochs, 3 seeds; needs a GPU"),
    },
    measure,
    standard_seeds=1,
    figures={"figure-15": draw},
    claims=(
        seed_claim(
            "Figure 15",
            "Without labels, the classes start mixed and then draw apart.",
            "the share of a point's 10 neighbours that are of its class starts below twice chance "
            "and ends above it.",
            _draw_apart,
            needs="gpu",  # A small SimCLR hardly learns CIFAR-10 at all.
        ),
        seed_claim(
            "Figure 15",
            "Margins open between classes, and later finer clusters form within them.",
            "two islands of 2% of the points appear, later two islands a class, and both last. "
            "Islands are DBSCAN's clusters when 90% of the points are cores.",
            _form_islands,
            needs="gpu",
        ),
    ),
    data_set="CIFAR-10",
)
