"""Tell what kind of source a path is, and read it as a History."""

from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from phasescope.errors import InputError
from phasescope.history import History
from phasescope.readers.array_files import is_array_file
from phasescope.readers.curves import find_curve
from phasescope.readers.events import is_event_file, read_events
from phasescope.readers.facts import annotate
from phasescope.readers.files import (
    JSON_SUFFIXES,
    existing_file,
    listing,
    reading,
    suffix_of,
    visible_files,
)
from phasescope.readers.folder import (
    SNAPSHOT_SUFFIXES,
    Series,
    logs_of_runs,
    may_be_embeddings,
    numbered_files,
    read_step_files,
)
from phasescope.readers.logs import read_log
from phasescope.readers.long_table import long_roles, read_long_table
from phasescope.readers.probes import describe_probe
from phasescope.readers.projector import read_projector
from phasescope.readers.stack import history_in_memory, read_array_file
from phasescope.readers.tables import read_table, read_table_in_parts

_PROJECTOR_CONFIG = "projector_config.pbtxt"
_TRAINER_STATE = "trainer_state.json"
_LOG_NAMES = (_PROJECTOR_CONFIG, "metrics.csv", _TRAINER_STATE)


def read_history(
    path: str | Path,
    labels: Any = None,
    latents: Any = None,
    column: str | None = None,
    run: str | None = None,
) -> History:
    """Read saved snapshots or logged curves, in any of the forms in docs/inputs.md.

    Args:
        path: A file, or a folder that is not a run folder.
        labels: One a row, as values or a file. They replace the source's own.
        latents: True quantities for each row, as values or a file.
        column: The one curve to keep from a log.
        run: Which to read, where the source holds several runs, tags or series of files.
    """
    path = Path(path)
    with reading(path):
        is_folder = path.is_dir()
    history = (_read_folder if is_folder else _read_file)(path, column, run)
    if len(history.snapshots):
        history = with_column(history, column)
    if run is not None:
        history = replace(history, name=f"{history.name} {run}")
    return _described(with_facts(history, labels, latents))


def history_of_array(
    array: Any, steps: Any = None, labels: Any = None, latents: Any = None, name: str = "embeddings"
) -> History:
    """Wrap a T×N×d array or tensor, or a list of N×d ones, without copying it."""
    return _described(with_facts(history_in_memory(array, steps, name), labels, latents))


def with_facts(history: History, labels: Any = None, latents: Any = None) -> History:
    """Give any history labels and latents, each as values, a file or None."""
    if labels is None and latents is None:
        return history
    if not len(history.snapshots):
        unused = "There are no embeddings here, so the labels and latents are not used."
        return replace(history, notes=(*history.notes, unused))
    probe, notes = annotate(history.probe, len(history.snapshots[0]), labels, latents)
    return replace(history, probe=probe, notes=(*history.notes, *notes))


def with_column(history: History, column: str | None) -> History:
    """Keep only this curve of a history that has no snapshots."""
    if column is None:
        return history
    if len(history.snapshots):
        unused = f"Transitions are sought in the embeddings, not in the column {column!r}."
        return replace(history, notes=(*history.notes, unused))
    name = find_curve(list(history.scalars), column, history.name)
    return replace(history, scalars={name: history.scalars[name]})


def _described(history: History) -> History:
    notes = []
    if count := len(history.snapshots):
        rows, width = history.snapshots[0].shape
        span = f"{history.unit}s {history.steps[0]:.12g} to {history.steps[-1]:.12g}"
        notes.append(f"{count:,} snapshots of {rows:,} rows × {width:,} coordinates, {span}.")
    if history.scalars:
        longest = max((curve.steps for curve in history.scalars.values()), key=len)
        span = f"{history.unit}s {longest[0]:.12g} to {longest[-1]:.12g}"
        notes.append(f"Curves {listing(history.scalars)}: up to {len(longest):,} readings, {span}.")
    return replace(history, notes=(*notes, *history.notes, *describe_probe(history.probe)))


def _read_file(path: Path, column: str | None, run: str | None) -> History:
    if is_event_file(existing_file(path)):
        return read_events([path], path, column)
    if suffix_of(path) == ".pbtxt":
        return read_projector(path, run)
    if is_array_file(path):
        return read_array_file(path, column, run)
    parts = read_table_in_parts(path)
    first = next(parts)
    if roles := long_roles(first):
        return read_long_table(first, chain([first], parts), roles, run)
    return read_log(first if next(parts, None) is None else read_table(path), column, run)


def _read_folder(folder: Path, column: str | None, run: str | None) -> History:
    """Snapshots come before curves, and what lies in the folder before what lies deeper."""
    files = visible_files(folder)
    if folder / _PROJECTOR_CONFIG in files:
        return read_projector(folder / _PROJECTOR_CONFIG, run)
    series = numbered_files(folder, files, SNAPSHOT_SUFFIXES)
    likely = may_be_embeddings(series)
    if logs := logs_of_runs(likely):
        return _read_one_of(logs, folder, column, run)
    if _count(likely) > 1:
        return read_step_files(folder, series, run)
    below = visible_files(folder, "*/*")
    runs = [file.parent.name for file in below if file.name == "run.json"]
    deeper = numbered_files(folder, below, SNAPSHOT_SUFFIXES)
    if _count(may_be_embeddings(deeper)) > 1 and not runs:
        return read_step_files(folder, deeper, run)
    if logs := _logs_among(files) or _logs_among(visible_files(folder, "**/*")):
        return _read_one_of(logs, folder, column, run)
    for unlikely in (series, numbered_files(folder, files, [".txt"])):
        if _count(unlikely) > 1:
            return read_step_files(folder, unlikely, run)
    readable = [file for file in files if suffix_of(file) in (*SNAPSHOT_SUFFIXES, *JSON_SUFFIXES)]
    if runs:
        raise InputError(f"{folder} holds the run folders {listing(runs)}; name those to read")
    if len(readable) != 1:
        raise InputError(
            f"{folder} holds no series of snapshots and no log (its files: "
            f"{listing(file.name for file in files)}); name the snapshots like step_100.npy, "
            "or give one file"
        )
    return _read_one_of(readable, folder, column, run)


def _count(series: Series) -> int:
    return sum(map(len, series.values()))


def _read_one_of(files: list[Path], folder: Path, column: str | None, run: str | None) -> History:
    """Each file is one run, known by the folder that it is in, or else by its name."""
    if len(files) > 1:
        runs = {file.parent.relative_to(folder).as_posix(): file for file in files}
        runs = runs if len(runs) == len(files) else {file.stem: file for file in files}
        if run not in runs:
            raise InputError(
                f"{folder} holds the runs {listing(runs)}; choose among them with --run"
            )
        files, run = [runs[run]], None
    if is_event_file(files[0]):
        if run is not None:
            raise InputError(f"{folder} holds one run only; leave out --run")
        beside = [*filter(is_event_file, visible_files(files[0].parent, "**/*"))]
        history = read_events(beside, files[0].parent, column)
    else:
        history = _read_file(files[0], column, run)
    note = f"The folder is read through {files[0].relative_to(folder)}."
    return replace(history, name=folder.resolve().name, notes=(note, *history.notes))


def _logs_among(files: list[Path]) -> list[Path]:
    """The logs of the most telling kind: one for each run."""
    for name in _LOG_NAMES:
        logs = [file for file in files if file.name.lower() == name]
        if name == _TRAINER_STATE and len({log.parent.parent for log in logs}) == 1:
            return [max(logs, key=lambda log: (len(log.parent.name), log))]  # The last checkpoint.
        if logs:
            return logs
    return list({file.parent: file for file in files if is_event_file(file)}.values())
