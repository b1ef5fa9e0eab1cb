"""Disjoint, sampled and all tuples from one small pool of real images."""

from functools import partial

import numpy as np
from matplotlib.figure import Figure

from phasescope import risk
from phasescope.core.arrays import Floats, Ints
from phasescope.papers import Claim, Context, Data, Experiment, Finding, MissingData, Paper, Size

TRIPLES = 100  # The pool is the 300 images of this many disjoint triples.
LOW_LOSS = 0.001  # Training stops here.
DISJOINT, ALL = "disjoint", "all"
# The limits are too wide to bind, as in the paper's experiment.
SETTINGS = {"method.k": 1, "model.spectral": 1e3, "optimizer.schedule": "constant"}


def measure(context: Context) -> Data:
    images, labels = _images(context)
    seeds, steps = context.pick(quick=(1, 200), standard=(4, 1000), paper=(10, 20_000))
    counts = context.pick(
        quick=(100, 10_000), standard=(100, 1000, 10_000), paper=(100, 1000, 10_000, 100_000)
    )
    arms: list[int | str] = [DISJOINT, *counts, ALL]
    return {
        str(arm): context.cached(
            f"risk-tuples-{arm}-{seeds}x{steps}", partial(_arm, images, labels, arm, seeds, steps)
        )
        for arm in arms
    }


def _images(context: Context) -> tuple[Floats, Ints]:
    """Rows of pixels, scaled so that mid-grey has length 1."""
    from sklearn.datasets import load_digits

    from phasescope.training.data.images.idx import is_idx_folder, read_idx_folder

    if context.scale != "paper":
        images, labels = load_digits(return_X_y=True)
    elif context.data is not None and is_idx_folder(context.data):
        images, labels = read_idx_folder(context.data, "t10k")
    else:
        raise MissingData("give --data a folder with the IDX files of MNIST or Fashion-MNIST")
    images = images.reshape(len(images), -1)
    return images / (images.max() / 2 * np.sqrt(images.shape[1])), labels


def _arm(images: Floats, labels: Ints, arm: int | str, seeds: int, steps: int) -> Data:
    from phasescope.papers.risk.fitting import configured, fit, over_seeds, rows_of
    from phasescope.training.tasks.labelled import LabelledTask

    scores = []
    for seed in range(seeds):
        pool = risk.disjoint_tuples(labels, 1, seed)[:TRIPLES].ravel()
        rest = np.setdiff1d(np.arange(len(labels)), pool)
        rows = rows_of(images[pool], labels[pool], images[rest], labels[rest])
        tuples: Ints | None = None
        if arm == DISJOINT:
            tuples = np.arange(len(pool)).reshape(-1, 3)
        elif isinstance(arm, int):
            tuples = risk.sample_tuples(rows.labels, 1, arm, seed)
        kind = "u-statistic" if tuples is None else "sub-sampled"
        settings = {**SETTINGS, "seed": seed, "method.kind": kind, "batch_size": 100}
        config = configured(settings, len(pool if tuples is None else tuples), steps)
        scores.append(fit(config, LabelledTask(config, rows, tuples), LOW_LOSS))
    return over_seeds(scores)


def draw(data: Data, figure: Figure) -> None:
    figure.set_figheight(2.9)
    titles = {"gap": "Test minus training loss", "zero_one": "Zero-one risk on the test images"}
    names = [f"{int(arm):,}" if arm.isdigit() else arm for arm in data]
    for axes, (key, title) in zip(figure.subplots(1, 2), titles.items(), strict=True):
        for place, (arm, scores) in enumerate(data.items()):
            colour = {DISJOINT: "C1", ALL: "C2"}.get(arm, "C0")
            axes.bar(place, np.mean(scores[key]), color=colour, alpha=0.7)
            axes.plot([place] * len(scores[key]), scores[key], ".k", markersize=4)
        axes.set_xticks(range(len(data)), names)
        axes.set(title=title, xlabel="tuples from the same 300 images (dots: seeds)")


def _means(data: Data, key: str) -> tuple[float, float, float]:
    """For disjoint tuples, the most sampled tuples, and all tuples."""
    disjoint, *_, most, complete = (float(np.mean(scores[key])) for scores in data.values())
    return disjoint, most, complete


def _reuse_helps(data: Data) -> Finding:
    disjoint, most, _ = _means(data, "gap")
    return Finding(most < disjoint, f"gap {most:.2f} for many sampled, {disjoint:.2f} for disjoint")


def _approaches_all(data: Data) -> Finding:
    disjoint, most, complete = _means(data, "gap")
    near = abs(most - complete) < abs(disjoint - complete) / 4
    return Finding(near, f"gap {most:.2f} for many sampled, {complete:.2f} for all tuples")


TUPLE_REUSE = Experiment(
    name="risk-tuples",
    title="Disjoint against sampled against all tuples, on real images",
    paper=Paper.GENERALIZATION,
    sizes={
        "quick": Size(15, "8×8 digits, 1 seed, up to 200 steps"),
        "standard": Size(90, "8×8 digits, 4 seeds, up to 1,000 steps"),
        "paper": Size(3000, "28×28 images from --data, 10 seeds, up to 20,000 steps"),
    },
    measure=measure,
    figures={"tuples": draw},
    claims=(
        Claim(
            source="Theorem 5.2",
            statement="Reusing points in many tuples generalizes better than disjoint tuples.",
            rule="The mean gap with the most sampled tuples is below that of disjoint tuples.",
            judge=_reuse_helps,
        ),
        Claim(
            source="Theorem 5.2",
            statement="With enough sampled tuples, training does as well as with all of them.",
            rule="The most sampled tuples come 4 times nearer to the gap of all than disjoint do.",
            judge=_approaches_all,
        ),
    ),
    data_set="MNIST or Fashion-MNIST (paper scale only)",
)
