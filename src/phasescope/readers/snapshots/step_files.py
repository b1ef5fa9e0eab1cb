"""A folder with one file a step, or a workbook with one sheet a step."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from phasescope.core.arrays import Floats
from phasescope.core.errors import InputError
from phasescope.core.history import History
from phasescope.readers import names
from phasescope.readers.arrays.stored import Spool
from phasescope.readers.files import (
    ARRAY_SUFFIXES,
    JSON_SUFFIXES,
    TABLE_SUFFIXES,
    itemize,
    suffix_of,
    visible_files,
)
from phasescope.readers.logs.finding import tables_of_runs
from phasescope.readers.numbering import (
    FileSeries,
    name_in,
    numbered_files,
    series_of,
    steps_of,
)
from phasescope.readers.probes.from_files import annotate
from phasescope.readers.request import RUN_OPTION, Request
from phasescope.readers.snapshots.embeddings import matrix_of_table, read_matrix
from phasescope.readers.snapshots.projector import PROJECTOR_CONFIG
from phasescope.readers.snapshots.series import SavedSnapshot, join
from phasescope.readers.tables.table import Table
from phasescope.readers.weights import is_weight_file
from phasescope.recording import is_run_folder

SNAPSHOT_SUFFIXES = (*ARRAY_SUFFIXES, *TABLE_SUFFIXES)
_QUICK_TO_READ_AGAIN = (".npy", ".safetensors")
# What else a training loop saves under numbered names.
_NOT_EMBEDDINGS = (
    *names.LABEL, *names.LATENTS, "y", "ids", "metadata", "metrics", "log", "model", "optimizer",
    "scheduler", "scaler", "state", "weights",
)  # fmt: skip
_ENDS = ("init", "initial", "start", "final", "last", "end", "best")
_MOST_NOTES = 4  # Files of one series are nearly always read alike.


def read_step_files(request: Request) -> list[History]:
    """The numbered files of embeddings in the folder, or else those in its subfolders."""
    folder = request.path
    if tables_of_runs(request) or folder / PROJECTOR_CONFIG in request.files:
        return []
    below = visible_files(folder, "*/*")
    holds_runs = any(is_run_folder(parent) for parent in {file.parent for file in below})
    for files in (request.files, [] if holds_runs else below):
        series = _without_weights(numbered_files(folder, files, SNAPSHOT_SUFFIXES))
        if sum(map(len, _may_be_embeddings(series).values())) > 1:
            return [_read_series(folder, series, request.run)]
    return []


def read_any_series(request: Request) -> list[History]:
    """Numbered files whose names are unlikely for embeddings, where a folder holds nothing else."""
    for suffixes in (SNAPSHOT_SUFFIXES, [".txt"]):
        series = numbered_files(request.path, request.files, suffixes)
        if sum(map(len, series.values())) > 1:
            return [_read_series(request.path, series, request.run)]
    return []


def read_step_sheets(sheets: dict[str, Table], path: Path) -> list[History]:
    """The sheets that are named like `step 100`, or by a number alone."""
    pattern, series = next(iter(series_of(sheets).items()), ("", []))
    if len(series) < 2 or (names.words_of(pattern) and not _mentions(pattern, names.STEP)):
        return []
    steps, unit = steps_of(series, str(path))
    snapshots = []
    for sheet, step in zip(series, steps, strict=True):
        found, what = matrix_of_table(sheets[sheet]), f"{path}, sheet {sheet!r},"
        snapshots.append(SavedSnapshot.of(found, what, step, found.values.copy))
    notes = [f"One sheet a step: {itemize(series)}.", *found.notes[1:]]
    if unused := [sheet for sheet in sheets if sheet not in series]:
        notes.append(f"Not used: {itemize(unused)}.")
    return [join(snapshots, path.stem, unit, notes)]


def _without_weights(series: FileSeries) -> FileSeries:
    return {pattern: files for pattern, files in series.items() if not is_weight_file(files[0])}


def _may_be_embeddings(series: FileSeries) -> FileSeries:
    return {
        pattern: files
        for pattern, files in series.items()
        if _mentions(pattern, names.EMBEDDINGS) or not _mentions(pattern, _NOT_EMBEDDINGS)
    }


def _read_series(folder: Path, series: FileSeries, run: str | None) -> History:
    """Read the series of embeddings, and the labels and latents that lie beside it."""
    pattern, chosen = _choose_series(series, folder, run)
    steps, unit = steps_of([name_in(folder, file) for file in chosen], str(folder))
    step_labels = _labels_by_step(folder, series)
    spool, snapshots, stated, where = Spool(), [], [], "in its name"
    notes: dict[str, None] = {}
    for file, step in zip(chosen, steps, strict=True):
        found = read_matrix(file)
        notes |= dict.fromkeys(found.notes)
        probe, _ = annotate(found.probe, len(found.values), step_labels.get(step), None)
        quick = suffix_of(file) in _QUICK_TO_READ_AGAIN
        load = partial(_read_values, file.absolute()) if quick else spool.keep(found.values)
        snapshots.append(SavedSnapshot.of(replace(found, probe=probe), str(file), step, load))
        stated += [found.time] if found.time else []
    if len(set(stated)) == len(chosen) and not _mentions(pattern, names.STEP):
        snapshots = [replace(s, step=at) for s, (at, _) in zip(snapshots, stated, strict=True)]
        unit, where = stated[0][1], "that it holds"
    how = f"{len(chosen)} files named like {pattern!r}, each at the step {where}."
    history = join(snapshots, folder.resolve().name, unit, [how, *notes][:_MOST_NOTES])
    files = visible_files(folder)
    labels, latents = _beside(files, "labels"), _beside(files, "latents")
    probe, more = annotate(history.probe, len(history.snapshots[0]), labels, latents)
    if unused := sorted(set(files) - {*chosen, *step_labels.values(), labels, latents}):
        more += (f"Not used: {itemize(file.name for file in unused)}.",)
    return replace(history, probe=probe, notes=(*history.notes, *more))


def _read_values(file: Path) -> Floats:
    return read_matrix(file).values


def _mentions(pattern: str, words: Sequence[str]) -> bool:
    return names.find(names.words_of(pattern.rpartition("/")[2]).split(), words) is not None


def _choose_series(series: FileSeries, folder: Path, run: str | None) -> tuple[str, list[Path]]:
    """`init_0` and `final_900` belong to the series `step_*`. Two series are the user's choice."""
    likely = _may_be_embeddings(series) or series
    if run is None:
        patterns = [pattern for pattern in likely if len(likely[pattern]) > 1] or list(likely)[:1]
    else:
        wanted = re.compile(re.escape(run) + r"(?!\d)" * run[-1:].isdigit(), re.IGNORECASE)
        matching = {p: [f for f in series[p] if wanted.search(name_in(folder, f))] for p in series}
        patterns = [pattern for pattern in matching if matching[pattern]]
        if len(patterns) == 1:
            return patterns[0], matching[patterns[0]]
    if len(patterns) != 1:
        raise InputError(
            f"{folder} holds the series of files {itemize(series)}; "
            f"choose one with {RUN_OPTION} and a part of its name"
        )
    pattern, files = patterns[0], series[patterns[0]]
    kinds = {(pattern.count("*"), suffix_of(file)) for file in files}
    singles = [
        members[0]
        for other, members in likely.items()
        if other != pattern
        and _mentions(other, _ENDS)
        and (other.count("*"), suffix_of(members[0])) in kinds
    ]
    return pattern, [*files, *singles]


def _labels_by_step(folder: Path, series: FileSeries) -> dict[float, Path]:
    for pattern, files in series.items():
        if _mentions(pattern, ("label", "labels")) and not _mentions(pattern, names.EMBEDDINGS):
            steps, _ = steps_of([name_in(folder, file) for file in files], str(folder))
            return dict(zip(steps, files, strict=True))
    return {}


def _beside(files: Sequence[Path], stem: str) -> Path | None:
    readable = (*SNAPSHOT_SUFFIXES, *JSON_SUFFIXES, ".txt")
    return next((f for f in files if f.stem.lower() == stem and suffix_of(f) in readable), None)
