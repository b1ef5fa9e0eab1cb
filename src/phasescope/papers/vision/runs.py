"""The image runs behind the experiments, and the data that they need."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from phasescope.core.arrays import Floats, Ints
from phasescope.papers import Context, Data, MissingData
from phasescope.training.config import load_config
from phasescope.training.data.images.cifar import find_cifar
from phasescope.training.data.images.download import PUBLIC_SETS, cache_folder

if TYPE_CHECKING:
    from phasescope.recording import Run

QUICK = "8×8 digits in place of photographs, a small MLP, 20 epochs, one seed"
SMALL_CIFAR = "200 CIFAR-10 images a class at 16 pixels, an MLP, Adam, 300 epochs, 3 seeds"
TOO_SMALL = "The paper trains a ResNet on the whole data set."
# What stands in for each of the paper's presets at the standard scale.
_STAND_INS: dict[str, tuple[str, Data]] = {
    "imagenet": (
        "imagenet-mlp",
        {"data.classes": 100, "data.per_class": 25, "data.probe_share": 1.0}
        | {"batch_size": 500, "epochs": 200, "record.every": 2},
    ),
    "cifar10": ("cifar10-mlp", {}),
    "cifar10-simclr": ("cifar10-simclr-small", {}),
}
# Enough to draw a curve and to find a jump in it. Clustering every snapshot would cost more.
_READINGS = 50


def image_run(context: Context, preset: str, data_set: str, changes: Mapping[str, Any]) -> "Run":
    """The paper's preset, a small one at the standard scale, or digits at the quick one."""
    if context.scale == "quick":
        method = load_config(preset).flat()
        same = {k: v for k, v in method.items() if k.startswith("method.") or k == "data.augment"}
        return context.train(load_config("digits", {"epochs": 20, **same, **changes}))
    name, smaller = (preset, {}) if context.scale == "paper" else _STAND_INS[preset]
    path = _locate(data_set, context.data).resolve()
    return context.train(load_config(name, {"data.path": str(path), **smaller, **changes}))


def classes_of(run: "Run") -> Ints:
    assert run.probe.labels is not None
    return run.probe.labels.codes


def readings(run: "Run") -> tuple[Floats, list[Floats]]:
    """The epochs and embeddings of about 50 evenly spaced snapshots, the last among them."""
    chosen = range(len(run) - 1, -1, -max(1, len(run) // _READINGS))[::-1]
    return np.asarray(run.steps, dtype=float)[chosen], [run[index] for index in chosen]


def _locate(data_set: str, given: Path | None) -> Path:
    """`--data` may be the data set itself, or a folder that holds it under its name."""
    places = [] if given is None else [*sorted(given.glob(f"*{data_set}*")), given]
    for place in [*places, cache_folder() / data_set]:
        if _holds(place, data_set):
            return place
    if public := PUBLIC_SETS.get(data_set):
        files = " and ".join(public.address + name for name in public.files)
        raise MissingData(f"download {files} into DIR/{data_set}, and give --data DIR")
    raise MissingData(
        "put class folders of ImageNet (or, for the standard scale, of Tiny ImageNet) in "
        "DIR/imagenet, and give --data DIR"
    )


def _holds(place: Path, data_set: str) -> bool:
    if data_set == "cifar10":
        return find_cifar(place) is not None
    # ImageNet's classes are named by their WordNet numbers.
    return any(any(folder.glob("n[0-9]*[0-9]")) for folder in (place, place / "train"))
