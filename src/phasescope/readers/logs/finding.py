"""Find the logs in a folder, one for each run."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from phasescope.readers.files import TABLE_SUFFIXES
from phasescope.readers.logs.events import is_event_file
from phasescope.readers.snapshots.numbering import numbered_files

_TRAINER_STATE = "trainer_state.json"
_CHECKPOINT = re.compile(r"checkpoint-(\d+)")
# What frameworks call their logs, the most telling first.
_LOG_NAMES = ("metrics.csv", _TRAINER_STATE)
_ONE_RUN_A_FILE = re.compile(r"[^*]*(?<![a-z])(seed|run|trial|fold)[ _=-]?\*[^*]*")


class FoundLog(NamedTuple):
    """A run's log, and the folder under which that run's checkpoints would lie."""

    file: Path
    home: Path


def logs_of_runs(folder: Path, files: Sequence[Path], tree: Sequence[Path]) -> dict[str, FoundLog]:
    """The logs by the names of their runs. What lies in the folder hides what lies deeper."""
    if tables := tables_of_runs(folder, files):
        return {file.stem: FoundLog(file, file) for file in tables}
    logs = _of_the_most_telling_kind(files) or _of_the_most_telling_kind(tree)
    homes = {_home(log, folder): log for log in sorted(logs, key=_checkpoint_number)}
    if len(homes) == 1:
        return {folder.name: FoundLog(next(iter(homes.values())), folder)}
    return {
        home.relative_to(folder).as_posix(): FoundLog(homes[home], home) for home in sorted(homes)
    }


def tables_of_runs(folder: Path, files: Sequence[Path]) -> list[Path]:
    """Tables named like `seed3.csv`, whose one number counts runs and not steps."""
    for pattern, tables in list(numbered_files(folder, files, TABLE_SUFFIXES).items())[:1]:
        if len(tables) > 1 and _ONE_RUN_A_FILE.fullmatch(pattern):
            return tables
    return []


def _of_the_most_telling_kind(files: Sequence[Path]) -> list[Path]:
    for name in _LOG_NAMES:
        if logs := [file for file in files if file.name.lower() == name]:
            return logs
    return [file for file in files if is_event_file(file)]


def _home(log: Path, folder: Path) -> Path:
    """Hugging Face copies its log into each checkpoint, and all of those are one run."""
    in_checkpoint = log.name == _TRAINER_STATE and _CHECKPOINT.fullmatch(log.parent.name)
    return log.parent.parent if in_checkpoint and log.parent != folder else log.parent


def _checkpoint_number(log: Path) -> float:
    """The copy outside any checkpoint is written when training ends, so it sorts last."""
    numbered = _CHECKPOINT.fullmatch(log.parent.name)
    return int(numbered[1]) if numbered else float("inf")
