"""Find the logs in a folder, one for each run."""

import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from phasescope.core.checkpoint import TRAINER_STATE, newest_state, run_folder_of
from phasescope.readers import names
from phasescope.readers.files import (
    DELIMITED_SUFFIXES,
    JSON_SUFFIXES,
    PRINTED_SUFFIXES,
    TABLE_SUFFIXES,
    first_text,
    suffix_of,
)
from phasescope.readers.logs.tensorboard import is_event_file
from phasescope.readers.numbering import numbered_files
from phasescope.readers.request import Request

# mmengine, Ultralytics, timm, DINO and MAE, DINOv2 and Detectron2, and sentence-transformers.
_FRAMEWORKS_LOG = re.compile(
    r"scalars\.json|results\.csv|summary\.csv|log\.txt|(training_)?metrics\.json|.*_results\.csv"
)
# Subfolders in which one run keeps a log: Keras', mmengine's and sentence-transformers'.
_PART_OF_A_RUN = ("train", "validation", "val", "valid", "eval", "test", "vis_data")
_ONE_RUN_A_FILE = re.compile(r"[^*]*(?<![a-z])(seed|run|trial|fold)[ _=-]?\*[^*]*")
_KEY = re.compile(r"[^\W\d][\w/ ]*")


class FoundLog(NamedTuple):
    """A run's log, and the folder under which its other event files and its checkpoints lie."""

    file: Path
    home: Path


def logs_of_runs(request: Request) -> dict[str, FoundLog]:
    """The logs by the names of their runs. What lies in the folder hides what lies deeper."""
    files, tree = request.files, request.tree
    if tables := tables_of_runs(request):
        return {file.stem: FoundLog(file, file) for file in tables}
    sure = (_is_named("metrics.csv"), _is_named(TRAINER_STATE))
    # A file of arrays beside a log of any other name is what the user means.
    holds_arrays = any(suffix_of(file) in (".npy", ".npz") for file in files)
    kinds = (*sure, is_event_file) if holds_arrays else (*sure, _is_frameworks_log, is_event_file)
    searches = [(kind, among) for among in (files, tree) for kind in kinds]
    searches += [] if holds_arrays else [(_reads_as_log, files), (_reads_as_log, tree)]
    logs = next((found for kind, among in searches if (found := list(filter(kind, among)))), [])
    return _by_run(logs, request.path)


def tables_of_runs(request: Request) -> list[Path]:
    """Tables named like `seed3.csv`, whose one number counts runs and not steps."""
    for pattern, tables in list(
        numbered_files(request.path, request.files, TABLE_SUFFIXES).items()
    )[:1]:
        if len(tables) > 1 and _ONE_RUN_A_FILE.fullmatch(pattern):
            return tables
    return []


def _is_named(name: str) -> Callable[[Path], bool]:
    return lambda file: file.name.lower() == name


def _is_frameworks_log(file: Path) -> bool:
    return bool(_FRAMEWORKS_LOG.fullmatch(file.name.lower())) and _reads_as_log(file)


def _reads_as_log(file: Path) -> bool:
    """Whether its first line names a clock, and a row of numbers follows."""
    if suffix_of(file) not in (*DELIMITED_SUFFIXES, *JSON_SUFFIXES, *PRINTED_SUFFIXES):
        return False
    first, _, rest = first_text(file).strip().partition("\n")
    is_record = first.startswith("{")
    if not rest or (not is_record and not re.match(r"[^{\n]*\d[,;\t]", rest.replace('"', ""))):
        return False
    if all(line.startswith("-1,-1,") for line in rest.split()):
        return False  # An evaluator of sentence-transformers was called outside training.
    keys = re.findall(r'"([^"]+)"\s*:', first) if is_record else _KEY.findall(first)
    return names.find((key.rpartition("/")[2] for key in keys), names.CLOCK) is not None


def _by_run(logs: list[Path], folder: Path) -> dict[str, FoundLog]:
    homes: defaultdict[Path, list[Path]] = defaultdict(list)
    parents = {log.parent for log in logs}
    for log in logs:
        homes[_home(log, folder, parents)].append(log)
    runs = {}
    for home, own in sorted(homes.items()):
        if is_event_file(own[0]) or own[0].name == TRAINER_STATE:
            own = own[:1] if is_event_file(own[0]) else [newest_state(own)]
        for log in own:
            name = home if len(own) == 1 else log.with_suffix("")
            runs[name.relative_to(folder).as_posix()] = FoundLog(log, home)
    return runs


def _home(log: Path, folder: Path, parents: set[Path]) -> Path:
    """The folder of the run that wrote the log, given the folders that hold such logs."""
    home = log.parent
    if home == folder:
        return home
    if log.name == TRAINER_STATE:  # Hugging Face copies its log into each checkpoint.
        return run_folder_of(log)
    if is_event_file(log) and (above := [place for place in home.parents if place in parents]):
        return above[-1]
    # Ultralytics calls its runs `train`, `train2` and so on.
    siblings = [place.name for place in parents if place.parent == home.parent]
    return home.parent if all(name in _PART_OF_A_RUN for name in siblings) else home
