"""Tables of logged curves: Lightning's, W&B's, Hugging Face's and anyone's own."""

from dataclasses import replace

import numpy as np

from phasescope.arrays import Bools, Floats, Ints
from phasescope.errors import InputError
from phasescope.history import Curve, History
from phasescope.readers import names
from phasescope.readers.curves import history_of_readings, restarts
from phasescope.readers.files import listing
from phasescope.readers.tables import Table

# Rows that share a step with another, up to this share, are a resumed run's overlap.
_RESUMED_SHARE = 0.1
_NOT_A_RUN = ("batch", "batch_idx", "batch_index", *names.INDEX, *names.STEP)


def read_log(table: Table, column: str | None, run: str | None) -> History:
    step, unit = _step_column(table)
    if step is not None:
        table, dropped = _without_stepless_rows(table, step)
    steps, unit, timing = _times(table, step, unit)
    notes = [*table.notes, timing, *(dropped if step is not None else ())]
    kind = _kind_column(table)
    measures = [c for c in table.columns if c not in (step, kind) and _is_curve(table, c)]
    if not measures:
        raise InputError(
            f"{table.path} has no numbers to follow over time; its columns are "
            f"{listing(table.columns)}"
        )
    keys = _run_columns(table, steps, measures, kind) if step else []
    rows, which = _rows_of_run(table, steps, keys, run)
    measures = [name for name in measures if name not in keys]
    readings = _readings(table.take(rows), steps[rows], measures, kind)
    history = history_of_readings(readings, table.path.stem, unit, str(table.path), column)
    return replace(history, notes=(*notes, *which, *history.notes))


def _step_column(table: Table) -> tuple[str | None, str]:
    if table.has_header:
        step = table.find(*names.STEP) or table.find("t", "time", "x")
        return (step, names.unit_of(step)) if step else (None, "row")
    if len(table.columns) == 1:
        return None, "row"
    rising = [
        column
        for column in table.columns[: min(2, len(table.columns) - 1)]
        if table.is_numeric(column) and _are_steps(table.numbers([column])[:, 0])
    ]
    if table.columns[0] not in rising:
        raise InputError(
            f"{table.path} has no header, and its first column is not a rising step; name the "
            "columns in a first line, or for embeddings give a folder with one file a step"
        )
    counts_rows = np.array_equal(table.numbers(rising[:1])[:, 0], np.arange(len(table)))
    return rising[-1] if counts_rows else rising[0], "step"


def _are_steps(values: Floats) -> bool:
    return bool((np.diff(values) > 0).all() and (values % 1 == 0).all())


def _without_stepless_rows(table: Table, step: str) -> tuple[Table, tuple[str, ...]]:
    stepless = table.frame[step].isna().to_numpy()
    if not stepless.any() or stepless.all():
        return table, ()
    first = f"{table.frame.index.name} {table.frame.index[stepless.argmax()]}"
    return table.take(~stepless), (f"{stepless.sum()} rows with no step, from {first}, left out.",)


def _times(table: Table, step: str | None, unit: str) -> tuple[Floats, str, str]:
    if step is None:
        note = "No column is named step or epoch, so time counts the rows from 0."
        return np.arange(len(table), dtype=np.float64), unit, note
    steps, epoch = table.numbers([step])[:, 0], table.find(*names.EPOCH)
    if epoch not in (None, step) and (falls := np.diff(steps) < 0).any():
        epochs = table.numbers([str(epoch)], gaps=True)[:, 0]
        if np.array_equal(falls, np.diff(epochs) > 0) and (np.diff(epochs) >= 0).all():
            note = f"{step!r} restarts in each epoch, so time is {epoch!r} and its fraction."
            return epochs + steps / (steps.max() + 1), "epoch", note
    return steps, unit, f"Time is the column {step!r}."


def _kind_column(table: Table) -> str | None:
    """The column that says which curve a row is of: `tag` beside `value`, or train and test."""
    kind = (table.find("value") and table.find(*names.METRIC_NAME)) or table.find(*names.SPLIT)
    usable = kind and not table.is_numeric(kind) and table.frame[kind].notna().all()
    return kind if usable and (table.find("value") or _alternates(table, str(kind))) else None


def _alternates(table: Table, column: str) -> bool:
    """`warmup` and then `main` are stages of one curve; `train` and `val` are two curves."""
    step = table.find(*names.STEP)
    return step is not None and _overlap(table.numbers([step])[:, 0], _codes(table, [column]))


def _is_curve(table: Table, column: str) -> bool:
    if column.startswith("_") or " - _" in column or column.endswith(("__MIN", "__MAX")):
        return False  # W&B's own counters, and the band that it draws around a curve.
    return not names.find([column], (*names.STEP, *names.INDEX)) and table.is_numeric(column)


def _codes(table: Table, columns: list[str]) -> Ints:
    if not columns:
        return np.zeros(len(table), dtype=np.int64)
    return table.frame.groupby(columns, sort=False, dropna=False).ngroup().to_numpy()


def _overlap(steps: Floats, codes: Ints) -> bool:
    """Whether some group of rows begins before an earlier one has ended."""
    starts, ends = np.full(codes.max() + 1, np.inf), np.full(codes.max() + 1, -np.inf)
    np.minimum.at(starts, codes, steps)
    np.maximum.at(ends, codes, steps)
    order = np.argsort(starts)
    return bool((starts[order][1:] <= np.maximum.accumulate(ends[order])[:-1]).any())


def _run_columns(table: Table, steps: Floats, measures: list[str], kind: str | None) -> list[str]:
    """The columns that tell runs apart: by their name, or because they explain repeated steps."""
    named = [c for c in table.columns if names.find([c], names.RUN)]
    keys = [column for column in named if _overlap(steps, _codes(table, [column]))]
    distinct = table.frame.nunique()
    fullest = max(measures, key=distinct.__getitem__)
    present: Bools = table.frame[fullest].notna().to_numpy()

    def repeats(columns: list[str]) -> int:
        pairs = np.column_stack([steps, _codes(table, [*columns, *filter(None, [kind])])])[present]
        return len(pairs) - len(np.unique(pairs, axis=0))

    tolerated, guessed = _RESUMED_SHARE * present.sum(), list(keys)
    for column in distinct[(distinct > 1) & (distinct <= len(table) / 2)].sort_values().index:
        usable = table.frame[column].notna().all() and not names.find([column], _NOT_A_RUN)
        if (
            usable
            and column != fullest
            and repeats([*guessed, column]) < repeats(guessed) - tolerated
        ):
            guessed.append(column)
    return guessed if repeats(guessed) <= tolerated else keys


def _rows_of_run(
    table: Table, steps: Floats, keys: list[str], run: str | None
) -> tuple[Bools, tuple[str, ...]]:
    if keys:
        of_rows = np.array(["/".join(parts) for parts in zip(*map(table.texts, keys), strict=True)])
        told_by = f"told apart by {listing(keys)}"
    else:
        starts = restarts(steps)
        starts = starts if len(starts) < len(steps) / 4 else []  # Shuffled rows are no runs.
        of_rows = (1 + np.searchsorted(starts, np.arange(len(steps)), side="right")).astype(str)
        told_by = "one after another"
    runs = list(dict.fromkeys(of_rows.tolist()))
    if run is None and len(runs) == 1:
        return np.ones(len(table), dtype=bool), ()
    if run not in runs:
        lacks = "" if run is None else f"has no run {run!r}; it "
        raise InputError(
            f"{table.path} {lacks}holds {len(runs)} run(s), {told_by}: {listing(runs)}; "
            f"choose one or more with --run, as in --run {runs[0]}"
        )
    return of_rows == run, (f"Run {run!r} of {len(runs)}, {told_by}.",)


def _readings(
    table: Table, steps: Floats, measures: list[str], kind: str | None
) -> dict[str, Curve]:
    """Each curve's readings in the order of the file. An empty cell is no reading."""
    values = table.numbers(measures, gaps=True)
    present = table.frame[measures].notna().to_numpy()
    kinds = np.array(table.texts(kind) if kind else [""] * len(table))
    readings = {}
    for prefix in dict.fromkeys(kinds.tolist()):
        for index, measure in enumerate(measures):
            if (rows := present[:, index] & (kinds == prefix)).any():
                is_value = names.key_of(measure) == "value"
                name = prefix if prefix and is_value else "/".join(filter(None, [prefix, measure]))
                readings[name] = Curve(steps[rows], values[rows, index])
    return readings
