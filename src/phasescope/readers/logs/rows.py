"""The kinds of row in a log: those of training, and those of validation and the like."""

import re

import numpy as np

from phasescope.core.arrays import Bools, Floats, Ints
from phasescope.core.curve_names import is_held_out, training_loss
from phasescope.readers import names
from phasescope.readers.logs.clock import Clock
from phasescope.readers.logs.readings import Readings, users_own
from phasescope.readers.logs.runs import overlap_in_time
from phasescope.readers.logs.two_clocks import runs_on_another_clock, steps_when_written
from phasescope.readers.tables.table import Table

_COST = re.compile(r"\b(time|memory)$")  # What it took to compute the row.


def kind_column(table: Table, step: str | None) -> str | None:
    """The column that says which curve a row is of: `tag` beside `value`, or train and test."""
    tag = table.find(*names.METRIC_NAME) if table.find("value") else None
    kind = tag or table.find(*names.SPLIT)
    if kind is None or table.is_numeric(kind):
        return None
    named = table.frame[kind].notna().to_numpy()
    steps = table.parse(step)[0] if step else np.arange(len(table), dtype=np.float64)
    if not named[~np.isnan(steps)].all() or np.isnan(steps).all():
        return None
    # `warmup` and then `main` are stages of one curve; `train` and `val` are two curves.
    is_test = any(is_held_out(str(one)) for one in table.frame[kind].unique())
    return kind if tag or is_test or overlap_in_time(table, steps, kind) else None


def training_rows(table: Table, measures: list[str], kind: str | None) -> tuple[str, Bools]:
    """The column of the training loss, or else the most varied one, and the rows that hold it."""
    own = users_own(measures)
    varied = table.frame[own].nunique()
    loss = training_loss(own)
    main = loss if loss is not None and varied[loss] > 1 else str(varied.idxmax())
    rows = table.frame[main].notna().to_numpy()
    if kind is not None and len(counts := table.frame[kind][rows].value_counts()):
        rows = rows & (table.frame[kind] == counts.idxmax()).to_numpy(bool, na_value=False)
    return main, rows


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


def evaluation_cells(table: Table, measures: list[str], times: Floats, training: Bools) -> Bools:
    """The cells, of rows × measures, in which an evaluation reuses a name of training's.

    mmengine logs `time` and `data_time` for both, and they are different curves.
    """
    filled, present = table.frame.notna().to_numpy(), ~table.gaps(measures)
    evaluating = ~training & filled[:, ~filled[training].any(axis=0)].any(axis=1)
    cells = present & evaluating[:, None] & present[training].any(axis=0)
    for index in np.flatnonzero(cells.any(axis=0)):
        main, side = training & present[:, index], cells[:, index]
        _, here, there = np.intersect1d(times[main], times[side], return_indices=True)
        values = table.parse(measures[index])[0]
        agree = np.allclose(values[main][here], values[side][there], equal_nan=True)
        if agree and not _COST.search(names.words_of(measures[index])):
            cells[:, index] = False
    return cells


def _alike(table: Table, rows: Bools, kind: str | None) -> list[Ints]:
    """Group the rows by which of their cells are filled, and by their kind."""
    marks = table.frame.notna().to_numpy()[rows]
    filled = np.unique(np.packbits(marks, axis=1), axis=0, return_inverse=True)[1].ravel()
    kinds = table.frame[kind].factorize()[0][rows] if kind else 0
    order = np.argsort(codes := filled + len(table) * (kinds + 1), kind="stable")
    return np.split(np.flatnonzero(rows)[order], np.flatnonzero(np.diff(codes[order])) + 1)
