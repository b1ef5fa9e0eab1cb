"""What a checkpoint is: its step, its run, and whether it is still the file that was measured.

A checkpoint is a file of weights, or a model's folder. Nothing here loads one.
"""

import json
import re
import zlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from phasescope.core.pickles import outline_of

WEIGHT_SUFFIXES = (".ckpt", ".pt", ".pth", ".pth.tar", ".bin", ".safetensors")
MODEL_MARKERS = ("modules.json", "adapter_config.json", "config.json")
TRAINER_STATE = "trainer_state.json"

_TRAINERS_FOLDER = re.compile(r"checkpoint-\d+")


def is_model_folder(path: Path) -> bool:
    """A lone config.json may hold the settings of any experiment, so weights must lie beside it."""
    has_weights = any(path.glob("*model*.safetensors")) or any(path.glob("*_model*.bin"))
    is_marked = has_weights and any((path / marker).exists() for marker in MODEL_MARKERS)
    return is_marked or (path / "modules.json").exists() or towers_in(path) is not None


def towers_in(folder: Path) -> tuple[Path, Path] | None:
    """The subfolders of a checkpoint that holds one model for queries and one for documents."""
    if (folder / "modules.json").exists():  # A sentence transformer routes its own inputs.
        return None
    models = {file.parent for file in folder.glob("*/*config.json")}
    queries, documents = (
        [model for model in models if re.fullmatch(f"({role}).?(encoder|model|tower)?", model.name)]
        for role in ("query|question|qry", "passage|psg|context|ctx|document|doc")
    )
    return (queries[0], documents[0]) if len(queries) == len(documents) == 1 else None


def is_checkpoint(path: Path) -> bool:
    """A trainer's folder that has lost its files must be reported, so its name is enough."""
    if path.is_dir():
        return bool(_TRAINERS_FOLDER.fullmatch(path.name)) or is_model_folder(path)
    return path.name.lower().endswith(WEIGHT_SUFFIXES)


def checkpoint_of(weights: Path) -> Path:
    """What a user would load for a file of weights: the folder of one step, or else the file."""
    # sentence-transformers gives each module a subfolder.
    folders = weights.absolute().parents[:2]
    steps = (folder for folder in folders if _named_time(folder) and is_checkpoint(folder))
    return next((one for one in steps if not any(one.glob("checkpoint-*"))), weights.absolute())


# Its step.


class Time(NamedTuple):
    """When a checkpoint was saved.

    Attributes:
        number: How many steps or epochs, as the trainer counted them in the name or the file.
        unit: "step" or "epoch", or None where a name such as `model_20.pt` does not say.
        lag: How many steps earlier the trainer's own log lists these weights.
    """

    number: int
    unit: str | None
    lag: int = 0


# A number is a time only if a word says so, since `seed-2` and `resnet50` are no steps. Lightning's
# names hold an epoch and a step, so the finer unit is tried first.
_WORDS = {
    "step": "steps?|iter(?:ation)?s?|updates?",
    "epoch": "epochs?|ep",
    None: "checkpoint|ckpt|chkpt|snapshot|model|weights|^",
}
_NUMBER = r"[-_=.]?(\d+)(k?)(?![a-z\d]|\.\d|-of-\d)"


def time_of(checkpoint: Path) -> Time | None:
    """The time that a checkpoint's name gives, or that one of Lightning's files holds."""
    named = _named_time(checkpoint)
    if checkpoint.suffix != ".ckpt":
        return named
    numbers = outline_of(checkpoint).numbers
    if (taken := numbers.get("global_step")) is None:
        return named._replace(lag=1) if named and "step=" in checkpoint.name else named
    # Lightning logs the weights that have seen n batches at step n − 1, and its global step counts
    # each batch once for each optimiser.
    batches, seen = numbers.get("_batches_that_stepped", taken), taken
    if taken > batches + 1:
        seen //= round(taken / (batches + 0.5))
    return Time(taken, "step", lag=taken - max(seen - 1, 0))


def _named_time(checkpoint: Path) -> Time | None:
    for unit, words in _WORDS.items():
        if match := re.search(rf"(?<![a-z])(?:{words}){_NUMBER}", checkpoint.name.lower()):
            sure = "step" if _TRAINERS_FOLDER.fullmatch(checkpoint.name) else unit
            return Time(int(match[1]) * (1000 if match[2] else 1), sure)
    return None


def steps_in_log(
    checkpoints: Iterable[Path], last_step: float | None, epoch_ends: Mapping[float, float]
) -> dict[Path, float]:
    """Where on a log's clock each checkpoint lies. Those of which it is not sure are left out.

    Args:
        last_step: The end of a log that counts steps, or None if it counts something else.
        epoch_ends: For each epoch as the log numbers it, the time of its last row.
    """
    times = {path: time for path in checkpoints if (time := time_of(path))}
    highest = max((time.number for time in times.values() if time.unit is None), default=0)
    # Bare numbers count whatever the log has about as many of.
    bare = None
    if epoch_ends and highest <= max(epoch_ends) + 1:
        bare = "epoch"
    elif last_step and last_step / 2 <= highest <= last_step * 2:
        bare = "step"
    steps, epochs = {}, {}
    for path, time in times.items():
        if (time.unit or bare) == "step" and last_step is not None:
            steps[path] = float(max(time.number - time.lag, 0))
        elif (time.unit or bare) == "epoch" and epoch_ends:
            epochs[path] = time.number
    if epochs and (shift := _epoch_shift(epochs, epoch_ends)) is not None:
        steps |= {p: epoch_ends[n + shift] for p, n in epochs.items() if n + shift in epoch_ends}
    return steps


def _epoch_shift(files: Mapping[Path, int], rows: Collection[float]) -> int | None:
    """What to add to a file's epoch to get its row's, since either may count from 0 or from 1."""
    numbers, one, first, last = set(files.values()), next(iter(files)), min(rows), max(rows)
    if re.fullmatch(r"epoch\d+\.pt", one.name) and (one.parent.parent / "results.csv").exists():
        return 1 if first else 0  # Ultralytics counts its files from 0.
    if one.suffix in (".keras", ".h5", ".hdf5") and 0 not in numbers:
        return 0 if first == 1 else -1  # Keras counts its files from 1, and its rows from 0.
    if first > 0:  # A file 0 is then either the first epoch or the start.
        return 0 if 0 not in numbers or last in numbers else None
    if last + 1 in numbers and 0 not in numbers:
        return -1
    if one.name.startswith("checkpoint"):  # DINO, MAE and timm count both from 0.
        return 0
    same_start, same_end = 0 in numbers, {last - 1, last} <= numbers
    return 0 if (same_start or same_end) and last + 1 not in numbers else None


# Its run. Hugging Face's Trainer saves its log so far in each checkpoint. A second run in the same
# folder replaces some checkpoints and leaves the others, and only those logs tell them apart.


def run_folder_of(state: Path) -> Path:
    """The folder of the run that wrote a trainer_state.json."""
    return state.parent.parent if _TRAINERS_FOLDER.fullmatch(state.parent.name) else state.parent


def newest_state(states: Sequence[Path]) -> Path:
    """Of the trainer states in one run's folder, the fullest of the run that wrote there last."""
    logs = {state: _log_in(state) for state in states}
    latest = logs[max(states, key=lambda state: (bool(logs[state]), state.stat().st_mtime_ns))]
    return max(
        (state for state in states if logs[state][: len(latest)] == latest),
        key=lambda state: (len(logs[state]), _named_time(state.parent) or (float("inf"),)),
    )


def of_other_runs(checkpoints: Iterable[Path], state: Path) -> list[Path]:
    """The checkpoints whose own log contradicts that of a trainer state."""
    ours = _log_in(state)
    logs = ((checkpoint, _log_in(checkpoint / TRAINER_STATE)) for checkpoint in checkpoints)
    return [checkpoint for checkpoint, log in logs if log[: len(ours)] != ours[: len(log)]]


def _log_in(state: Path) -> list[Any]:
    with suppress(OSError, ValueError, LookupError, TypeError):  # Its reader says what is wrong.
        return list(json.loads(state.read_bytes(), parse_constant=str)["log_history"])
    return []


# Whether it is still the one that was measured.

Stamp = Sequence[int] | int
"""A file's size, time of change and CRC-32. Runs of formats 1 and 2 may hold `_sampled_crc`."""
Fingerprint = Mapping[str, Stamp]
"""The stamp of each of a checkpoint's files, by its path in the folder, or under "" for a file."""

# People delete a trainer's state to save room, and that changes no embedding.
_NOT_THE_MODEL = re.compile(
    r"optimizer|scheduler|scaler|rng_state|train(er_state|ing_args)|global_step|checkpoint-|\."
)
_LARGE = 2**22  # A smaller file may be written twice within one tick of the file system's clock.


def fingerprint(checkpoint: Path) -> Fingerprint:
    """It is empty for a checkpoint that cannot be read."""
    with suppress(OSError):
        files = files_of(checkpoint).items()
        return {name: [*_size_and_time(file), _crc(file)] for name, file in files}
    return {}


def has_same_files(checkpoint: Path, earlier: Fingerprint) -> bool:
    """Whether the model is as it was, with its settings and its tokenizer. A copy counts."""
    with suppress(OSError):
        files = files_of(checkpoint)
        return files.keys() == earlier.keys() and all(_fits(files[n], earlier[n]) for n in files)
    return False


def has_same_weights(checkpoint: Path, earlier: Fingerprint) -> bool:
    """Whether some of its files of weights are left, and none has been overwritten."""
    names = {name for name in earlier if not name or name.endswith((*WEIGHT_SUFFIXES, ".distcp"))}
    with suppress(OSError):
        files = files_of(checkpoint)
        left = names & files.keys()
        is_there = bool(left) if names else checkpoint.exists()
        return is_there and all(_fits(files[name], earlier[name]) for name in left)
    return False


def files_of(checkpoint: Path) -> dict[str, Path]:
    """The model's own files, without its trainer's, under the names of a `Fingerprint`."""
    if not checkpoint.is_dir():
        return {"": checkpoint}
    parts = [part for part in checkpoint.iterdir() if not _NOT_THE_MODEL.match(part.name)]
    # A sentence transformer's modules, such as `0_Router`, may have modules of their own.
    within = (part.glob("**/*" if part.name[0].isdigit() else "*") for part in parts)
    files = sorted(filter(Path.is_file, chain(parts, *within)))
    return {file.relative_to(checkpoint).as_posix(): file for file in files}


def _fits(file: Path, stamp: Stamp) -> bool:
    """A large file is read only if its time has changed, which a copy does too."""
    if isinstance(stamp, int):
        return _sampled_crc(file) == stamp
    size, time = _size_and_time(file)
    is_untouched = time == stamp[1] and size > _LARGE
    return size == stamp[0] and (is_untouched or _crc(file) == stamp[2])


def _size_and_time(file: Path) -> tuple[int, int]:
    status = file.stat()
    return status.st_size, status.st_mtime_ns


def _crc(file: Path) -> int:
    """All of it is read, since training may have changed only a head or a few rows."""
    size, time = _size_and_time(file)
    read = _crc_of_version if size > _LARGE else _crc_of_version.__wrapped__
    return read(file.absolute(), size, time)


@cache
def _crc_of_version(file: Path, size: int, time: int) -> int:
    crc = 0
    with file.open("rb") as stream:
        while block := stream.read(2**20):
            crc = zlib.crc32(block, crc)
    return crc


def _sampled_crc(file: Path) -> int:
    """The CRC-32 of the size, and of 256 bytes at each of 64 evenly spaced places."""
    size = file.stat().st_size
    crc = zlib.crc32(str(size).encode())
    with file.open("rb", buffering=0) as stream:
        for start in range(0, size, max(size // 64, 256)):
            stream.seek(start)
            crc = zlib.crc32(stream.read(256), crc)
    return crc
