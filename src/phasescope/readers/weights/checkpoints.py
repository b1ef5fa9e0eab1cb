"""The checkpoints that lie beside a log, each at its step on that log's clock."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from phasescope.core.history import History
from phasescope.readers.files import listing, suffix_of
from phasescope.readers.logs.epochs import epoch_curve
from phasescope.readers.weights.pickles import outline_of
from phasescope.readers.weights.recognising import is_weight_file

SCAN_ADVICE = "`phasescope scan` measures the weights on a probe"

_FOLDER_OF_A_STEP = re.compile(r"checkpoint-(\d+)")
_NAMED_BY_STEP = re.compile(r"(?<![a-z])(?:step|iter)[=_-]?(\d+)")
_NAMED_BY_EPOCH = re.compile(r"(?:checkpoint|.*epoch)[=_-]?(\d+)\D.*")


def with_checkpoints(history: History, files: Sequence[Path]) -> History:
    """Add the weights among `files` whose step can be told, and say which cannot."""
    checkpoints: dict[float, str] = {}
    undated = []
    weights = list(filter(is_weight_file, files))
    by_epoch = _by_epoch(weights, history)
    for file in weights:
        if (dated := _by_step(file, history.unit) or by_epoch.get(file)) is None:
            undated.append(file.name)
        elif dated[0] not in checkpoints or not file.name.startswith("last"):
            checkpoints[dated[0]] = str(dated[1].absolute())
    if not checkpoints and not undated:
        return history
    notes = [f"Only the log is analysed here; {SCAN_ADVICE}."]
    if checkpoints:
        span = f"{history.unit} {min(checkpoints):.12g} to {max(checkpoints):.12g}"
        notes.append(f"{len(checkpoints)} checkpoint(s), from {span}.")
    if undated:
        notes.append(f"Weights whose {history.unit} is not known: {listing(undated)}.")
    return replace(
        history,
        checkpoints=dict(sorted(checkpoints.items())),
        weight_steps=tuple(sorted(checkpoints)),
        notes=(*history.notes, *notes),
    )


def _by_epoch(files: list[Path], history: History) -> dict[Path, tuple[float, Path]]:
    """Date the files that are named by epoch, if they plainly count epochs as the log does."""
    if history.unit == "epoch":
        steps = max((curve.steps for curve in history.scalars.values()), key=len)
        ends = dict(zip(np.floor(steps).tolist(), steps.tolist(), strict=True))
    elif (curve := epoch_curve(history)) is not None:
        ends = dict(zip(curve.values.tolist(), curve.steps.tolist(), strict=True))
    else:
        return {}
    named = {f: float(m[1]) for f in files if (m := _NAMED_BY_EPOCH.fullmatch(f.name.lower()))}
    # Keras counts its log from 0 and its files from 1. DINO, MAE and timm count both from 0.
    from_zero = 0 in named.values() or all(file.name.startswith("checkpoint") for file in named)
    agree = from_zero or 0 not in ends
    if not agree or min(named.values(), default=0) < min(ends):
        return {}
    return {file: (ends[epoch], file) for file, epoch in named.items() if epoch in ends}


def _by_step(file: Path, unit: str) -> tuple[float, Path] | None:
    """The step of a file of weights, and the path that a user would load."""
    if unit != "step":
        return None
    for folder in file.absolute().parents[
        :2
    ]:  # sentence-transformers gives each module a subfolder.
        if named := _FOLDER_OF_A_STEP.fullmatch(folder.name):
            return float(named[1]), folder
    named = _NAMED_BY_STEP.search(file.name.lower())
    if suffix_of(file) != ".ckpt":
        return (float(named[1]), file) if named else None
    return None if (step := _lightning_step(file, named)) is None else (step, file)


def _lightning_step(file: Path, named: re.Match[str] | None) -> float | None:
    """Lightning logs the weights that have taken n steps at step n − 1.

    Its global step counts each optimiser's steps, where its log counts batches.
    """
    numbers = outline_of(file).numbers
    taken = numbers.get("global_step", int(named[1]) if named else None)
    if taken is None:
        return None
    batches = numbers.get("_batches_that_stepped", taken)
    if taken > batches + 1:
        taken //= round(taken / (batches + 0.5))
    return float(max(taken - 1, 0))
