"""What a measurement is given: its scale, its data, and work that it shares with others."""

import hashlib
import io
import json
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args

import numpy as np

from phasescope import training
from phasescope.core.atomic import write_atomically
from phasescope.core.errors import InputError
from phasescope.recording import Run
from phasescope.recording.folder import RunFolder
from phasescope.training.config import Config, load_config

Scale = Literal["quick", "standard", "gpu", "paper"]
SCALES: tuple[Scale, ...] = get_args(Scale)
COMMON_SCALES: tuple[Scale, ...] = ("quick", "standard", "paper")
"""The scales that every experiment has."""

T = TypeVar("T")
Data = dict[str, Any]
"""Arrays, numbers, strings and None, nested at will in lists and in dicts with string keys."""

_TREE = "json"
_REFERENCE = "$array"


class MissingData(InputError):
    """An experiment lacks its data set. The message says how to get it."""


@dataclass(frozen=True)
class Context:
    """The surroundings of a measurement.

    Attributes:
        scale: How large to make it.
        out: The folder of results, common to all experiments and scales.
        data: The folder given as `--data`.
        say: Shows a line of progress.
    """

    scale: Scale
    out: Path
    data: Path | None = None
    say: Callable[[str], None] = lambda line: None

    def pick(self, *, quick: T, standard: T, paper: T) -> T:
        """The value for this scale."""
        return {"quick": quick, "standard": standard, "paper": paper}[self.scale]

    def train(self, config: Config) -> Run:
        """The finished run of `config`: reused, resumed or begun, whichever experiment asks."""
        folder = _folder_of(config, self.out / "runs")
        # Weights are kept after the last snapshot. Asking the trainer would load torch.
        if RunFolder(folder).checkpoint.exists() and config.epochs in Run(folder).weight_steps:
            return Run(folder)
        self.say(f"run {folder}")
        return training.train(config, folder, resume=folder.exists())

    def shared(self, name: str) -> Path:
        """A path for work, such as a sweep, that this scale's experiments have in common."""
        return self.out / self.scale / "shared" / name

    def cached(self, name: str, compute: Callable[[], Data]) -> Data:
        """A part of a measurement, computed once a scale, so that an interruption keeps it."""
        path = self.shared(f"{name}.npz")
        if not path.exists():
            self.say(name)
            save_data(path, compute())
        return load_data(path)


def _folder_of(config: Config, home: Path) -> Path:
    """Folders are named by a hash of the settings. It changes when a version of phasescope adds a
    setting, so the settings stored in the other folders are compared too."""
    named = home / hashlib.sha256(config.model_dump_json().encode()).hexdigest()[:12]
    if named.exists():
        return named
    same = (folder for folder in sorted(home.glob("*")) if _was_trained_with(folder, config))
    return next(same, named)


def _was_trained_with(folder: Path, config: Config) -> bool:
    file = RunFolder(folder).config
    if not file.is_file():
        return False
    stored = _read_config(file, file.stat().st_mtime_ns)
    if config.record.every is None:  # The trainer stores the spacing that it chose.
        left_open = {"every": None, "dense_start": config.record.dense_start}
        record = stored.record.model_copy(update=left_open)
        stored = stored.model_copy(update={"record": record})
    return stored == config


@cache
def _read_config(file: Path, modified: int) -> Config:
    return load_config(file)


def save_data(path: Path, data: Data) -> None:
    """Write one .npz: each array under its path, such as `data/runs/0`, and the rest as `json`."""
    arrays: dict[str, Any] = {}

    def strip(value: Any, place: str) -> Any:
        if isinstance(value, np.ndarray):
            arrays[place] = value
            return {_REFERENCE: place}
        if isinstance(value, Mapping):
            return {str(key): strip(item, f"{place}/{key}") for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [strip(item, f"{place}/{index}") for index, item in enumerate(value)]
        return value.item() if isinstance(value, np.generic) else value

    arrays[_TREE] = json.dumps(strip(data, "data"))
    content = io.BytesIO()
    np.savez_compressed(content, **arrays)
    write_atomically(path, content.getvalue())


def load_data(path: Path) -> Data:
    """Read what `save_data` wrote. Tuples come back as lists, and keys as strings."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            return json.loads(
                arrays[_TREE].item(),
                object_hook=lambda node: arrays[node[_REFERENCE]] if _REFERENCE in node else node,
            )
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"cannot read {path} ({error}); delete it to measure again") from error
