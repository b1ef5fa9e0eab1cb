"""Tables of logged curves: Lightning's, W&B's, Hugging Face's and anyone's own."""

from dataclasses import replace

import numpy as np

from phasescope.arrays import Floats
from phasescope.errors import InputError
from phasescope.history import Curve, History, is_rate
from phasescope.readers import names
from phasescope.readers.files import listing
from phasescope.readers.logs.curves import find_curve, history_of_readings
from phasescope.readers.logs.runs import overlap_in_time, rows_of_run, run_columns
from phasescope.readers.tables.table import Table


def read_log(table: Table, column: str | None, run: str | None) -> History:
    """Read every column of numbers as a curve, or only `column`."""
    table = _without_row_numbers(table)
    step = _step_column(table)
    table = table if step is None else _without_stepless_rows(table, step)
    steps, unit, timing = _times(table, step)
    kind = _kind_column(table, steps)
    measures = [c for c in table.columns if c not in (step, kind) and _is_curve(table, c)]
    if not measures:
        raise InputError(
            f"{table.path} has no numbers to follow over time; its columns are "
            f"{listing(table.columns)}"
        )
    keys = run_columns(table, steps, measures, kind) if step else []
    rows, which = rows_of_run(table, steps, keys, run)
    measures = [name for name in measures if name not in keys]
    words = [c for c in table.columns if c not in (step, kind, *keys) and not table.is_numeric(c)]
    if words and column is None:
        which += (f"Not used, as they hold no numbers: {listing(words)}.",)
    if column is not None and kind is None:  # Then a fault in another column is no obstacle.
        chosen = find_curve(measures, column, str(table.path))
        measures = [name for name in measures if name == chosen or is_rate(name)]
    readings = _readings(table.take(rows), steps[rows], measures, kind)
    history = history_of_readings(readings, table.path.stem, unit, str(table.path), column)
    return replace(history, notes=(*table.notes, timing, *which, *history.notes))


def _without_row_numbers(table: Table) -> Table:
    """With no header, a first column 0, 1, 2, ... is pandas' index if the steps follow it."""
    if table.has_header or len(table.columns) < 3:
        return table
    first, second = (table.parse(column)[0] for column in table.columns[:2])
    if np.array_equal(first, np.arange(len(table))) and _are_steps(second):
        return replace(table, frame=table.frame.iloc[:, 1:])
    return table


def _step_column(table: Table) -> str | None:
    if table.has_header:
        batch = table.find("batch", "batches")
        counts = batch is not None and _are_steps(table.parse(batch)[0])
        return table.find(*names.STEP, "t", "time", "x") or (batch if counts else None)
    if len(table.columns) > 1 and not _are_steps(table.parse(table.columns[0])[0]):
        raise InputError(
            f"{table.path} has no header, and its first column is not a rising step; name the "
            "columns in a first line, or for embeddings give a folder with one file a step"
        )
    return table.columns[0] if len(table.columns) > 1 else None


def _are_steps(values: Floats) -> bool:
    return bool((values[1:] > values[:-1]).all() and (values == np.round(values)).all())


def _without_stepless_rows(table: Table, step: str) -> Table:
    stepless = table.frame[step].isna().to_numpy()
    if not stepless.any() or stepless.all():
        return table
    first = f"{table.frame.index.name} {table.frame.index[int(stepless.argmax())]}"
    note = f"Rows with no step, from {first}, are left out: {stepless.sum()} of {len(table)}."
    return replace(table.take(~stepless), notes=(*table.notes, note))


def _times(table: Table, step: str | None) -> tuple[Floats, str, str]:
    """The time of each row, its unit, and a note on where it comes from."""
    if step is None:
        note = "No column is named step or epoch, so time counts the rows from 0."
        return np.arange(len(table), dtype=np.float64), "row", note
    steps, epoch = table.numbers([step])[:, 0], table.find(*names.EPOCH)
    if epoch is not None and epoch != step and (falls := steps[1:] < steps[:-1]).any():
        epochs, _ = table.parse(epoch)
        if np.array_equal(falls, epochs[1:] > epochs[:-1]) and (epochs[1:] >= epochs[:-1]).all():
            note = f"{step!r} restarts in each epoch, so time is {epoch!r} and its fraction."
            return epochs + (steps - steps.min()) / (np.ptp(steps) + 1), "epoch", note
    return steps, names.unit_of(step), f"Time is the column {step!r}."


def _kind_column(table: Table, steps: Floats) -> str | None:
    """The column that says which curve a row is of: `tag` beside `value`, or train and test."""
    tag = table.find(*names.METRIC_NAME) if table.find("value") else None
    kind = tag or table.find(*names.SPLIT)
    if kind is None or table.is_numeric(kind) or table.frame[kind].isna().any():
        return None
    # `warmup` and then `main` are stages of one curve; `train` and `val` are two curves.
    return kind if tag or overlap_in_time(table, steps, kind) else None


def _is_curve(table: Table, column: str) -> bool:
    if column.startswith("_") or " - _" in column or column.endswith(("__MIN", "__MAX")):
        return False  # W&B's own counters, and the band that it draws around a curve.
    return not names.find([column], (*names.STEP, *names.INDEX)) and table.is_numeric(column)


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
