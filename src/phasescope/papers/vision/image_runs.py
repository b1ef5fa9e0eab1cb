"""What the image experiments have in common: their runs at each scale, and their seeds.

Each is measured once for every seed, and a claim holds if most seeds meet its rule.
"""

import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from phasescope.core.arrays import Floats, Ints
from phasescope.core.errors import InputError
from phasescope.papers import (
    Cause,
    Claim,
    Context,
    Data,
    Experiment,
    Finding,
    MissingData,
    Paper,
    Scale,
    Size,
)
from phasescope.recording import Run
from phasescope.training.config import load_config
from phasescope.training.data.images.cifar import find_cifar
from phasescope.training.data.images.download import PUBLIC_SETS, cache_folder

Tally = tuple[Sequence[bool], str]
"""Whether each seed met a rule, and the figures, in words."""

SEEDS = 3
# Checkpoints are seconds apart, so that stopping costs little. Only the last weights are kept.
_ON_GPU = {"compile": True, "record.checkpoint_every": 5, "record.weights_every": 1000}
# What stands in for each of the paper's presets at a smaller scale.
STAND_INS: dict[tuple[str, Scale], tuple[str, Data]] = {
    ("imagenet", "standard"): ("imagenet-mlp", {}),
    ("cifar10", "standard"): ("cifar10-convnet", {}),
    ("cifar10", "gpu"): (
        "cifar10",
        _ON_GPU | {"epochs": 30, "record.every": 1, "data.probe_share": 0.1},
    ),
    ("cifar10-simclr", "standard"): ("cifar10-simclr-small", {}),
    ("cifar10-simclr", "gpu"): (
        "cifar10-simclr",
        _ON_GPU | {"epochs": 80, "record.every": 2, "data.probe_share": 0.1},
    ),
}
_QUICK = Size(10, "8×8 digits in place of photographs, a small MLP, 20 epochs, one seed")
# Enough to draw a curve and to find a jump in it. Clustering every snapshot would cost more.
_READINGS = 50


def image_experiment(
    name: str,
    title: str,
    sizes: Mapping[Scale, Size],
    measure: Callable[[Context, int], Data],
    *,
    standard_seeds: int = SEEDS,
    **rest: Any,
) -> Experiment:
    """An experiment whose data hold, under "seeds", what `measure` gave for each seed."""
    sizes = {"quick": _QUICK, **sizes}

    def measure_seeds(context: Context) -> Data:
        if on_gpu := context.scale == "gpu":
            _check_for_gpu()
        seeds = range({"quick": 1, "standard": standard_seeds}.get(context.scale, SEEDS))
        stem = f"{name}-{zlib.crc32(sizes[context.scale].description.encode()):08x}"
        parts = (
            delayed(context.cached)(f"{stem}-{s}", partial(measure, context, s)) for s in seeds
        )
        # One run leaves the GPU idle while it saves or clusters. Side by side, they fill it.
        return {"seeds": Parallel(SEEDS if on_gpu else None)(parts)}

    return Experiment(name, title, Paper.TRANSITIONS, sizes, measure_seeds, **rest)


def seed_claim(
    source: str, statement: str, rule: str, tally: Callable[[list[Data]], Tally], **options: Any
) -> Claim:
    """The claim that most seeds meet `rule`. `tally` is given the measurement of each seed."""

    def judge(data: Data) -> Finding:
        met, measured = tally(data["seeds"])
        return Finding(
            2 * sum(met) > len(met), f"Met in {sum(met)} of {len(met)} seeds. {measured}"
        )

    why = "The paper trains a ResNet on the whole data set, for a length that it does not give."
    rule = f"In most seeds, {rule}"
    return Claim(source, statement, rule, judge, cause=Cause.SCALE, why=why, **options)


def each_seed(values: Iterable[object], form: str = "") -> str:
    """One figure for each seed, such as "92 / 84 / 100"."""
    return " / ".join(format(value, form) for value in values)


def image_run(context: Context, preset: str, changes: Mapping[str, Any]) -> Run:
    """The run of one of the paper's presets, or of what stands in for it at this scale."""
    if context.scale == "quick":
        method = load_config(preset).flat()
        same = {k: v for k, v in method.items() if k.startswith("method.") or k == "data.augment"}
        return context.train(load_config("digits", {"epochs": 20, **same, **changes}))
    name, smaller = STAND_INS.get((preset, context.scale), (preset, {}))
    path = _locate(preset.partition("-")[0], context.data).resolve()
    return context.train(load_config(name, {"data.path": str(path), **smaller, **changes}))


def classes_of(run: Run) -> Ints:
    assert run.probe.labels is not None
    return run.probe.labels.codes


def readings(run: Run) -> tuple[Floats, list[Floats]]:
    """The epochs and embeddings of about 50 evenly spaced snapshots, the last among them."""
    chosen = range(len(run) - 1, -1, -max(1, len(run) // _READINGS))[::-1]
    return np.asarray(run.steps, dtype=float)[chosen], [run[index] for index in chosen]


def _check_for_gpu() -> None:
    from phasescope.training.devices import pick_device

    if pick_device("auto").type == "cpu":
        raise InputError("torch sees no GPU, and a CPU would take weeks; use --scale standard")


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
