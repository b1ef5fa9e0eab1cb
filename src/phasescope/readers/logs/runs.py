"""Several runs in one log: find what tells them apart, so that they are never read as one."""

import numpy as np

from phasescope.arrays import Bools, Floats, Ints
from phasescope.errors import InputError
from phasescope.readers import names
from phasescope.readers.files import listing
from phasescope.readers.logs.curves import restarts
from phasescope.readers.request import RUN_OPTION, check_no_run
from phasescope.readers.tables.table import Table

# Rows that share a step with another, up to this share, are a resumed run's overlap.
_RESUMED_SHARE = 0.1
# Steps that start over more often than this are shuffled rows, not runs.
_SHORTEST_RUN = 4
_NOT_A_RUN = ("batch", "batch_idx", "batch_index", *names.INDEX, *names.STEP)


def overlap_in_time(table: Table, steps: Floats, column: str) -> bool:
    """Whether the rows with one value in the column begin before those with another have ended."""
    codes = _codes(table, [column])
    starts, ends = np.full(codes.max() + 1, np.inf), np.full(codes.max() + 1, -np.inf)
    np.minimum.at(starts, codes, steps)
    np.maximum.at(ends, codes, steps)
    order = np.argsort(starts)
    return bool((starts[order][1:] <= np.maximum.accumulate(ends[order])[:-1]).any())


def run_columns(table: Table, steps: Floats, measures: list[str], kind: str | None) -> list[str]:
    """The columns that tell runs apart: by their name, or because they explain repeated steps."""
    named = [c for c in table.columns if names.find([c], names.RUN)]
    keys = [column for column in named if overlap_in_time(table, steps, column)]
    distinct = table.frame.nunique()
    fullest = max(measures, key=distinct.__getitem__)
    present = table.frame[fullest].notna().to_numpy()
    _, step_codes = np.unique(steps, return_inverse=True)

    def repeats(columns: list[str]) -> int:
        pairs = step_codes * len(table) + _codes(table, [*columns, kind] if kind else columns)
        return int(present.sum()) - len(np.unique(pairs[present]))

    tolerated, guessed = _RESUMED_SHARE * present.sum(), list(keys)
    left = repeats(guessed)
    for column in distinct[(distinct > 1) & (distinct <= len(table) / 2)].sort_values().index:
        if left <= tolerated:
            break
        if (
            column == fullest
            or table.frame[column].isna().any()
            or names.find([column], _NOT_A_RUN)
        ):
            continue
        if (fewer := repeats([*guessed, column])) < left - tolerated:
            guessed, left = [*guessed, column], fewer
    return guessed if left <= tolerated else keys


def rows_of_run(
    table: Table, steps: Floats, keys: list[str], run: str | None
) -> tuple[Bools, tuple[str, ...]]:
    """Select the one run that the table holds, or the chosen one. Returns a note too."""
    if keys:
        of_rows = np.array(["/".join(parts) for parts in zip(*map(table.texts, keys), strict=True)])
        told_by = f"told apart by {listing(keys)}"
    else:
        starts = restarts(steps)
        starts = starts if len(starts) < len(steps) / _SHORTEST_RUN else []
        of_rows = (1 + np.searchsorted(starts, np.arange(len(steps)), side="right")).astype(str)
        told_by = "one after another"
    runs = list(dict.fromkeys(of_rows.tolist()))
    if len(runs) == 1:
        check_no_run(run, table.path)
        return np.ones(len(table), dtype=bool), ()
    if run not in runs:
        lacks = "" if run is None else f"has no run {run!r}; it "
        raise InputError(
            f"{table.path} {lacks}holds {len(runs)} runs, {told_by}: {listing(runs)}; "
            f"choose one or more with {RUN_OPTION}, as in --run {runs[0]}"
        )
    return of_rows == run, (f"Run {run!r} of {len(runs)}, {told_by}.",)


def _codes(table: Table, columns: list[str]) -> Ints:
    if not columns:
        return np.zeros(len(table), dtype=np.int64)
    return table.frame.groupby(columns, sort=False, dropna=False).ngroup().to_numpy()
