"""The checkpoints that lie beside a log, each at its step on that log's clock."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from phasescope.history import History
from phasescope.readers.files import listing, suffix_of
from phasescope.readers.weights.pickles import outline_of
from phasescope.readers.weights.recognising import is_weight_file

SCAN_ADVICE = "`phasescope scan` measures the weights on a probe"

_FOLDER_OF_A_STEP = re.compile(r"checkpoint-(\d+)")
_NAMED_BY_STEP = re.compile(r"(?<![a-z])(?:step|iter)[=_-]?(\d+)")
# DINO, MAE and timm number their checkpoints as their logs number the epochs.
_NAMED_BY_EPOCH = re.compile(r"checkpoint-?(\d+)\.pth(?:\.tar)?")


def with_checkpoints(history: History, files: Sequence[Path]) -> History:
    """Add the weights among `files` whose step can be told, and say which cannot."""
    checkpoints: dict[float, str] = {}
    undated = []
    for file in filter(is_weight_file, files):
        if (dated := _dated(file, history.unit)) is None:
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


def _dated(file: Path, unit: str) -> tuple[float, Path] | None:
    """The step of a file of weights, and the path that a user would load."""
    if unit == "epoch":
        named = _NAMED_BY_EPOCH.fullmatch(file.name)
        return (float(named[1]), file) if named else None
    if unit != "step":
        return None
    for folder in file.parents[:2]:  # sentence-transformers gives each module a subfolder.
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
