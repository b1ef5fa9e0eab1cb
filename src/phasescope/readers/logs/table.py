"""Tables of logged curves: Lightning's, W&B's, Hugging Face's and anyone's own."""

from dataclasses import replace

import numpy as np

from phasescope.core.arrays import Bools, Floats
from phasescope.core.curve_names import is_measure, is_rate
from phasescope.core.errors import InputError
from phasescope.core.history import History
from phasescope.readers import names
from phasescope.readers.files import listing
from phasescope.readers.logs.clock import clock_columns, read_clock, step_column
from phasescope.readers.logs.curves import find_curve, has_several_a_step, history_of_readings
from phasescope.readers.logs.epochs import EPOCH_OF_ROWS
from phasescope.readers.logs.headerless import with_roles
from phasescope.readers.logs.readings import Logged, Readings, main_curve
from phasescope.readers.logs.restarts import SHORTEST_RUN, conflict, latest_try
from phasescope.readers.logs.rows import (
    evaluation_cells,
    kind_column,
    on_training_clock,
    training_rows,
)
from phasescope.readers.logs.runs import joined_note, named_runs, rows_of_run, run_columns
from phasescope.readers.logs.two_clocks import moved_note
from phasescope.readers.tables.table import Table


def read_log(table: Table, column: str | None, run: str | None, step: str | None = None) -> History:
    """Read every column of numbers as a curve, or only `column` and the learning rates.

    `step` names the clock, where the format of the file tells it.
    """
    table = with_roles(table)
    step = step or step_column(table)
    kind = kind_column(table, step)
    measures = _measures(table, step, kind, column)
    if step is None and (keys := named_runs(table)):
        # A counter may rise evenly within one run, and else its rows count from its own start.
        chosen, note = rows_of_run(table, keys, run)
        own = table.take(chosen).with_columns([c for c in table.columns if c not in keys])
        return read_log(replace(own, notes=(*table.notes, note)), column, None)
    main, training = training_rows(table, measures, kind)
    clock = read_clock(table, step, training)
    times, moved = on_training_clock(table, clock, training, kind)
    rows, notes = ~np.isnan(times), [clock.note, *_untimed_note(table, np.isnan(times), measures)]
    keys = run_columns(table.take(rows), times[rows], main, training[rows]) if step else []
    if not keys and (parts := named_runs(table.take(rows))):
        keys = [] if run is None else parts
        notes += [] if keys else joined_note(parts)
    if keys:
        chosen, note = rows_of_run(table.take(rows), keys, run)
        rows[rows], run = chosen, None
        notes.append(note)
    measures = [name for name in measures if name not in keys]
    if column is None:
        notes += _unused_notes(table, {step, kind, clock.column, *keys, *measures})
    elif kind is None:  # Then a fault in another column is no obstacle.
        wanted = find_curve(measures, column, str(table.path))
        measures = [name for name in measures if name == wanted or is_rate(name)]
    table, times, moved = table.take(rows), times[rows], moved[rows]
    logged = _readings(table, times, measures, kind, moved, training[rows])
    notes += moved_note(
        [name for name, one in logged.items() if moved[one.places.astype(int)].any()]
    )
    if not logged:
        raise InputError(f"{table.path} holds no readings of {listing(measures)} in that run")
    _check_is_one_run(logged, clock.unit, str(table.path))
    if clock.unit == "step" and (epoch := table.find(*names.EPOCH)) and table.is_numeric(epoch):
        logged |= _epoch_readings(table, times, epoch)
    history = history_of_readings(logged, table.path.stem, clock.unit, str(table.path), run)
    return replace(history, notes=(*table.notes, *notes, *history.notes))


def _measures(table: Table, step: str | None, kind: str | None, column: str | None) -> list[str]:
    """The columns of numbers that are not clocks. W&B's own counters begin with `_`."""
    numeric = [c for c in table.columns if c not in (step, kind) and table.is_numeric(c)]
    clocks = set(clock_columns(table)) - {column}
    measures = [c for c in numeric if c not in clocks and not c.startswith("_")]
    if not measures:
        raise InputError(
            f"{table.path} has no numbers to follow over time; its columns are "
            f"{listing(table.columns)}"
        )
    if step is None and column is None:
        _check_rows_are_moments(table, measures)
    return measures


def _check_rows_are_moments(table: Table, measures: list[str]) -> None:
    """With no clock, only the order of the rows makes a curve, and that of examples makes none."""
    if table.find("name") and table.find("state") and table.find("created"):
        raise InputError(
            f"{table.path} is W&B's table of runs, with one row a run and no curves; export the "
            "chart of a curve instead"
        )
    names_rows = names.find([table.path.stem], (*names.LABEL, *names.LATENTS, "metadata"))
    if (table.find(*names.LABEL) or names_rows) and not any(map(is_measure, measures)):
        raise InputError(
            f"{table.path} has a row for each example and no column of steps, so it describes one "
            "snapshot and not a run; give a series of snapshots, and this file as their labels"
        )


def _check_is_one_run(logged: Logged, unit: str, what: str) -> None:
    """Refuse rows of several runs that are mixed, with no column to tell them apart."""
    name = main_curve(logged)
    steps = (main := logged[name]).steps
    falls = np.sum(np.diff(steps) < 0)
    is_shuffled = falls >= len(steps) / SHORTEST_RUN and latest_try(steps).mean() <= 0.5
    # An epoch may well hold many readings, one for each batch.
    side_by_side = unit != "epoch" and has_several_a_step(main.take(latest_try(steps)))
    if side_by_side or (is_shuffled and conflict(main)):
        distinct, counts = np.unique(steps, return_counts=True)
        raise InputError(
            f"{what}, curve {name!r}, has {counts.max()} readings at {unit} "
            f"{distinct[counts.argmax()]:.12g}, as if it held several runs; keep one, or add a "
            "column 'run' that tells them apart"
        )


def _untimed_note(table: Table, untimed: Bools, measures: list[str]) -> list[str]:
    if not untimed.any():
        return []
    first = f"{table.frame.index.name} {table.frame.index[int(untimed.argmax())]}"
    note = f"Rows with no step, from {first}, are left out: {untimed.sum()} of {len(table)}"
    lost = [name for name in measures if table.frame[name][~untimed].isna().all()]
    return [f"{note}, and with them all of {listing(lost)}." if lost else f"{note}."]


def _unused_notes(table: Table, used: set[str | None]) -> list[str]:
    known = (*names.INDEX, *names.EPOCH)
    unused = [c for c in table.columns if c not in used and not names.find([c], known)]
    reasons = {
        "they count steps or time": [c for c in unused if table.is_numeric(c)],
        "they hold no numbers": [c for c in unused if not table.is_numeric(c)],
    }
    return [f"Not curves, as {why}: {listing(cs)}." for why, cs in reasons.items() if cs]


def _readings(
    table: Table,
    times: Floats,
    measures: list[str],
    kind: str | None,
    moved: Bools,
    training: Bools,
) -> dict[str, Readings]:
    """Each curve's readings in the order of the file. An empty cell is no reading."""
    values = table.numbers(measures, gaps=True)
    present = ~table.gaps(measures)
    places = np.arange(len(table), dtype=np.float64)
    if kind is None:
        apart = moved[:, None] | evaluation_cells(table, measures, times, training)
        kinds = {"": ~apart, "eval": apart}
    else:
        texts = np.array(table.texts(kind))[:, None]
        kinds = {name: texts == name for name in dict.fromkeys(texts.ravel().tolist())}
    logged = {}
    for prefix, of_kind in kinds.items():
        cells = present & of_kind
        for index, measure in enumerate(measures):
            if not (rows := cells[:, index]).any():
                continue
            if kind is None and rows.sum() == present[:, index].sum():
                name = measure  # Only a column that both kinds of row fill needs two names.
            elif kind and names.key_of(measure) == "value":
                name = prefix
            else:
                name = "/".join(filter(None, [prefix, measure]))
            logged[name] = Readings(places, times, values[:, index]).take(rows)
    return logged


def _epoch_readings(table: Table, times: Floats, epoch: str) -> dict[str, Readings]:
    epochs = table.parse(epoch)[0]
    readings = Readings(np.arange(len(table), dtype=np.float64), times, epochs)
    known = np.isfinite(epochs)
    return {EPOCH_OF_ROWS: readings.take(known)} if known.any() else {}
