"""A folder with one file a step."""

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
    PARQUET_SUFFIXES,
    listing,
    suffix_of,
)
from phasescope.readers.numbering import series_of, steps_of
from phasescope.readers.series import Snapshot, check_snapshot_count, join
from phasescope.readers.spool import Spool

SNAPSHOT_SUFFIXES = (*ARRAY_SUFFIXES, *DELIMITED_SUFFIXES, *PARQUET_SUFFIXES)
_QUICK_TO_READ_AGAIN = (".npy", ".safetensors")
_NOT_EMBEDDINGS = (
    *names.LABEL, *names.LATENTS, "y", "ids", "metadata", "metrics", "log", "model", "optimizer",
    "scheduler", "state", "weights",
)  # fmt: skip


def numbered_files(folder: Path, files: Sequence[Path]) -> dict[str, list[Path]]:
    """Group the files whose names hold a number by the pattern of those names."""
    by_name: dict[str, list[Path]] = {}
    for file in files:
        by_name.setdefault(_name(folder, file), []).append(file)
    return {
        pattern: [file for name in members for file in by_name[name]]
        for pattern, members in series_of(by_name).items()
    }


def read_step_files(folder: Path, files: Sequence[Path], run: str | None) -> History:
    """Read the series of embeddings among `files`, and the labels and latents beside it."""
    series = numbered_files(folder, files)
    chosen = series[pattern := _choose_series(series, folder, run)]
    check_snapshot_count(len(chosen), str(folder))
    steps, unit = steps_of([_name(folder, file) for file in chosen], str(folder))
    step_labels = _labels_by_step(folder, series)
    spool, snapshots, notes = Spool(), [], {}
    for file, step in zip(chosen, steps, strict=True):
        found = read_matrix(file)
        notes |= dict.fromkeys(found.notes)
        probe, _ = annotate(found.probe, len(found.values), step_labels.get(step), None)
        quick = suffix_of(file) in _QUICK_TO_READ_AGAIN
        load = partial(_read_values, file.absolute()) if quick else spool.keep(found.values)
        snapshots.append(Snapshot.of(replace(found, probe=probe), str(file), step, load))
    opening = f"{len(chosen)} files named {pattern!r}, each at the step that its name gives."
    history = join(snapshots, folder.resolve().name, unit, [opening, *list(notes)[:4]])
    labels, latents = _beside(files, names.LABEL), _beside(files, names.LATENTS)
    probe, more = annotate(history.probe, len(history.snapshots[0]), labels, latents)
    if unused := sorted(set(files) - {*chosen, *step_labels.values(), labels, latents}):
        more += (f"Not used: {listing(file.relative_to(folder) for file in unused)}.",)
    return replace(history, probe=probe, notes=(*history.notes, *more))


def _name(folder: Path, file: Path) -> str:
    return file.relative_to(folder).with_suffix("").as_posix()


def _read_values(file: Path) -> Floats:
    return read_matrix(file).values


def _mentions(pattern: str, words: Sequence[str]) -> bool:
    return names.find(names.words_of(pattern.rpartition("/")[2]).split(), words) is not None


def _choose_series(series: dict[str, list[Path]], folder: Path, run: str | None) -> str:
    """One stray file beside a series is left out. Two series are the user's to choose from."""
    if run is not None:
        patterns = [pattern for pattern in series if run.casefold() in pattern]
    else:
        patterns = [pattern for pattern in series if len(series[pattern]) > 1] or list(series)
        likely = [
            pattern
            for pattern in patterns
            if _mentions(pattern, names.EMBEDDINGS) or not _mentions(pattern, _NOT_EMBEDDINGS)
        ]
        patterns = likely or patterns
    if len(patterns) != 1:
        raise InputError(
            f"{folder} holds the series of files {listing(series)}; "
            "choose one with --run and a part of its name"
        )
    return patterns[0]


def _labels_by_step(folder: Path, series: dict[str, list[Path]]) -> dict[float, Path]:
    for pattern, files in series.items():
        if _mentions(pattern, names.LABEL[:2]) and not _mentions(pattern, names.EMBEDDINGS):
            steps, _ = steps_of([_name(folder, file) for file in files], str(folder))
            return dict(zip(steps, files, strict=True))
    return {}


def _beside(files: Sequence[Path], stems: Sequence[str]) -> Path | None:
    return next((file for file in files if names.find([file.stem], stems[:2])), None)
