"""Figures 8 and 9: with many classes on a sphere, clusters come to match them, later at low α."""

from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from phasescope.arrays import Floats, Ints
from phasescope.experiments import Claim, Context, Data, Experiment, Finding, Paper, Size
from phasescope.experiments.vision.drawing import draw_cone
from phasescope.experiments.vision.runs import QUICK, classes_of, image_run, readings
from phasescope.geometry.clusters import ClusterSearch, cluster_metrics
from phasescope.geometry.dbscan import NOISE
from phasescope.transitions import detect_in_curve

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ALPHAS = (1.0, 0.5, 0.33, 0.25, 0.1)
_PANELS = {
    "ari": "ARI",
    "ami": "AMI",
    "coverage": "Share of points clustered",
    "ari_singletons": "ARI, outliers as singletons",
}
_SMOOTHING = 3
_SHOWN_AT = (0.1, 0.25, 0.5, 0.75, 1.0)


def measure(context: Context) -> Data:
    return {"runs": [_measure_one(context, alpha) for alpha in ALPHAS]}


def _measure_one(context: Context, alpha: float) -> Data:
    run = image_run(context, "imagenet", "imagenet", {"alpha": alpha})
    classes, (epochs, snapshots) = classes_of(run), readings(run)
    metrics = [cluster_metrics(z, classes) for z in snapshots]
    shown = [round(share * (len(epochs) - 1)) for share in _SHOWN_AT]
    return {
        "alpha": alpha,
        "epochs": epochs,
        # With fewer than two clusters nothing agrees with the classes.
        **{name: np.nan_to_num([reading[name] for reading in metrics]) for name in _PANELS},
        "classes": classes,
        "shown_epochs": epochs[shown],
        "shown": np.stack([snapshots[index] for index in shown]),
        "resolved": _resolved_classes(ClusterSearch(snapshots[-1], classes).clusters, classes),
    }


def _resolved_classes(clusters: Ints, classes: Ints) -> int:
    """The classes that make up most of some cluster."""
    found = clusters != NOISE
    (cluster, label), counts = np.unique(
        [clusters[found], classes[found]], axis=1, return_counts=True
    )
    return len(set(label[2 * counts > np.bincount(clusters[found])[cluster]]))


def _smoothed(values: Floats) -> Floats:
    window = np.ones(_SMOOTHING)
    return np.convolve(values, window, "same") / np.convolve(np.ones_like(values), window, "same")


def draw_scores(data: Data, figure: "Figure") -> None:
    figure.set_figheight(4.2)
    panels = figure.subplots(2, 2, sharex=True, sharey=True)
    for axes, (name, title) in zip(panels.flat, _PANELS.items(), strict=True):
        for run in data["runs"]:
            axes.plot(run["epochs"], _smoothed(run[name]), label=f"α = {run['alpha']:g}")
        axes.set(title=title, xlabel="epoch")
        axes.label_outer()
    panels[1, 1].legend()


def draw_cones(data: Data, figure: "Figure") -> None:
    runs = data["runs"][::2]
    figure.set_figheight(4.4)
    for row, run in zip(figure.subplots(len(runs), len(_SHOWN_AT)), runs, strict=True):
        for axes, epoch, z in zip(row, run["shown_epochs"], run["shown"], strict=True):
            draw_cone(axes, z, run["classes"], centre=z[0])
            axes.set_title(f"epoch {epoch:g}", loc="center")
        row[0].set_ylabel(f"α = {run['alpha']:g}")


def _jumps(run: Data, name: str) -> list[float]:
    return [jump.at for jump in detect_in_curve(run["epochs"], run[name]) if jump.direction > 0]


def _by_alpha(data: Data, texts: list[str]) -> str:
    return "; ".join(f"α = {r['alpha']:g}: {t}" for r, t in zip(data["runs"], texts, strict=True))


def judge_jump(data: Data) -> Finding:
    ari, ami = (_jumps(data["runs"][0], name) for name in ("ari", "ami"))
    where = [", ".join(f"epoch {at:.0f}" for at in jumps) or "none" for jumps in (ari, ami)]
    return Finding(bool(ari) and not ami, f"Jumps at α = 1. ARI: {where[0]}. AMI: {where[1]}.")


def judge_delay(data: Data) -> Finding:
    level = _smoothed(data["runs"][0]["ari"])[-1] / 2
    times = [
        np.min(run["epochs"][_smoothed(run["ari"]) >= level], initial=np.inf)
        for run in data["runs"]
    ]
    texts = [f"{time:g}" if np.isfinite(time) else "never" for time in times]
    holds = all(sooner <= later for sooner, later in pairwise(times)) and times[0] < times[-1]
    return Finding(holds, f"The epoch at which ARI passes {level:.2f}. {_by_alpha(data, texts)}.")


def judge_detail(data: Data) -> Finding:
    counts = [run["resolved"] for run in data["runs"]]
    total = data["runs"][0]["classes"].max() + 1
    holds = min(counts[:2]) > max(counts[-2:])
    texts = [str(count) for count in counts]
    return Finding(holds, f"Of {total} classes, those with a cluster. {_by_alpha(data, texts)}.")


EXPERIMENT = Experiment(
    name="vision-agreement",
    title="ARI and AMI over training, for several α",
    paper=Paper.TRANSITIONS,
    sizes={
        "quick": Size(15, QUICK),
        "standard": Size(
            600,
            "Not ImageNet: 2,500 Tiny ImageNet images in 100 classes at 32 pixels, a ResNet-18 at "
            "1/8 width, Adam, 200 epochs, one seed",
        ),
        "paper": Size(1e9, "ImageNet, ResNet-50, 200 epochs for each of 5 α; needs GPUs"),
    },
    measure=measure,
    figures={"figure-8": draw_scores, "figure-9": draw_cones},
    claims=(
        Claim(
            "Figure 8",
            "ARI jumps suddenly during training, and AMI does not.",
            "At α = 1 the detector finds a rise in the ARI curve, and none in the AMI curve.",
            judge_jump,
        ),
        Claim(
            "Figure 8",
            "A lower α delays the rise of ARI.",
            "The epoch at which ARI passes half of its last value at α = 1 never falls as α "
            "falls, and is later at 0.1 than at 1.",
            judge_delay,
        ),
        Claim(
            "Figure 9",
            "Late in training, a high α has more fine, meaningful clusters than a low one.",
            "More classes are the majority of a cluster at α = 1 and 0.5 than at 0.25 and 0.1.",
            judge_detail,
        ),
    ),
    data_set="ImageNet or Tiny ImageNet",
)
