"""Steps from names such as `emb_epoch0120.npy`: the last number in each."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phasescope.core.arrays import Floats, to_matrix
from phasescope.core.curve_names import is_measure
from phasescope.core.errors import InputError
from phasescope.readers import names as known
from phasescope.readers.arrays.stored import Arrays
from phasescope.readers.files import suffix_of

_NUMBER = re.compile(r"(\d+)(?:\.(\d+))?(?:([kKM])(?![a-zA-Z]))?")
_SCALES = {"": 1, "k": 1_000, "K": 1_000, "M": 1_000_000}


FileSeries = dict[str, list[Path]]


def numbered_files(folder: Path, files: Sequence[Path], suffixes: Sequence[str]) -> FileSeries:
    """Group the files whose names hold a number by the pattern of those names."""
    by_name: dict[str, list[Path]] = {}
    for file in files:
        if suffix_of(file) in suffixes:
            by_name.setdefault(name_in(folder, file), []).append(file)
    return {
        pattern: [file for name in members for file in by_name[name]]
        for pattern, members in series_of(by_name).items()
    }


def name_in(folder: Path, file: Path) -> str:
    return file.relative_to(folder).with_suffix("").as_posix()


def series_of(names: Iterable[str]) -> dict[str, list[str]]:
    """Group names by a pattern such as `emb_*`, largest group first. Others are left out."""
    groups: defaultdict[str, list[str]] = defaultdict(list)
    for name in names:
        if _NUMBER.search(name):
            groups[_NUMBER.sub("*", name).casefold()].append(name)
    return dict(sorted(groups.items(), key=lambda group: -len(group[1])))


def one_array_a_step(arrays: Arrays) -> list[str]:
    """The names of the arrays `step_0`, `step_100` and so on, if that is what a file holds."""
    if any(len(array.shape) == 3 for array in arrays.values()):
        return []
    series = series_of(key for key in arrays if len(arrays[key].shape) == 2)
    named = [p for p in series if known.find(known.words_of(p).split(), known.EMBEDDINGS)]
    likely = named or list(series)
    return series[likely[0]] if len(likely) == 1 and len(series[likely[0]]) > 1 else []


def steps_of(names: Sequence[str], what: str) -> tuple[list[float], str]:
    """Return the step of each name of one series, and their unit."""
    matches = [list(_NUMBER.finditer(name)) for name in names]
    columns = [_values(column) for column in zip(*matches, strict=True)]
    varying = [index for index, values in enumerate(columns) if len(set(values)) > 1]
    *others, last = varying or [len(columns) - 1]
    before = known.words_of(names[0][: matches[0][last].start()]).split()[-1:]
    # In `3_300` and `4_400` the numbers rise together. With a seed or a loss among them, not.
    order = sorted(range(len(names)), key=columns[last].__getitem__)
    for index in [] if known.find(before, known.STEP) else others:
        for early, late in pairwise(order):
            if columns[index][early] > columns[index][late]:
                raise InputError(
                    f"{what} has {names[early]!r} and {names[late]!r}, whose numbers disagree on "
                    "their order; keep one run, with the step as the last number in each name"
                )
    if others and before and (is_measure(before[0]) or known.find(before, known.RUN)):
        raise InputError(
            f"the last number in {names[0]!r} of {what} is a {before[0]!r}, not a step; "
            "rename them so that the step comes last"
        )
    return columns[last], "epoch" if known.find(before, ("epoch", "epochs", "ep")) else "step"


def _values(matches: Sequence[re.Match[str]]) -> list[float]:
    """`0.25` and `1.5` are fractions, but `v2.100` and `v2.200` are the steps 100 and 200."""
    fractions = [match[2] or "" for match in matches]
    is_version = len({match[1] for match in matches}) == 1 and all(fractions)
    if is_version and matches[0][1] != "0" and any(part[-1] == "0" for part in fractions):
        return [float(part) for part in fractions]
    return [float(f"{match[1]}.{match[2] or 0}") * _SCALES[match[3] or ""] for match in matches]


def checked_steps(steps: NDArray[Any], count: int, what: str) -> Floats:
    """One distinct, finite step for each of `count` snapshots."""
    if steps.shape != (count,):
        raise InputError(
            f"{what} has {count} snapshots, but its steps have the shape {steps.shape}; "
            "give one step a snapshot"
        )
    times = to_matrix(steps[:, None], f"the steps of {what}")[:, 0].astype(np.float64)
    distinct, counts = np.unique(times, return_counts=True)
    if len(distinct) < count:
        raise InputError(
            f"{what} has the step {distinct[counts.argmax()]:.12g} {counts.max()} times; "
            "keep one snapshot a step"
        )
    return times
