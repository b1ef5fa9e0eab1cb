"""Files of weights: never read as embeddings, but put at their steps on a log's clock."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from phasescope.core import checkpoint
from phasescope.core.errors import InputError
from phasescope.core.history import History
from phasescope.core.pickles import outline_of
from phasescope.readers import names
from phasescope.readers.arrays.formats import is_array_file, open_arrays
from phasescope.readers.files import itemize, suffix_of, visible_files
from phasescope.readers.logs.readings import epoch_curve

_WEIGHT_NAME = re.compile(
    r".*\.(ckpt|keras|onnx|gguf|pth\.tar|weights\.h5)"
    r"|(pytorch_model|adapter_model|flax_model|tf_model)([-.].*)?\.(bin|safetensors|msgpack|h5)"
    r"|model(-\d+-of-\d+)?\.safetensors"
)
_TORCH_SUFFIXES = (".pt", ".pth", ".bin")
_PARAMETER = re.compile(
    r"(.*[./])?(weight|bias|kernel|running_mean|exp_avg|lora_[AB]|prompt_embeddings)(:0)?"
    r"|(.*[./])?(weight_[ih]h_l\d+|in_proj_weight)"
    r"|_metadata"  # torch adds this to the state of every module.
)


def is_weight_file(path: Path) -> bool:
    """Whether it is named as a framework's weights, or holds parameters and no embeddings."""
    if _WEIGHT_NAME.fullmatch(path.name.lower()):
        return True
    arrays = _names_of_arrays(path)
    parameters = [name for name in arrays if _PARAMETER.fullmatch(name)]
    # A lone array called `weight` may be each example's, but not one called `fc.weight`.
    is_model = len(parameters) > 1 or any(re.search("[./_]", name) for name in parameters)
    if arrays == ["weight"] and suffix_of(path) != ".npy":
        is_model = True
    return is_model and not names.find(arrays, (*names.EMBEDDINGS, *names.QUERIES))


def _names_of_arrays(path: Path) -> list[str]:
    if suffix_of(path) in _TORCH_SUFFIXES:
        return outline_of(path).tensors
    if suffix_of(path) == ".npy" or not is_array_file(path):
        return []
    try:
        return list(open_arrays(path))
    except InputError:
        return []  # The reader that needs the file will say what is wrong with it.


def with_checkpoints(history: History, log: Path, files: Sequence[Path] = ()) -> History:
    """Add the weights among `files` whose step can be told, and say which cannot.

    A trainer state also finds the checkpoints of its run that lie beside its own.
    """
    if is_state := log.name == checkpoint.TRAINER_STATE:
        home = checkpoint.run_folder_of(log.absolute())
        files = [*files, *visible_files(home, "checkpoint-*/*")]
    found = sorted({checkpoint.checkpoint_of(file) for file in files if is_weight_file(file)})
    if not found or len(history.snapshots):
        return history
    foreign = checkpoint.of_other_runs(found, log) if is_state else []
    steps = steps_in(history, (path for path in found if path not in foreign))
    end = steps.get(log.absolute().parent, np.inf)  # A checkpoint's own log ends with it.
    # Of several at one step, `last.ckpt` will be overwritten, so it is named only if it is alone.
    in_order = sorted(steps, key=lambda path: (steps[path], not path.name.startswith("last")))
    checkpoints = {steps[path]: str(path) for path in in_order if steps[path] <= end}
    notes = ["Only the log is analysed here; `phasescope scan` measures the weights on a probe."]
    if checkpoints:
        span = f"{history.unit} {min(checkpoints):.12g} to {max(checkpoints):.12g}"
        notes.append(f"{len(checkpoints)} checkpoint(s), from {span}.")
    if foreign:
        notes.append(f"Left out, as another run saved them: {itemize(p.name for p in foreign)}.")
    if undated := [path.name for path in found if path not in steps and path not in foreign]:
        notes.append(f"Weights whose {history.unit} is not known: {itemize(undated)}.")
    return replace(
        history,
        checkpoints=checkpoints,
        weight_steps=tuple(checkpoints),
        notes=(*history.notes, *notes),
    )


def steps_in(log: History, checkpoints: Iterable[Path]) -> dict[Path, float]:
    """The time of each checkpoint on the log's clock, where it can be told."""
    times = np.unique(np.concatenate([[], *(curve.steps for curve in log.scalars.values())]))
    epoch_ends: dict[float, float] = {}
    if log.unit == "epoch":
        epoch_ends = dict(zip(np.floor(times).tolist(), times.tolist(), strict=True))
    elif (epochs := epoch_curve(log)) is not None:
        epoch_ends = dict(zip(epochs.values.tolist(), epochs.steps.tolist(), strict=True))
    last_step = times.max(initial=0) if log.unit == "step" else None
    return checkpoint.steps_in_log(checkpoints, last_step, epoch_ends)
