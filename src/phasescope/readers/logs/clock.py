"""Which columns of a log tell the time, and the time of each row."""

from typing import NamedTuple

import numpy as np

from phasescope.core.arrays import Bools, Floats, Ints
from phasescope.core.curve_names import is_held_out, is_measure, is_rate
from phasescope.core.errors import InputError
from phasescope.readers import names
from phasescope.readers.logs.readings import Readings, runs_on_another_clock, steps_when_written
from phasescope.readers.tables.table import Table

_FEWEST_COUNTS = 8  # Fewer whole numbers may rise evenly by chance.
_MOST, _NEARLY_ALL = 0.75, 0.9
_END_OF_EPOCH = -1  # As sentence-transformers' evaluators write it in place of a step.


class Clock(NamedTuple):
    """The time of each row (NaN where it states none), its unit, and where it comes from."""

    times: Floats
    unit: str
    note: str
    column: str | None = None


def clock_columns(table: Table) -> list[str]:
    """The columns that count steps, epochs or rows, as their names or their values show."""
    named, grouped = (*names.CLOCK, *names.INDEX), _grouped_counters(table).values()
    return [
        c
        for c in table.columns
        if names.find([c], named) or c in grouped or _counts_evenly(table, c)
    ]


def step_column(table: Table) -> str | None:
    """The finest column that counts the steps of training."""
    if not table.has_header:
        if len(table.columns) > 1 and not are_steps(table.parse(table.columns[0])[0]):
            raise InputError(
                f"{table.path} has no header, and its first column is not a rising step; name the "
                "columns in a first line, or for embeddings give a folder with one file a step"
            )
        return table.columns[0] if len(table.columns) > 1 else None
    grouped = _grouped_counters(table)
    named = [c for name in names.CLOCK if (c := table.find(name) or grouped.get(name))]
    # `total_steps` is a setting where it never changes, and a step of −1 is the end of an epoch.
    varying = [column for column in named if table.frame[column].nunique() > 1]
    counting = [c for c in varying if _counts_batches(table, c)]
    episode = table.find(*names.EPISODE) or next(
        filter(None, map(grouped.get, names.EPISODE)), None
    )
    if episode and _share_rising(table, episode) > _MOST:
        # With a row for each episode, `steps` may be its length and not a running total.
        return next((c for c in counting if _share_rising(table, c) > _NEARLY_ALL), episode)
    if counting:
        return counting[0]
    for column in filter(None, map(table.find, ("t", "time", "x"))):
        if table.is_numeric(column) and _mostly_rises(table.parse(column)[0]):
            return column
    counters = [
        c for c in clock_columns(table) if not names.find([c], (*names.INDEX, *names.CLOCK))
    ]
    return next(iter(counters), None) or table.find(*names.STEP)


def read_clock(table: Table, step: str | None, training: Bools) -> Clock:
    """`training` marks the rows from which to judge how the steps run."""
    if step is None:
        note = "No column is named step or epoch, so time counts the rows from 0."
        return Clock(np.arange(len(table), dtype=np.float64), "row", note)
    stated = table.frame[step].notna().to_numpy()
    table.take(stated if stated.any() else slice(None)).numbers([step])  # Names a faulty cell.
    steps, epoch = table.parse(step)[0], table.find(*names.EPOCH)
    if table.decimal == "," and names.find([step], names.STEP) and names.unit_of(step) == "step":
        cells = table.frame[step]
        if (unclear := cells.str.fullmatch(r"[1-9]\d*,\d{3}", na=False).to_numpy()).any():
            raise InputError(
                f"{table.place(int(unclear.argmax()), step)} has a comma, which elsewhere in the "
                "file is the decimal mark; write steps as whole numbers, such as 1000"
            )
    if epoch not in (None, step):
        epochs = table.parse(str(epoch))[0]
        known = training & stated & np.isfinite(epochs)
        new_epoch, back = np.diff(epochs[known]) > 0, np.diff(steps[known]) <= 0
        ends = steps[known] == _END_OF_EPOCH
        if new_epoch.any() and back[new_epoch].mean() > 0.5 and (epochs[known] % 1 == 0).all():
            return _within_epochs(epochs, steps, known, str(epoch), step)
        if ends[1:].any() and (epochs[known][ends] >= 0).any():
            return _within_epochs(epochs, steps, known, str(epoch), step)
        steps = np.where((steps == _END_OF_EPOCH) & (epochs == _END_OF_EPOCH), np.nan, steps)
    return Clock(steps, names.unit_of(step), f"Time is the column {step!r}.", step)


def on_training_clock(
    table: Table, clock: Clock, training: Bools, kind: str | None
) -> tuple[Floats, Bools]:
    """Rows that state no time, or count another, get that of the training row before them.

    Returns the times, and which rows were moved. mmengine, for one, logs the epoch as the step
    of a validation row, or else 0, and mmcv logs the number of validation batches.
    """
    times = clock.times
    counts = table.parse(clock.column)[0] if clock.column else times
    places, stated = np.arange(len(table), dtype=np.float64), ~np.isnan(times)
    main = Readings(places, times, times).take(training & stated)
    written, moved = steps_when_written(main, places), ~training & ~stated
    epochs_then = np.full(len(table), np.nan)
    if epoch := table.find(*names.EPOCH):
        epochs = table.parse(epoch)[0]
        epochs_then = steps_when_written(main._replace(steps=epochs[training & stated]), places)
        epochs_then[~np.isnan(epochs)] = np.nan  # A row that has its own epoch means a step.
    is_off = (times < written) | (times > main.steps.max(initial=0))
    for rows in _alike(table, ~training & stated, kind):
        if not is_off[rows].any():
            continue
        side = Readings(places, times, times).take(rows)
        stands_still = np.ptp(counts[rows]) == 0 and len(np.unique(written[rows])) > 1
        counts_epochs = ((times == epochs_then) & (times < written))[rows].all()
        moved[rows] = stands_still or counts_epochs or runs_on_another_clock(main, side)
    if len(main.steps):  # A test before training has begun is at its start, if it counts from 0.
        written = np.where(np.isnan(written) & stated, np.minimum(times, main.steps[0]), written)
    return np.where(moved, written, times), moved & ~np.isnan(written)


def _alike(table: Table, rows: Bools, kind: str | None) -> list[Ints]:
    """Group the rows by which of their cells are filled, and by their kind."""
    marks = table.frame.notna().to_numpy()[rows]
    filled = np.unique(np.packbits(marks, axis=1), axis=0, return_inverse=True)[1].ravel()
    kinds = table.frame[kind].factorize()[0][rows] if kind else 0
    order = np.argsort(codes := filled + len(table) * (kinds + 1), kind="stable")
    return np.split(np.flatnonzero(rows)[order], np.flatnonzero(np.diff(codes[order])) + 1)


def _within_epochs(epochs: Floats, steps: Floats, known: Bools, epoch: str, step: str) -> Clock:
    """Steps that start over in each epoch become its fraction."""
    epochs = np.where(epochs == _END_OF_EPOCH, np.nan, epochs)
    counted = np.unique(steps[known & (steps != _END_OF_EPOCH)])
    if len(np.unique(epochs[known])) == known.sum() or not len(counted):
        return Clock(epochs, "epoch", f"Time is the column {epoch!r}.", epoch)
    stride = np.median(np.diff(counted)) if len(counted) > 1 else max(counted[0], 1)
    note = f"{step!r} restarts in each epoch, so time is {epoch!r} and its fraction"
    if (is_end := steps == _END_OF_EPOCH).any():
        fractions = np.where(is_end, 1.0, steps / (counted[-1] + stride))
        note += "; step -1 is the end of an epoch, so that of epoch 0 is at 1"
    else:
        fractions = (steps - counted[0]) / (counted[-1] - counted[0] + stride)
    return Clock(epochs + fractions, "epoch", f"{note}.", step)


def _grouped_counters(table: Table) -> dict[str, str]:
    """Columns such as `time/total_timesteps` that rise, by the name of the clock they end in."""
    counters: dict[str, str] = {}
    for column in table.columns:
        group, _, own = column.rpartition("/")
        name = names.find((*names.CLOCK, *names.EPISODE), [own]) if group else None
        # `eval/step` counts evaluations, and `loss/epoch` is a loss.
        if not name or is_held_out(group) or is_measure(group):
            continue
        if _share_rising(table, column) > _MOST:
            counters.setdefault(name, column)
    return counters


def _share_rising(table: Table, column: str) -> float:
    """How often a column of whole numbers rises from one reading to the next."""
    values = table.parse(column)[0]
    values = values[np.isfinite(values)]
    return float(np.mean(np.diff(values) > 0)) if len(values) > 1 and not (values % 1).any() else 0


def _counts_batches(table: Table, column: str) -> bool:
    """A column `batch` may also be the size of one, which seldom changes."""
    if not names.find([column], names.BATCH):
        return True
    values = table.parse(column)[0]
    changes = np.diff(values[np.isfinite(values)])
    return bool(len(changes) and np.mean(changes > 0) >= 0.5)


def _counts_evenly(table: Table, column: str) -> bool:
    if not table.has_header or is_measure(column) or is_rate(column):
        return False
    values = table.parse(column)[0]
    values = values[~np.isnan(values)]
    if len(values) < _FEWEST_COUNTS or not are_steps(values):
        return False
    return len(np.unique(np.diff(values)[1:-1])) == 1  # The first and last stride may be short.


def _mostly_rises(values: Floats) -> bool:
    """A time of day does, but not the time that each step took."""
    changes = np.diff(values[np.isfinite(values)])
    return not len(changes) or bool(max(np.mean(changes >= 0), np.mean(changes <= 0)) > _MOST)


def are_steps(values: Floats) -> bool:
    return bool((values[1:] > values[:-1]).all() and (values == np.round(values)).all())
