"""Any other folder: a series of files with unlikely names, or one file that can be read."""

from dataclasses import replace
from pathlib import Path

from phasescope.core.errors import InputError
from phasescope.core.history import History
from phasescope.readers.files import JSON_SUFFIXES, listing, suffix_of
from phasescope.readers.request import Request
from phasescope.readers.snapshots.numbering import FileSeries, numbered_files
from phasescope.readers.sources import step_files
from phasescope.readers.weights.checkpoints import with_checkpoints
from phasescope.readers.weights.recognising import is_weight_file
from phasescope.recording import is_run_folder


def matches(request: Request) -> bool:
    return request.is_folder


def holds_data(request: Request) -> bool:
    """Whether there is something to read here. Beside weights, a JSON file is their settings."""
    files = _readable_files(request)
    is_one_file = len(files) == 1 and suffix_of(files[0]) != ".json"
    return is_one_file or bool(_run_folders(request))


def read(request: Request) -> list[History]:
    folder = request.path
    if series := _unlikely_series(request):
        return [step_files.read_step_files(folder, series, request.run)]
    if runs := _run_folders(request):
        raise InputError(f"{folder} holds the run folders {listing(runs)}; name those to read")
    if len(files := _readable_files(request)) != 1:
        raise InputError(
            f"{folder} holds no series of snapshots and no log (its files: "
            f"{listing(file.name for file in request.files)}); name the snapshots like "
            "step_100.npy, or give one file"
        )
    note = f"The folder is read through {files[0].name}."
    histories = request.read_instead(files[0], run=request.run)
    if len(histories) > 1:
        return [replace(history, notes=(note, *history.notes)) for history in histories]
    history = replace(histories[0], name=folder.resolve().name, notes=(note, *histories[0].notes))
    return [with_checkpoints(history, files[0], request.tree)]


def _unlikely_series(request: Request) -> FileSeries:
    for suffixes in (step_files.SNAPSHOT_SUFFIXES, [".txt"]):
        series = step_files.without_weights(numbered_files(request.path, request.files, suffixes))
        if sum(map(len, series.values())) > 1:
            return series
    return {}


def _run_folders(request: Request) -> list[str]:
    return sorted(path.name for path in request.path.glob("*") if is_run_folder(path))


def _readable_files(request: Request) -> list[Path]:
    suffixes = (*step_files.SNAPSHOT_SUFFIXES, *JSON_SUFFIXES)
    files = [f for f in request.files if suffix_of(f) in suffixes and not is_weight_file(f)]
    is_alone = len(request.tree) == 1 and not is_weight_file(request.tree[0])
    return request.files if is_alone else files
