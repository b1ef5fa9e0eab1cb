"""A folder with one file a step."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from phasescope.arrays import Floats
from phasescope.errors import InputError
from phasescope.history import History
from phasescope.readers import names
from phasescope.readers.embeddings import read_matrix
from phasescope.readers.facts import annotate
from phasescope.readers.files import (
    ARRAY_SUFFIXES,
    DELIMITED_SUFFIXES,
    JSON_SUFFIXES,
    PARQUET_SUFFIXES,
    listing,
    suffix_of,
    visible_files,
)
from phasescope.readers.numbering import series_of, steps_of
from phasescope.readers.series import Snapshot, check_snapshot_count, join
from phasescope.readers.spool import Spool

SNAPSHOT_SUFFIXES = (*ARRAY_SUFFIXES, *DELIMITED_SUFFIXES, *PARQUET_SUFFIXES)
_QUICK_TO_READ_AGAIN = (".npy", ".safetensors")
# What else a training loop saves under numbered names.
_NOT_EMBEDDINGS = (
    *names.LABEL, *names.LATENTS, "y", "ids", "metadata", "metrics", "log", "model", "optimizer",
    "scheduler", "scaler", "state", "weights",
)  # fmt: skip
_ENDS = ("init", "initial", "start", "final", "last", "end", "best")
_ONE_RUN_A_FILE = re.compile(r"[^*]*(?<![a-z])(seed|run|trial|fold)[ _=-]?\*[^*]*")
_MOST_NOTES = 4  # Files of one series are nearly always read alike.

Series = dict[str, list[Path]]


def numbered_files(folder: Path, files: Sequence[Path], suffixes: Sequence[str]) -> Series:
    """Group the files whose names hold a number by the pattern of those names."""
    by_name: dict[str, list[Path]] = {}
    for file in files:
        if suffix_of(file) in suffixes:
            by_name.setdefault(_name(folder, file), []).append(file)
    return {
        pattern: [file for name in members for file in by_name[name]]
        for pattern, members in series_of(by_name).items()
    }


def may_be_embeddings(series: Series) -> Series:
    return {
        pattern: files
        for pattern, files in series.items()
        if _mentions(pattern, names.EMBEDDINGS) or not _mentions(pattern, _NOT_EMBEDDINGS)
    }


def logs_of_runs(series: Series) -> list[Path]:
    """Tables named like `seed3.csv`, whose one number counts runs and not steps."""
    for pattern, files in list(series.items())[:1]:
        are_tables = len(files) > 1 and suffix_of(files[0]) not in ARRAY_SUFFIXES
        if are_tables and _ONE_RUN_A_FILE.fullmatch(pattern):
            return files
    return []


def read_step_files(folder: Path, series: Series, run: str | None) -> History:
    """Read the series of embeddings, and the labels and latents that lie beside it."""
    pattern, chosen = _choose_series(series, folder, run)
    check_snapshot_count(len(chosen), str(folder))
    steps, unit = steps_of([_name(folder, file) for file in chosen], str(folder))
    step_labels = _labels_by_step(folder, series)
    spool, snapshots, stated, where = Spool(), [], [], "in its name"
    notes: dict[str, None] = {}
    for file, step in zip(chosen, steps, strict=True):
        found = read_matrix(file)
        notes |= dict.fromkeys(found.notes)
        probe, _ = annotate(found.probe, len(found.values), step_labels.get(step), None)
        quick = suffix_of(file) in _QUICK_TO_READ_AGAIN
        load = partial(_read_values, file.absolute()) if quick else spool.keep(found.values)
        snapshots.append(Snapshot.of(replace(found, probe=probe), str(file), step, load))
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
        more += (f"Not used: {listing(file.name for file in unused)}.",)
    return replace(history, probe=probe, notes=(*history.notes, *more))


def _name(folder: Path, file: Path) -> str:
    return file.relative_to(folder).with_suffix("").as_posix()


def _read_values(file: Path) -> Floats:
    return read_matrix(file).values


def _mentions(pattern: str, words: Sequence[str]) -> bool:
    return names.find(names.words_of(pattern.rpartition("/")[2]).split(), words) is not None


def _choose_series(series: Series, folder: Path, run: str | None) -> tuple[str, list[Path]]:
    """`init_0` and `final_900` belong to the series `step_*`. Two series are the user's choice."""
    likely = may_be_embeddings(series) or series
    if run is None:
        patterns = [pattern for pattern in likely if len(likely[pattern]) > 1] or list(likely)[:1]
    else:
        wanted = re.compile(re.escape(run) + r"(?!\d)" * run[-1:].isdigit(), re.IGNORECASE)
        matching = {p: [f for f in series[p] if wanted.search(_name(folder, f))] for p in series}
        patterns = [pattern for pattern in matching if matching[pattern]]
        if len(patterns) == 1:
            return patterns[0], matching[patterns[0]]
    if len(patterns) != 1:
        raise InputError(
            f"{folder} holds the series of files {listing(series)}; "
            "choose one with --run and a part of its name"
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


def _labels_by_step(folder: Path, series: Series) -> dict[float, Path]:
    for pattern, files in series.items():
        if _mentions(pattern, names.LABEL[:2]) and not _mentions(pattern, names.EMBEDDINGS):
            steps, _ = steps_of([_name(folder, file) for file in files], str(folder))
            return dict(zip(steps, files, strict=True))
    return {}


def _beside(files: Sequence[Path], stem: str) -> Path | None:
    readable = (*SNAPSHOT_SUFFIXES, *JSON_SUFFIXES, ".txt")
    return next((f for f in files if f.stem.lower() == stem and suffix_of(f) in readable), None)
