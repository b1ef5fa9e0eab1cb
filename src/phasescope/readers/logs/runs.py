"""Several runs in one table: find what tells them apart, so that they are never read as one."""

from dataclasses import replace

import numpy as np

from phasescope.core.arrays import Bools, Floats, Ints
from phasescope.core.curve_names import is_rate
from phasescope.readers import names
from phasescope.readers.files import listing
from phasescope.readers.logs.curves import restarts
from phasescope.readers.request import RUN_OPTION, choose_run
from phasescope.readers.tables.table import Table

# Rows that share a step with another, up to this share, are a resumed run's overlap.
_RESUMED_SHARE = 0.1
_DIGITS = 7  # A rate that was averaged over an epoch, or kept as float32, is noise beyond these.


def overlap_in_time(table: Table, steps: Floats, column: str) -> bool:
    """Whether the rows with one value in the column begin before those with another have ended."""
    timed = ~np.isnan(steps)
    codes = _codes(table.take(timed), [column])
    starts, ends = np.full(codes.max() + 1, np.inf), np.full(codes.max() + 1, -np.inf)
    np.minimum.at(starts, codes, steps[timed])
    np.maximum.at(ends, codes, steps[timed])
    order = np.argsort(starts)
    return bool((starts[order][1:] <= np.maximum.accumulate(ends[order])[:-1]).any())


def named_runs(table: Table) -> list[str]:
    """The columns that are named as runs are, and whose values each hold for several rows."""
    named = [c for c in table.columns if names.find([c], names.RUN_OF_A_LOG)]
    return [c for c in named if 1 < table.frame[c].nunique() <= len(table) / 2]


def run_columns(table: Table, steps: Floats, main: str, training: Bools) -> list[str]:
    """The columns that tell runs apart: by their name, or because they explain repeated steps.

    `training` marks the rows that hold the `main` curve.
    """
    named, lasting = (
        [c for c in table.columns if names.find([c], names.RUN_OF_A_LOG)],
        named_runs(table),
    )
    keys = [
        c
        for c in named
        if overlap_in_time(table, steps, c)
        or (c in lasting and _starts_over(table.take(training), main, c))
    ]
    complete = table.frame.notna().all()
    table, steps = table.take(training), steps[training]
    _, step_codes = np.unique(steps, return_inverse=True)

    def repeats(columns: list[str]) -> int:
        return len(table) - len(np.unique(step_codes * len(table) + _codes(table, columns)))

    tolerated, guessed = _RESUMED_SHARE * len(table), list(keys)
    if (left := repeats(keys)) <= tolerated:
        return keys
    table = _without_noise(table, table.columns)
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
    as_written, of_rows = _names(table, keys), _names(_without_noise(table, keys), keys)
    if run in as_written:
        run = of_rows[as_written.index(run)]
    runs, told_by = list(dict.fromkeys(of_rows)), f"told apart by {listing(keys)}"
    run = choose_run(runs, run, table.path, apart=told_by)
    return np.array(of_rows) == run, f"Run {run!r} of {len(runs)}, {told_by}."


def joined_note(columns: list[str]) -> list[str]:
    if not columns:
        return []
    return [
        f"{listing(columns)} changes, but time and the curves carry on, so this is read as one "
        f"run; {RUN_OPTION} picks one part."
    ]


def _names(table: Table, keys: list[str]) -> list[str]:
    return ["/".join(parts) for parts in zip(*map(table.texts, keys), strict=True)]


@np.errstate(invalid="ignore")  # A run that diverged may have logged infinity.
def _starts_over(table: Table, main: str, column: str) -> bool:
    """Whether, as the column changes, the curve is nearer to its first value than to its last."""
    values = table.parse(main)[0]
    changes = np.flatnonzero(np.diff(_codes(table, [column]))) + 1
    carries_on = np.abs(values[changes] - values[changes - 1]) <= np.abs(
        values[changes] - values[0]
    )
    return not carries_on.all()


def _without_noise(table: Table, columns: list[str]) -> Table:
    """Round the fractions in those of the columns that have few enough values to name runs."""
    frame = table.frame.copy()
    for column in columns:
        if table.is_numeric(column) and frame[column].nunique() <= len(frame) / 2:
            values = table.parse(column)[0]
            fractions = np.isfinite(values) & (values != np.round(values))
            rounded = [f"{value:.{_DIGITS}g}" for value in values.tolist()]
            frame[column] = frame[column].astype(object).mask(fractions, np.array(rounded))
    return replace(table, frame=frame)


def _may_name_runs(table: Table, column: str, starts: Ints) -> bool:
    """Where runs follow one another, what names them changes only as one starts."""
    if names.find([column], (*names.CLOCK, *names.INDEX)):
        return False
    codes = _codes(table, [column])
    changes = np.flatnonzero(np.diff(codes)) + 1
    if len(starts) and is_rate(column):  # A schedule changes within a run.
        return bool(np.isin(changes, starts).all())
    return not len(starts) or len(changes) <= 2 * max(len(starts), codes.max())


def _codes(table: Table, columns: list[str]) -> Ints:
    if not columns:
        return np.zeros(len(table), dtype=np.int64)
    return table.frame.groupby(columns, sort=False, dropna=False).ngroup().to_numpy()
