"""Several runs in one table: find what tells them apart, so that they are never read as one."""

import numpy as np

from phasescope.arrays import Bools, Floats, Ints
from phasescope.errors import InputError
from phasescope.readers import names
from phasescope.readers.files import listing
from phasescope.readers.logs.restarts import restarts
from phasescope.readers.request import RUN_OPTION
from phasescope.readers.tables.table import Table

# Rows that share a step with another, up to this share, are a resumed run's overlap.
_RESUMED_SHARE = 0.1


def overlap_in_time(table: Table, steps: Floats, column: str) -> bool:
    """Whether the rows with one value in the column begin before those with another have ended."""
    timed = ~np.isnan(steps)
    codes = _codes(table.take(timed), [column])
    starts, ends = np.full(codes.max() + 1, np.inf), np.full(codes.max() + 1, -np.inf)
    np.minimum.at(starts, codes, steps[timed])
    np.maximum.at(ends, codes, steps[timed])
    order = np.argsort(starts)
    return bool((starts[order][1:] <= np.maximum.accumulate(ends[order])[:-1]).any())


def run_columns(table: Table, steps: Floats, main: str, training: Bools) -> list[str]:
    """The columns that tell runs apart: by their name, or because they explain repeated steps.

    `training` marks the rows that hold the `main` curve.
    """
    named = [c for c in table.columns if names.find([c], names.RUN)]
    keys = [column for column in named if overlap_in_time(table, steps, column)]
    complete = table.frame.notna().all()
    table, steps = table.take(training), steps[training]
    _, step_codes = np.unique(steps, return_inverse=True)

    def repeats(columns: list[str]) -> int:
        return len(table) - len(np.unique(step_codes * len(table) + _codes(table, columns)))

    tolerated, guessed = _RESUMED_SHARE * len(table), list(keys)
    if (left := repeats(keys)) <= tolerated:
        return keys
    distinct, starts = table.frame.nunique(), restarts(steps)
    for column in distinct[(distinct > 1) & (distinct <= len(table) / 2)].sort_values().index:
        if column == main or not complete[column] or not _may_name_runs(table, column, starts):
            continue
        if (fewer := repeats([*guessed, column])) < left - tolerated:
            guessed, left = [*guessed, column], fewer
        if left <= tolerated:
            return guessed
    return keys


def rows_of_run(table: Table, keys: list[str], run: str | None) -> tuple[Bools, str]:
    """Select the rows of the chosen run, which the columns `keys` name. Returns a note too."""
    of_rows = np.array(["/".join(parts) for parts in zip(*map(table.texts, keys), strict=True)])
    runs, told_by = list(dict.fromkeys(of_rows.tolist())), f"told apart by {listing(keys)}"
    if run not in runs:
        lacks = "" if run is None else f"has no run {run!r}; it "
        raise InputError(
            f"{table.path} {lacks}holds {len(runs)} runs, {told_by}: {listing(runs)}; "
            f"choose one or more with {RUN_OPTION}, as in --run {runs[0]}"
        )
    return of_rows == run, f"Run {run!r} of {len(runs)}, {told_by}."


def _may_name_runs(table: Table, column: str, starts: Ints) -> bool:
    """Where runs follow one another, what names them changes only as one starts."""
    if names.find([column], (*names.CLOCK, *names.INDEX)):
        return False
    codes = _codes(table, [column])
    changes = np.flatnonzero(np.diff(codes)) + 1
    return not len(starts) or len(changes) <= 2 * max(len(starts), codes.max())


def _codes(table: Table, columns: list[str]) -> Ints:
    if not columns:
        return np.zeros(len(table), dtype=np.int64)
    return table.frame.groupby(columns, sort=False, dropna=False).ngroup().to_numpy()
