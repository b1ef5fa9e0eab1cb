"""Figures 8 and 9: with many classes on a sphere, clusters come to match them, later at low α."""

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from phasescope.core.arrays import Floats, Ints
from phasescope.geometry.clusters import ClusterSearch, cluster_metrics, directions
from phasescope.geometry.dbscan import NOISE
from phasescope.papers import Context, Data, Size
from phasescope.papers.vision import image_runs
from phasescope.papers.vision.drawing import draw_cone
from phasescope.papers.vision.image_runs import Tally, classes_of, each_seed, readings, seed_claim
from phasescope.recording import Run
from phasescope.transitions import detect_in_curve, detect_local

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
_MANY, _CREDITED, _CONCENTRATED = 5, 0.5, 2


def measure(context: Context, seed: int) -> Data:
    runs = [image_runs.image_run(context, "imagenet", {"alpha": a, "seed": seed}) for a in ALPHAS]
    return {
        "runs": [_measure_one(run, alpha) for run, alpha in zip(runs, ALPHAS, strict=True)],
        "local": _local_transitions(runs[0], classes_of(runs[0])),
    }


def _measure_one(run: Run, alpha: float) -> Data:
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


def _local_transitions(run: Run, classes: Ints) -> Data:
    """The transitions of single classes, and how much of the rise of ARI they make up.

    ARI is a score of the whole cloud. To share out its rise, each row gets its own score, and a
    transition is credited with what its rows gained while it lasted.
    """
    steps, clouds = np.array(run.steps), np.stack([directions(z) for z in run])
    scores = np.stack([row_scores(ClusterSearch(z, classes).clusters, classes) for z in clouds])
    found = detect_local(steps, clouds, classes)
    inside = np.zeros((len(steps) - 1, len(classes)), dtype=bool)
    for local in found:
        during = (steps[1:] > local.transition.start) & (steps[:-1] < local.transition.end)
        inside[np.ix_(during, local.rows)] = True
    gains = np.diff(scores, axis=0)
    return {
        "times": [local.transition.at for local in found],
        "credited": gains[inside].sum() / gains.sum() if gains.sum() > 0 else 0.0,
        "covered": inside.mean(),
    }


def row_scores(clusters: Ints, classes: Ints) -> Floats:
    """Each row's B-cubed F score: 2·|cluster ∩ class| / (|cluster| + |class|).

    An outlier is its own cluster.
    """
    outliers = clusters == NOISE
    clusters = np.where(outliers, clusters.max() + outliers.cumsum(), clusters)
    cells = np.unique(clusters * (classes.max() + 1) + classes, return_inverse=True)[1]
    shared, cluster_size, class_size = (np.bincount(of)[of] for of in (cells, clusters, classes))
    return 2 * shared / (cluster_size + class_size)


def _smoothed(values: Floats) -> Floats:
    window = np.ones(_SMOOTHING)
    return np.convolve(values, window, "same") / np.convolve(np.ones_like(values), window, "same")


def draw_scores(data: Data, figure: "Figure") -> None:
    figure.set_figheight(4.2)
    panels = figure.subplots(2, 2, sharex=True, sharey=True)
    for axes, (name, title) in zip(panels.flat, _PANELS.items(), strict=True):
        for index, runs in enumerate(zip(*(seed["runs"] for seed in data["seeds"]), strict=True)):
            curves = np.transpose([_smoothed(run[name]) for run in runs])
            first, *_ = axes.plot(runs[0]["epochs"], curves, f"C{index}", linewidth=0.9)
            first.set_label(f"α = {runs[0]['alpha']:g}")
        axes.set(title=title, xlabel="epoch")
        axes.label_outer()
    panels[1, 1].legend()


def draw_cones(data: Data, figure: "Figure") -> None:
    runs = data["seeds"][0]["runs"][::2]
    figure.set_figheight(4.4)
    for row, run in zip(figure.subplots(len(runs), len(_SHOWN_AT)), runs, strict=True):
        for axes, epoch, z in zip(row, run["shown_epochs"], run["shown"], strict=True):
            draw_cone(axes, z, run["classes"], centre=z[0])
            axes.set_title(f"epoch {epoch:g}", loc="center")
        row[0].set_ylabel(f"α = {run['alpha']:g}")


def _jumps(run: Data, name: str) -> list[float]:
    return [jump.at for jump in detect_in_curve(run["epochs"], run[name]) if jump.direction > 0]


def _listed(rows: Sequence[Sequence[object]]) -> str:
    """The figures of each α, from a row of them for each seed."""
    columns = zip(ALPHAS, zip(*rows, strict=True), strict=True)
    return "; ".join(f"α = {alpha:g}: {each_seed(column)}" for alpha, column in columns)


def _only_ari_jumps(seeds: list[Data]) -> Tally:
    ari, ami = ([_jumps(seed["runs"][0], name) for seed in seeds] for name in ("ari", "ami"))

    def epochs(jumps_by_seed: list[list[float]]) -> str:
        return each_seed(", ".join(f"{at:.0f}" for at in of) or "none" for of in jumps_by_seed)

    met = [bool(in_ari) and not in_ami for in_ari, in_ami in zip(ari, ami, strict=True)]
    return met, f"Epochs of jumps. ARI: {epochs(ari)}. AMI: {epochs(ami)}."


def _rise_times(runs: list[Data]) -> list[float]:
    level = _smoothed(runs[0]["ari"])[-1] / 2
    return [np.min(run["epochs"][_smoothed(run["ari"]) >= level], initial=np.inf) for run in runs]


def _rise_later(seeds: list[Data]) -> Tally:
    times = [_rise_times(seed["runs"]) for seed in seeds]
    met = [all(a <= b for a, b in pairwise(row)) and row[0] < row[-1] for row in times]
    texts = [[f"{time:g}" if np.isfinite(time) else "never" for time in row] for row in times]
    return met, f"Epochs: {_listed(texts)}."


def _resolve_more(seeds: list[Data]) -> Tally:
    counts = [[run["resolved"] for run in seed["runs"]] for seed in seeds]
    met = [min(row[:2]) > max(row[-2:]) for row in counts]
    return met, f"Classes with a cluster: {_listed(counts)}."


def _are_many_and_small(seeds: list[Data]) -> Tally:
    runs = [seed["local"] for seed in seeds]
    met = [
        len(run["times"]) >= _MANY
        and run["credited"] >= max(_CREDITED, _CONCENTRATED * run["covered"])
        for run in runs
    ]
    return met, (
        f"{each_seed(len(run['times']) for run in runs)} local transitions hold "
        f"{each_seed((run['credited'] for run in runs), '.0%')} of the rise, in "
        f"{each_seed((run['covered'] for run in runs), '.0%')} of the rows and epochs."
    )


AGREEMENT = image_runs.image_experiment(
    "vision-agreement",
    "ARI and AMI over training, for several α",
    {
        "standard": Size(
            970,
            "Not ImageNet: 10,000 Tiny ImageNet images in 200 classes at 16 pixels, an MLP, Adam, "
            "150 epochs, 3 seeds",
        ),
        "paper": Size(3e9, "ImageNet, ResNet-50, 200 epochs, 5 α, 3 seeds; needs GPUs"),
    },
    measure,
    figures={"figure-8": draw_scores, "figure-9": draw_cones},
    claims=(
        seed_claim(
            "Figure 8",
            "ARI jumps suddenly during training, and AMI does not.",
            "the detector finds a rise in the ARI curve at α = 1, and none in the AMI curve.",
            _only_ari_jumps,
        ),
        seed_claim(
            "Figure 8",
            "A lower α delays the rise of ARI.",
            "the epoch at which ARI passes half of its last value at α = 1 never falls as α falls, "
            "and is later at 0.1 than at 1.",
            _rise_later,
        ),
        seed_claim(
            "Figure 9",
            "Late in training, a high α has more fine, meaningful clusters than a low one.",
            "more classes are the majority of a cluster at α = 1 and 0.5 than at 0.25 and 0.1.",
            _resolve_more,
        ),
        seed_claim(
            "Section 4",
            "Many small transitions make up the rise of ARI.",
            f"the detector finds {_MANY} or more transitions of single classes at α = 1. They hold "
            f"{_CREDITED:.0%} of the rise in how well each row's cluster matches its class, and at "
            f"least {_CONCENTRATED} times their share of all rows and epochs.",
            _are_many_and_small,
        ),
    ),
    data_set="ImageNet or Tiny ImageNet",
)
