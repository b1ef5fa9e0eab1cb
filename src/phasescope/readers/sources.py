"""Which reader a file or folder goes to.

A reader takes a `Request`. It returns one history for each layer of each run that was asked for, or
nothing if the source is not of its kind. The first that returns any has read the source.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from phasescope.core.errors import InputError
from phasescope.core.history import History
from phasescope.readers import files
from phasescope.readers.arrays.formats import is_array_file, open_arrays
from phasescope.readers.arrays.stored import Arrays
from phasescope.readers.files import itemize, suffix_of
from phasescope.readers.logs.dialects import (
    curves_among_weights,
    read_curve_arrays,
    read_deepxde,
    read_json_lists,
    read_wandb_chart,
    refuse_printed_words,
)
from phasescope.readers.logs.finding import logs_of_runs
from phasescope.readers.logs.mlflow import read_mlflow
from phasescope.readers.logs.table import read_log
from phasescope.readers.logs.tensorboard import is_event_file, read_events
from phasescope.readers.logs.trainers import (
    is_evaluators_file,
    joined_evaluators,
    read_evaluators_file,
    with_trainers_choice,
)
from phasescope.readers.request import Request, check_no_run, choose_run
from phasescope.readers.snapshots.long_table import read_long_table
from phasescope.readers.snapshots.projector import read_projector
from phasescope.readers.snapshots.stacks import read_stacks
from phasescope.readers.snapshots.step_files import (
    SNAPSHOT_SUFFIXES,
    read_any_series,
    read_step_files,
    read_step_sheets,
)
from phasescope.readers.tables.formats import (
    read_sheets,
    read_table,
    read_table_in_parts,
    without_total,
)
from phasescope.readers.tables.table import Table
from phasescope.readers.weights import is_weight_file, with_checkpoints
from phasescope.recording import Run, is_run_folder

Reader = Callable[[Request], list[History]]


def read_path(request: Request) -> list[History]:
    with files.reading(request.path):
        is_folder = request.path.is_dir()
    if is_folder:
        return _first(FOLDER_READERS, request)
    files.existing_file(request.path)
    return [_with_weights(history, request.path, []) for history in _first(FILE_READERS, request)]


def _first(readers: tuple[Reader, ...], request: Request) -> list[History]:
    return next(found for read in readers if (found := read(request)))


def _with_weights(history: History, log: Path, beside: list[Path]) -> History:
    return with_trainers_choice(with_checkpoints(history, log, beside), log)


def _read_run_folder(request: Request) -> list[History]:
    if not is_run_folder(request.path):
        return []
    check_no_run(request.run, request.path)
    return list(Run(request.path).histories().values())


def _read_log_folder(request: Request) -> list[History]:
    """A trainer's output folder: its log, and the checkpoints that lie beside it."""
    folder, run = request.path, request.run
    if not (logs := logs_of_runs(request)):
        return []
    if run is not None and run not in logs and folder / run in {f.parent for f in request.tree}:
        found = read_path(replace(request, path=folder / run, run=None))
        return [replace(history, name=folder.resolve().name) for history in found]
    if run not in logs and (
        joined := _read_evaluators([log.file for log in logs.values()], request)
    ):
        return joined
    log, home = next(iter(logs.values())), folder
    if len(logs) > 1 or run in logs:
        log, run = logs[choose_run(logs, run, folder)], None
        home = log.home
    beside = [file for file in request.tree if file.is_relative_to(home)]
    if is_event_file(log.file):
        events = [file for file in beside if is_event_file(file) and file.is_relative_to(log.home)]
        return _of_folder([read_events(events, log.home, run)], folder, log.home, beside)
    histories = _first(FILE_READERS, replace(request, path=log.file, run=run))
    return _of_folder(histories, folder, log.file, beside)


def _read_evaluators(logs: list[Path], request: Request) -> list[History]:
    """sentence-transformers gives each evaluator of a run a file of its own, in one folder."""
    homes = {log.parent for log in logs}
    if len(logs) < 2 or len(homes) > 1 or not all(map(is_evaluators_file, logs)):
        return []
    read = {log: read_evaluators_file(Request(log, run=request.run))[0] for log in logs}
    if len({history.unit for history in read.values()}) > 1:
        return []
    joined = replace(joined_evaluators(read), files=tuple(log.absolute() for log in logs))
    return _of_folder([joined], request.path, homes.pop(), request.tree)


def _read_other_folder(request: Request) -> list[History]:
    """One file that can be read, or else the reason why there is nothing to read."""
    folder, suffixes = request.path, (*SNAPSHOT_SUFFIXES, *files.JSON_SUFFIXES)
    if runs := sorted(path.name for path in folder.glob("*") if is_run_folder(path)):
        raise InputError(f"{folder} holds the run folders {itemize(runs)}; name those to read")
    weights = list(filter(is_weight_file, request.tree))
    data = [file for file in request.files if suffix_of(file) in suffixes and file not in weights]
    if weights and (len(data) != 1 or suffix_of(data[0]) == ".json"):  # That is their settings.
        histories = _read_curves_of_weights(weights[0]) if len(weights) == 1 else []
        if not histories:
            held = itemize((file.relative_to(folder) for file in weights), 3)
            raise _only_weights(f"{folder} holds a model's weights ({held})", folder)
        return _of_folder(histories, folder, weights[0], [])
    if not weights and (series := read_any_series(request)):
        return series
    if len(data := request.files if len(request.tree) == 1 else data) != 1:
        raise InputError(
            f"{folder} holds no series of snapshots and no log (its files: "
            f"{itemize(file.relative_to(folder) for file in request.tree)}); name the "
            "snapshots like step_100.npy, or give one file"
        )
    histories = _first(FILE_READERS, replace(request, path=files.existing_file(data[0])))
    return _of_folder(histories, folder, data[0], request.tree)


def _of_folder(found: list[History], folder: Path, read: Path, beside: list[Path]) -> list[History]:
    """Name what was read in a folder after it, and add the checkpoints among the files `beside`."""
    through = [f"The folder is read through {read.relative_to(folder)}."] * (read != folder)
    if read.is_file():
        found = [replace(history, files=(*history.files, read.absolute())) for history in found]
    if len(found) > 1:
        return [replace(history, notes=(*through, *history.notes)) for history in found]
    notes = [*through, *found[0].notes]
    if recorded := sorted(filter(is_run_folder, {file.parent for file in beside})):
        held = itemize(path.relative_to(folder) for path in recorded)
        notes.append(f"Embeddings were recorded in {held}; name that folder to analyse them.")
    history = replace(found[0], name=folder.resolve().name, notes=tuple(notes))
    return [_with_weights(history, read, beside)]


def _read_weight_file(request: Request) -> list[History]:
    """Weights are refused, since their matrices would pass for embeddings."""
    if not is_weight_file(request.path):
        return []
    if histories := _read_curves_of_weights(request.path):
        return histories
    raise _only_weights(f"{request.path} holds a model's weights", request.path.parent)


def _read_curves_of_weights(path: Path) -> list[History]:
    curves: Arrays = {}
    with suppress(InputError):  # Most files of weights hold more than arrays.
        curves = curves_among_weights(open_arrays(path))
    return [read_curve_arrays(curves, path)] if curves else []


def _only_weights(holds: str, folder: Path) -> InputError:
    return InputError(
        f"{holds}, and no embeddings or log; to measure them on examples of yours, run "
        f"`phasescope scan {folder} --probe FILE`"
    )


def _read_event_file(request: Request) -> list[History]:
    path = request.path
    return [read_events([path], path, request.run)] if is_event_file(path) else []


def _read_array_file(request: Request) -> list[History]:
    """Snapshots, or curves alone. `run` or `layer` may pick an array or a group."""
    if not is_array_file(path := request.path):
        return []
    arrays, wanted = open_arrays(path), request.run or request.layer
    members = {key.removeprefix(f"{wanted}/"): arrays[key] for key in arrays if "/" in key}
    if wanted not in arrays and (group := {k: v for k, v in members.items() if k not in arrays}):
        arrays, wanted = {key: arrays[key] for key in arrays if "/" not in key} | group, None
    if any(len(array.shape) > 1 for array in arrays.values()):
        history = read_stacks(arrays, wanted, path)
    else:
        check_no_run(wanted, path)
        history = read_curve_arrays(arrays, path)
    return [replace(history, layer=request.layer or "")]


def _read_workbook(request: Request) -> list[History]:
    """A workbook with one table, one sheet a step, or one sheet a run."""
    if not files.is_workbook(request.path) or not (sheets := read_sheets(request.path)):
        return []
    if len(sheets) > 1:
        if request.run is None and (series := read_step_sheets(sheets, request.path)):
            return series
        name = choose_run(sheets, request.run, request.path, "sheet")
        sheets, request = {name: sheets[name]}, replace(request, run=None)
    table = next(iter(sheets.values())).spread()
    return read_long_table(table, lambda: [table], request) or _read_curves(table, request)


def _read_table_file(request: Request) -> list[History]:
    """Any other file is taken for a table. Only one of snapshots may be larger than memory."""
    parts = map(Table.spread, read_table_in_parts(request.path))
    start, is_whole = next(parts), next(parts, None) is None

    def in_parts() -> Iterable[Table]:
        return [start] if is_whole else map(Table.spread, read_table_in_parts(request.path))

    if histories := read_long_table(start, in_parts, request):
        return histories
    table = without_total(start) if is_whole else read_table(request.path).spread()
    return _read_curves(table, request)


def _read_curves(table: Table, request: Request) -> list[History]:
    return read_wandb_chart(table, request) or [read_log(table, request.column, request.run)]


# Snapshots come before curves.
FOLDER_READERS: tuple[Reader, ...] = (
    _read_run_folder,
    read_step_files,
    read_projector,
    read_mlflow,
    _read_log_folder,
    _read_other_folder,
)
FILE_READERS: tuple[Reader, ...] = (
    read_projector,
    read_mlflow,
    _read_weight_file,
    _read_event_file,
    _read_array_file,
    _read_workbook,
    refuse_printed_words,
    read_deepxde,
    read_json_lists,
    read_evaluators_file,
    _read_table_file,
)
