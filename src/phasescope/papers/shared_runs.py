"""Training runs that experiments have in common, found by their settings."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path

from phasescope.recording import Run
from phasescope.recording.folder import RunFolder
from phasescope.training.config import Config, load_config


def finished_run(config: Config, home: Path, say: Callable[[str], None]) -> Run:
    """The run of `config` in the folder `home`: reused, resumed or begun."""
    folder = _folder_of(config, home)
    # Weights are kept after the last snapshot. Asking the trainer would load torch and the data.
    if RunFolder(folder).checkpoint.exists() and config.epochs in Run(folder).weight_steps:
        return Run(folder)
    from phasescope.training import train

    say(f"run {folder}")
    return train(config, folder, resume=folder.exists())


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
